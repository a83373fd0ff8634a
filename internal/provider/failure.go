package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/model"
)

// inStream stands for the status of an error that interrupts a stream.
const inStream = 0

// failure is what a server said went wrong.
type failure struct {
	status  int    // status comes from HTTP, or from the error itself inside a successful reply.
	message string // message is meant for people.
	codes   string // codes holds the fields that are meant for programs, in lower case.
	text    string // text holds the codes and the message, in lower case.
}

// parseFailure reads the many shapes of an error body. It picks fields out
// because some bodies quote the request, whose words must not be classified.
func parseFailure(status int, body []byte) failure {
	f := failure{status: status}
	if fields := errorObject(body); fields != nil {
		f.message = describe(fields)
		metadata, _ := fields["metadata"].(map[string]any) // OpenRouter sends this field.
		codes := []any{fields["code"], fields["type"], fields["status"], fields["details"], metadata["error_type"], metadata["provider_code"]}
		if raw, ok := metadata["raw"].(string); ok {
			codes = append(codes, errorObject([]byte(raw))["code"])
		}
		f.codes = strings.ToLower(fmt.Sprintln(codes...))
		if code, _ := strconv.Atoi(fmt.Sprint(fields["code"])); status < 300 && code >= 400 && code < 600 {
			f.status = code
		}
	}
	f.message = cmp.Or(f.message, summarize(body))
	f.text = f.codes + strings.ToLower(f.message)
	return f
}

// errorObject finds the error in a body, which may wrap it in an array, in an
// "error" field, in both or in neither.
func errorObject(body []byte) map[string]any {
	var value any
	if json.Unmarshal(body, &value) != nil {
		return nil
	}
	if list, ok := value.([]any); ok && len(list) > 0 {
		value = list[0]
	}
	outer, _ := value.(map[string]any)
	if inner, ok := outer["error"].(map[string]any); ok {
		return inner
	}
	return outer
}

func describe(fields map[string]any) string {
	var found []string
	metadata, _ := fields["metadata"].(map[string]any)
	// OpenRouter's own message is generic, and the cause is in metadata.raw.
	for _, value := range []any{fields["error"], fields["message"], fields["detail"], metadata["raw"]} {
		switch value := value.(type) {
		case string:
			if value != "" {
				found = append(found, value)
			}
		case []any: // This is a list of validation errors.
			for _, item := range value {
				if item, ok := item.(map[string]any); ok && item["msg"] != nil {
					found = append(found, fmt.Sprint(item["loc"], " ", item["msg"]))
				}
			}
		}
	}
	return strings.Join(found, ": ")
}

// summarize describes a body of unknown shape.
func summarize(body []byte) string {
	body = bytes.TrimSpace(body)
	if !bytes.HasPrefix(body, []byte("<")) {
		return string(body)
	}
	if title := regexp.MustCompile(`(?i)<title[^>]*>([^<]+)`).FindSubmatch(body); title != nil {
		return `an HTML page titled "` + string(bytes.TrimSpace(title[1])) + `"`
	}
	return "an HTML page"
}

// retryAfter finds how long the server asked belay to wait, or 0. text is the error
// in lower case, which is the only place where a stream can name a wait.
func retryAfter(header http.Header, text string, now time.Time) time.Duration {
	if wait := duration(header.Get("Retry-After-Ms"), time.Millisecond); wait > 0 {
		return wait
	}
	if wait := duration(header.Get("Retry-After"), time.Second); wait > 0 {
		return wait
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		// The date is by the server's clock, which may differ from ours.
		if sent, err := http.ParseTime(header.Get("Date")); err == nil {
			now = sent
		}
		return max(date.Sub(now), 0)
	}
	return waitInText(text)
}

// waitInText reads "try again in 1m2.5s", "retry after 20 seconds" and Gemini's
// retryDelay. The patterns are compiled here to keep them out of start-up.
func waitInText(text string) time.Duration {
	const amount = `([\d.]+) ?(ms|milli|s|m|h|d)[a-z]* ?`
	phrase := regexp.MustCompile(`(?:(?:try again|retry) (?:in|after) |retrydelay\W+)(?:` + amount + `)+`).FindString(text)
	units := map[string]time.Duration{
		"ms": time.Millisecond, "milli": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}
	var wait time.Duration
	for _, match := range regexp.MustCompile(amount).FindAllStringSubmatch(phrase, len(units)) {
		wait += duration(match[1], units[match[2]])
	}
	return wait
}

// duration returns 0 for anything but a positive number, and is capped so that a
// wild number cannot overflow.
func duration(number string, unit time.Duration) time.Duration {
	const year = 365 * 24 * time.Hour
	if n, err := strconv.ParseFloat(number, 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(unit), float64(year)))
	}
	return 0
}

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
