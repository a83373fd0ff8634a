package provider

import (
	"bufio"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/model"
)

// maxErrorBody is how much of a refusal is read.
const maxErrorBody = 64 << 10

// Post sends a JSON request to path under the base URL and returns the reply,
// which the caller must close. header holds the wire format's own headers.
//
// The body is the concatenation of its pieces, which must never change
// afterwards: net/http may still be sending them after the reply has ended.
//
// Every error from Post and the Stream is a *model.Error, or the error of ctx.
func Post(ctx context.Context, cfg Config, path string, header http.Header, body ...[]byte) (*Stream, error) {
	req, err := newRequest(cfg, path, header, body)
	if err != nil {
		return nil, err
	}
	s := &Stream{endpoint: endpoint{cfg, req.URL}, caller: ctx}
	s.request, s.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	s.detach = context.AfterFunc(ctx, func() { s.cancel(nil) })
	if ctx.Err() != nil {
		s.cancel(nil) // AfterFunc runs too late to be sure that nothing is sent.
	}
	s.body.limit, s.silence = cfg.limits(req.URL.Hostname())
	s.body.timer = time.AfterFunc(s.body.limit, func() { s.cancel(errQuiet) })
	if err := s.send(req); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func newRequest(cfg Config, path string, header http.Header, body [][]byte) (*http.Request, error) {
	base, err := url.Parse(cfg.BaseURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		// The URL is not quoted, since there is no telling which piece is a password.
		return nil, &model.Error{Class: model.Invalid, Message: "the base URL of " + cfg.Name + " is not of the form http[s]://HOST/PATH"}
	}
	// People paste the whole endpoint as often as its base.
	base.Path = "/" + strings.Trim(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), path), "/")
	req := &http.Request{
		Method: http.MethodPost,
		URL:    base.JoinPath(path),
		Header: http.Header{
			"Content-Type": {"application/json"},
			"Accept":       {"text/event-stream, application/json"},
			"User-Agent":   {"belay"},
		},
		GetBody: func() (io.ReadCloser, error) {
			pieces := net.Buffers(slices.Clone(body))
			return io.NopCloser(&pieces), nil
		},
	}
	req.Body, _ = req.GetBody()
	for _, piece := range body {
		req.ContentLength += int64(len(piece))
	}
	maps.Copy(req.Header, header)
	cfg.addKey(req.Header)
	for name, value := range cfg.Headers {
		req.Header.Set(name, value)
	}
	// net/http refuses these too, but with an error that looks like an outage.
	for name, values := range req.Header {
		if name == "" || strings.ContainsAny(name, " :") || strings.ContainsFunc(name+values[0], unicode.IsControl) {
			return nil, endpoint{cfg, req.URL}.errorf(model.Invalid, "the header %q holds a character that HTTP does not allow", name)
		}
	}
	return req, nil
}

func (c Config) addKey(header http.Header) {
	key := c.key()
	if key == "" {
		return
	}
	if c.KeyHeaders == nil || slices.Contains(c.KeyHeaders, "Authorization") {
		header.Set("Authorization", "Bearer "+key)
	}
	for _, name := range c.KeyHeaders {
		if name != "Authorization" {
			header.Set(name, key)
		}
	}
}

func (s *Stream) send(req *http.Request) error {
	resp, err := client.Do(req.WithContext(s.request)) //nolint:bodyclose // Close and Drain close the body.
	if err != nil {
		return s.broken("no reply", err)
	}
	s.body.ReadCloser = resp.Body
	if resp.StatusCode/100 == 2 {
		contentType := resp.Header.Get("Content-Type")
		if strings.HasPrefix(contentType, framesType) {
			s.events = &frameReader{in: &s.body}
		} else {
			s.events = &eventReader{in: bufio.NewReader(&s.body), declared: strings.HasPrefix(contentType, "text/event-stream")}
		}
		return nil
	}
	if to, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		return s.Errorf(model.Invalid, "HTTP %d: a redirect to %s was not followed; check the base URL", resp.StatusCode, display(to))
	}
	// The status says enough if the body is slow or cut.
	s.Finishing()
	body, _ := io.ReadAll(io.LimitReader(&s.body, maxErrorBody))
	if err := s.caller.Err(); err != nil {
		return err
	}
	return s.endpoint.refusal(resp.StatusCode, resp.Header, body)
}

// maxDocument is how much of the answer to a GET is read.
const maxDocument = 4 << 20

// Get fetches a small document from path under the base URL, on a connection
// that a [Post] can then reuse. Only ctx limits its time.
//
// The error is a *model.Error. If the server refused, the status and the body
// come with the error. If there was no answer, the status is 0.
func Get(ctx context.Context, cfg Config, path string) (status int, body []byte, _ error) {
	req, err := newRequest(cfg, path, nil, nil)
	if err != nil {
		return 0, nil, err
	}
	req.Method, req.Body, req.GetBody = http.MethodGet, nil, nil
	req.Header.Del("Content-Type")
	req.Header.Set("Accept", "application/json")

	at := endpoint{cfg, req.URL}
	resp, err := client.Do(req.WithContext(ctx))
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxDocument))
	}
	switch {
	case err != nil:
		return 0, nil, at.errorf(model.Unavailable, "no reply: %v", withoutURL(err))
	case resp.StatusCode/100 != 2:
		return resp.StatusCode, body, at.refusal(resp.StatusCode, resp.Header, body[:min(len(body), maxErrorBody)])
	}
	return resp.StatusCode, body, nil
}
