// Package web provides the web_fetch tool, which gets a URL and gives it as text or an image.
// It may reach the network only through the egress client, and sends no login.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

// Name is the tool's name.
const Name = "web_fetch"

type input struct {
	URL string `json:"url"`
}

// Tool returns web_fetch, whose requests leave through a client.
func Tool(client *egress.Client) tool.Tool {
	return tool.Tool{
		Tool: model.Tool{
			Name:        Name,
			Description: "GET a URL, with no login. HTML comes as Markdown.",
			Schema:      json.RawMessage(`{"type":"object","properties":{"url":{"type":"string"}},"required":["url"]}`),
		},
		ReadOnly: true,
		Prepare:  tool.Typed(func(in input) (tool.Action, error) { return prepare(client, in) }),
	}
}

func prepare(client *egress.Client, in input) (tool.Action, error) {
	target, err := parseGiven(in.URL)
	if err != nil {
		return tool.Action{}, err
	}
	// Nobody is asked to approve a request that could not be made.
	if err := client.Check(target.Hostname()); err != nil {
		return tool.Action{}, unreachable(target, err)
	}
	return tool.Action{
		Access:  sandbox.Access{Hosts: []string{target.Hostname()}},
		Sends:   in.URL,
		Preview: "GET " + target.String(),
		Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
			return fetch{client: client, permit: call.Access.Permit, timeout: timeout}.run(ctx, target)
		},
	}, nil
}

// unreachable words a failure to reach a host. A refusal leaves out the address, which a server's tenant should not learn.
func unreachable(target *url.URL, err error) error {
	switch {
	case errors.Is(err, egress.ErrLocal):
		return fmt.Errorf("%s was not fetched: web_fetch does not reach this machine or link-local addresses. For a local server, use curl in bash", target)
	case errors.Is(err, egress.ErrPrivate):
		return fmt.Errorf("%s was not fetched: %w", target, egress.ErrPrivate)
	}
	return fmt.Errorf("%s could not be fetched: %w", target, err)
}

const (
	// timeout bounds a whole call: its redirects, and the last byte of the body.
	timeout = time.Minute

	maxRedirects = 10
)

// fetch is one call of the tool.
type fetch struct {
	client  *egress.Client
	permit  func(host string) sandbox.Permit // The function decides on each redirect.
	timeout time.Duration
}

func (f fetch) run(ctx context.Context, target *url.URL) (tool.Result, error) {
	tooSlow := fmt.Errorf("%s was not fetched within %v; for a slow or endless answer, use curl in bash", target, f.timeout)
	ctx, cancel := awake.WithTimeoutCause(ctx, f.timeout, tooSlow)
	defer cancel()
	result, err := f.follow(ctx, target)
	if err != nil && ctx.Err() != nil {
		return tool.Result{}, context.Cause(ctx)
	}
	return result, err
}

// follow gets a URL and those that it redirects to, and presents the last answer.
func (f fetch) follow(ctx context.Context, first *url.URL) (tool.Result, error) {
	transport, err := f.client.Transport(ctx)
	if err != nil {
		return tool.Result{}, unreachable(first, err)
	}
	target := first
	for range maxRedirects + 1 {
		answer, err := transport.RoundTrip(request(ctx, target))
		if err != nil {
			return tool.Result{}, unreachable(target, err)
		}
		if !isRedirect(answer) {
			defer answer.Body.Close()
			result, err := present(target, answer)
			if err == nil && target != first {
				result.Text = fmt.Sprintf("[Redirected to %s]\n%s", target, result.Text)
			}
			return result, err
		}
		_ = answer.Body.Close()
		if target, err = f.redirect(target, answer.Header.Get("Location")); err != nil {
			return tool.Result{}, err
		}
	}
	return tool.Result{}, fmt.Errorf("%s redirects more than %d times, last to %s; the site may need cookies or a login", first, maxRedirects, target)
}

// request makes a GET that holds nothing of the user's, and nothing from an earlier answer.
func request(ctx context.Context, target *url.URL) *http.Request {
	req := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{
		"User-Agent":      {"Mozilla/5.0 (compatible; belay)"},
		"Accept":          {"text/markdown, */*;q=0.9"}, // Many sites of documentation have their pages in that form too.
		"Accept-Encoding": {"gzip"},
	}}
	return req.WithContext(ctx)
}

func isRedirect(answer *http.Response) bool {
	codes := []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}
	return slices.Contains(codes, answer.StatusCode) && answer.Header.Get("Location") != ""
}

// redirect gives the URL to go on to, if the rules allow its host.
func (f fetch) redirect(from *url.URL, location string) (*url.URL, error) {
	reference, err := parseReference(location)
	if err != nil || len(location) > maxURL {
		return nil, fmt.Errorf("%s redirects to %.200q, which is malformed or too long", from, location)
	}
	next, err := clean(from.ResolveReference(reference))
	if err != nil {
		return nil, fmt.Errorf("%s has a redirect that was not followed: %w", from, err)
	}
	if err := f.client.Check(next.Hostname()); err != nil {
		return nil, fmt.Errorf("%s redirects, and %w", from, unreachable(next, err))
	}
	switch permit := f.permit(next.Hostname()); {
	case permit.Allowed:
		return next, nil
	case permit.Barred != "":
		return nil, fmt.Errorf("%s redirects to %s and that was not fetched: %s. Only the user can allow it", from, next, permit.Barred)
	}
	return nil, fmt.Errorf("%s redirects to a host that is not yet allowed. To ask for it, call web_fetch with %s", from, next)
}

// maxURL is as long a URL as servers commonly take, and as a person can be asked to read.
const maxURL = 8 << 10

// parseGiven reads a URL as a model writes it: perhaps in angle brackets, or with no scheme.
func parseGiven(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">") {
		text = text[1 : len(text)-1]
	}
	if len(text) > maxURL {
		return nil, fmt.Errorf("the URL has %d bytes, over the limit of %d", len(text), maxURL)
	}
	if startsWithHost(text) {
		text = "https://" + strings.TrimPrefix(text, "//")
	}
	u, err := parseReference(text)
	if err != nil {
		return nil, fmt.Errorf("%.200q is not a URL: %w", text, errors.Unwrap(err))
	}
	return clean(u)
}

// startsWithHost reports whether text lacks only its scheme, as "example.com:8080/docs" does.
func startsWithHost(text string) bool {
	authority, _, _ := strings.Cut(strings.TrimPrefix(text, "//"), "/")
	authority, _, _ = strings.Cut(authority, "?")
	name, port, hasPort := strings.Cut(authority, ":")
	if _, err := strconv.ParseUint(port, 10, 16); hasPort && err != nil {
		return false
	}
	return strings.Index(name, ".") > 0 || name == "localhost"
}

// parseReference reads a URL or a relative one. As a browser does, it takes a "%" that starts no escape for itself.
func parseReference(text string) (*url.URL, error) {
	var b strings.Builder
	for i := range len(text) {
		b.WriteByte(text[i])
		if text[i] == '%' && !startsEscape(text[i:]) {
			b.WriteString("25")
		}
	}
	return url.Parse(b.String())
}

func startsEscape(text string) bool {
	if len(text) < len("%00") {
		return false
	}
	_, err := strconv.ParseUint(text[1:3], 16, 8)
	return err == nil
}

// clean gives an absolute URL as it is judged, shown and sent: in ASCII, with its host in the spelling that rules match.
func clean(given *url.URL) (*url.URL, error) {
	u := *given
	switch {
	case u.Scheme == "file":
		return nil, errors.New("only http and https URLs can be fetched; use the read tool for a file")
	case u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return nil, fmt.Errorf("%.200q is not an http or https URL, such as https://example.com/page", u.Redacted())
	case u.User != nil:
		return nil, errors.New("the URL has a login before its host, and web_fetch sends none")
	}
	host, ok := cleanHost(u.Hostname())
	if !ok {
		return nil, fmt.Errorf("%.300q is not a host's name or address", u.Hostname())
	}
	port := u.Port()
	if number, err := strconv.ParseUint(port, 10, 16); port != "" && (err != nil || number == 0) {
		return nil, fmt.Errorf("the port %.20s is not between 1 and 65535", port)
	}
	u.Host = strings.TrimSuffix(net.JoinHostPort(host, port), ":")
	u.RawQuery = escapeQuery(u.RawQuery)
	return &u, nil
}

func cleanHost(name string) (string, bool) {
	if host, ok := sandbox.CleanHost(name); ok {
		return host, true
	}
	ascii, err := idna.Lookup.ToASCII(name)
	if err != nil {
		return "", false
	}
	return sandbox.CleanHost(ascii)
}

// escapeQuery escapes what cannot stand in a request's first line, and leaves the rest as it was written.
func escapeQuery(query string) string {
	var b strings.Builder
	for _, c := range []byte(query) {
		if c <= ' ' || c >= utf8.RuneSelf || strings.IndexByte(`"<>`, c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
