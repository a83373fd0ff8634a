package provider

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/model"
)

// maxErrorBody is how much of a refusal is read.
const maxErrorBody = 64 << 10

// Post sends a JSON request to path under the base URL and returns the reply,
// which the caller must close. header holds the provider's own headers.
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
	s := newStream(ctx, cfg, req.URL)
	if err := s.send(req); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func newRequest(cfg Config, path string, header http.Header, body [][]byte) (*http.Request, error) {
	base, err := url.Parse(cfg.BaseURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		// It is not quoted, since there is no telling which piece is a password.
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
	cfg.moveKey(req.Header)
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

// moveKey takes the key out of the wire format's header, if the config names others for it.
func (c Config) moveKey(header http.Header) {
	key := strings.TrimSpace(c.Key)
	if key == "" || c.KeyHeaders == nil {
		return
	}
	maps.DeleteFunc(header, func(_ string, values []string) bool { return strings.TrimPrefix(values[0], "Bearer ") == key })
	for _, name := range c.KeyHeaders {
		if name == "Authorization" {
			header.Set(name, "Bearer "+key)
		} else {
			header.Set(name, key)
		}
	}
}

func (s *Stream) send(req *http.Request) error {
	resp, err := client.Do(req.WithContext(s.request)) //nolint:bodyclose // Close and Drain do
	if err != nil {
		return s.broken("no reply", err)
	}
	s.body.ReadCloser = resp.Body
	if resp.StatusCode/100 == 2 {
		body, contentType := io.Reader(&s.body), resp.Header.Get("Content-Type")
		if strings.HasPrefix(contentType, framesType) {
			body = &frameReader{in: body}
		}
		s.events = newEventReader(body, contentType)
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
