package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/model"
)

// maxMessage is how many characters of a cause an error keeps.
const maxMessage = 500

// endpoint makes the errors of one request.
type endpoint struct {
	cfg Config
	url *url.URL
}

// refusal classifies an error from the server.
func (e endpoint) refusal(status int, header http.Header, body []byte) *model.Error {
	f := parseFailure(status, body)
	wait := retryAfter(header, f.text, time.Now())
	class := f.classify(header, wait)

	cause := "an error in the stream"
	if status != inStream {
		cause = fmt.Sprintf("HTTP %d", status)
	}
	if class == model.Auth && e.cfg.key() == "" {
		cause += " (no key is set)"
	}
	// Gemini asks for a short wait even if the key may never use the model.
	if status == http.StatusTooManyRequests && strings.Contains(f.text, "limit: 0,") {
		class, wait = model.Quota, 0
		cause += " (the key has no quota for this model; a free one has some only for the Flash models)"
	}
	err := e.errorf(class, "%s: %s", cause, cmp.Or(f.message, http.StatusText(f.status), "no reason given"))
	err.RetryAfter = wait
	return err
}

func (e endpoint) errorf(class model.Class, format string, args ...any) *model.Error {
	// Masking comes first, or the cut could leave half a key.
	cause := e.mask(fmt.Sprintf(format, args...))
	cause = strings.Join(strings.FieldsFunc(cause, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	if runes := []rune(cause); len(runes) > maxMessage {
		cause = string(runes[:maxMessage]) + "…"
	}
	return &model.Error{Class: class, Message: display(e.url) + ": " + strings.ToValidUTF8(cause, "\ufffd")}
}

// mask hides the credentials that a server may quote back. Short values are
// placeholders or settings, and masking them would garble ordinary words.
func (e endpoint) mask(s string) string {
	hide := func(secret string, shortest int) {
		if len(secret) >= shortest {
			s = strings.ReplaceAll(s, secret, "[redacted]")
		}
	}
	password, _ := e.url.User.Password()
	hide(e.cfg.key(), 4)
	hide(password, 4)
	for _, value := range e.cfg.Headers {
		hide(strings.TrimPrefix(value, "Bearer "), 12)
	}
	for _, values := range e.url.Query() {
		hide(values[0], 12)
	}
	return s
}

// display leaves out the parts of a URL that can hold credentials.
func display(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

// withoutURL takes off net/http's wrapper, which quotes the URL with its query.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
