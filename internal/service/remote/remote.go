// Package remote implements package service as a client of the session API. It touches no store or workspace.
// Only its answers name a caller: the server records every other request as its own.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/session"
)

// maxJSON bounds a response, and a message of a stream.
const maxJSON = 256 << 20

// Options says which server to call, and how.
type Options struct {
	URL        string
	Token      string
	LocalToken string // This is used if there is no Token, and never leaves this machine.

	Responder func(context.Context, service.Question) (session.Answer, error) // This is asked when a turn parks.
	Warn      func(message string)                                            // This hears of a lost connection, and of a prompt that must wait.
}

// client is a [service.Service]. It is safe for concurrent use.
type client struct {
	opts Options
	http *http.Client
}

// Open checks the URL, and does not connect yet.
func Open(opts Options) (service.Service, error) {
	u, err := url.Parse(opts.URL)
	isWebURL := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
	if !isWebURL || u.User != nil || strings.ContainsAny(opts.URL, "?#") {
		// It is not quoted, since it may hold a password.
		return nil, fmt.Errorf("%w server: give a URL with no user or query, such as http://localhost:8765", session.ErrInvalid)
	}
	opts.URL = strings.TrimRight(opts.URL, "/")
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	transport := &http.Transport{
		Proxy: outbound.Proxy, DialContext: dialer.DialContext, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: 10 * time.Minute, // An export of a large workspace takes a while.
	}
	if opts.Token == "" && isLoopback(u.Hostname()) {
		opts.Token, transport.Proxy, dialer.Control = opts.LocalToken, nil, stayLocal
	}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{opts, &http.Client{Transport: transport, CheckRedirect: noRedirects}}, nil
}

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// stayLocal does not take a resolver's word for where localhost is.
func stayLocal(_, address string, _ syscall.RawConn) error {
	if host, _, _ := net.SplitHostPort(address); !isLoopback(host) {
		return fmt.Errorf("%s is not this machine", host)
	}
	return nil
}

// Close drops idle connections. Turns go on without it.
func (c *client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// send gives a response only if it is a success. A body that is no [io.Reader] goes as JSON.
func (c *client) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	content, raw := body.(io.Reader)
	contentType := "application/octet-stream"
	if !raw && body != nil {
		var data bytes.Buffer
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return nil, fmt.Errorf("%w request: %w", session.ErrInvalid, err)
		}
		content, contentType = &data, "application/json"
	}
	request, err := http.NewRequestWithContext(ctx, method, c.opts.URL+path, content)
	if err != nil {
		return nil, err
	}
	if content != nil {
		request.Header.Set("Content-Type", contentType)
	}
	if file, ok := body.(*io.SectionReader); ok { // With its length known, a file that is too large is refused before it is sent.
		request.ContentLength = file.Size()
	}
	if c.opts.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.opts.Token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(err)
	} else if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, c.refusal(response)
	}
	return response, nil
}

func call[T any](ctx context.Context, c *client, method, path string, body any) (out T, _ error) {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	if data, err := io.ReadAll(io.LimitReader(response.Body, maxJSON)); err != nil {
		return out, c.unreachable(err)
	} else if response.StatusCode != http.StatusNoContent && json.Unmarshal(data, &out) != nil {
		return out, c.foreign("its answer cannot be read")
	}
	return out, nil
}

func get[T any](ctx context.Context, c *client, path string) (T, error) {
	return call[T](ctx, c, http.MethodGet, path, nil)
}

func post[T any](ctx context.Context, c *client, path string, body any) (T, error) {
	return call[T](ctx, c, http.MethodPost, path, body)
}

// do makes a request that answers with nothing of use.
func (c *client) do(ctx context.Context, method, path string, body any) error {
	_, err := call[struct{}](ctx, c, method, path, body)
	return err
}

// list yields the items of every page, and then the error if one fails.
func list[T any](ctx context.Context, c *client, path string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for query := (url.Values{"limit": {"1000"}}); ; {
			page, err := get[wire.Page[T]](ctx, c, path+"?"+query.Encode())
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.Set("after", page.Next)
		}
	}
}

// collect takes up to limit items, or all if that is 0.
func collect[T any](items iter.Seq2[T, error], limit int) (all []T, _ error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
		if len(all) == limit {
			break
		}
	}
	return all, nil
}

func sessionPath(id string) string { return "/v1/sessions/" + segment(id) }

// segment keeps an ID in its place in a path, even if it is ".." or empty.
func segment(id string) string {
	if id == "" {
		return "%20" // No ID has a space.
	} else if strings.Trim(id, ".") == "" {
		return strings.Repeat("%2E", len(id))
	}
	return url.PathEscape(id)
}

// transient marks a failure that may be over in a moment, as when a server restarts.
type transient struct{ error }

func (p transient) Unwrap() error { return p.error }

// invalid marks a refusal that is the caller's own mistake, without changing its words.
type invalid struct{ error }

func (i invalid) Unwrap() []error { return []error{i.error, session.ErrInvalid} }

func (c *client) unreachable(err error) error {
	if e, ok := errors.AsType[*net.OpError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return transient{fmt.Errorf("cannot reach the server at %s: %w", c.opts.URL, err)}
}

func (c *client) foreign(why string) error {
	return fmt.Errorf("%s does not seem to be a belay server: %s", c.opts.URL, why)
}

// refusal gives the error that the same call gives in process or, if there is none, says what to do.
func (c *client) refusal(r *http.Response) error {
	var e wire.Error
	if json.NewDecoder(io.LimitReader(r.Body, maxJSON)).Decode(&e) != nil || e.Code == "" { // The answer may be a proxy's.
		e = wire.Error{Detail: fmt.Sprint(r.StatusCode, " ", http.StatusText(r.StatusCode))}
	}
	switch status := r.StatusCode; {
	case status/100 == 3:
		return fmt.Errorf("the server at %s redirects to %.200q; belay follows no redirect, so give the URL that it means", c.opts.URL, r.Header.Get("Location"))
	case status == http.StatusUnauthorized && c.opts.Token == "":
		return fmt.Errorf("the server at %s needs a token: put it in BELAY_TOKEN", c.opts.URL)
	case status == http.StatusUnauthorized:
		return fmt.Errorf("the server at %s refused the token: put its own in BELAY_TOKEN", c.opts.URL)
	case status == http.StatusTooManyRequests:
		return transient{fmt.Errorf("the server at %s is busy (%w); try again shortly", c.opts.URL, &e)}
	case status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout:
		return transient{fmt.Errorf("the server at %s is not available (%w); try again shortly", c.opts.URL, &e)}
	case status == http.StatusRequestEntityTooLarge || e.Code == "exists":
		return invalid{&e}
	case e.Code == "":
		return c.foreign("it answered " + e.Detail)
	}
	return &e
}

// patience is how long a turn is followed without a server, which is enough for a redeploy.
const patience = 2 * time.Minute

// outage times a run of failures.
type outage struct{ since time.Time }

// wait returns nil when it is time to try again after err, or else why not to.
func (o *outage) wait(ctx context.Context, err error) error {
	if o.since.IsZero() {
		o.since = time.Now()
	}
	lasted := time.Since(o.since)
	if _, ok := errors.AsType[transient](err); !ok || lasted > patience {
		return err
	}
	if !retry.Pause(ctx, min(50*time.Millisecond+lasted/2, 2*time.Second)) {
		return err
	}
	return nil
}

// throughOutage repeats a request, which must be safe to repeat, while the server is away.
func throughOutage(ctx context.Context, try func() error) error {
	var o outage
	for {
		err := try()
		if err == nil || o.wait(ctx, err) != nil {
			return err
		}
	}
}
