package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/tool/mcpauth"
)

// remote is a server behind a URL.
type remote struct {
	sdk.Transport
	server  *server
	sse     bool
	origin  *url.URL
	headers *headers
	pool    *http.Transport

	open   context.Context
	hangUp context.CancelFunc
}

func newRemote(ctx context.Context, s *server, sse bool) (transport, error) {
	origin, err := url.Parse(s.def.URL)
	if err != nil {
		return nil, err
	}
	r := &remote{server: s, sse: sse, origin: origin, headers: &headers{server: s}, pool: &http.Transport{Proxy: outbound.Proxy, ForceAttemptHTTP2: true}}
	if _, err := r.headers.renew(ctx, nil); err != nil {
		return nil, err
	}
	r.open, r.hangUp = context.WithCancel(context.Background())
	client := &http.Client{Transport: r}
	if sse {
		r.Transport = &sdk.SSEClientTransport{Endpoint: s.def.URL, HTTPClient: client, MaxEventSize: maxMessage}
	} else {
		r.Transport = &sdk.StreamableClientTransport{Endpoint: s.def.URL, HTTPClient: client, MaxEventSize: maxMessage}
	}
	return r, nil
}

// RoundTrip makes an error of a refusal, which the SDK would take for the end of the connection.
func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	stop := context.AfterFunc(r.open, cancel)
	release := func() {
		stop()
		cancel()
	}
	resp, err := r.send(req.Clone(ctx))
	if err != nil {
		release()
		return nil, err
	}
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if kind == "text/event-stream" && resp.StatusCode < http.StatusMultipleChoices {
		resp.Body = stream{&exactEvents{in: bufio.NewReader(resp.Body)}, resp.Body, release}
		return resp, nil
	}
	defer release()
	data, err := readAll(resp.Body)
	if err != nil {
		return nil, err
	}
	// Streamable HTTP does without its GET, which many servers refuse.
	if needed := req.Method == http.MethodPost || r.sse; needed {
		if refused := r.refusal(req, resp, data); refused != nil {
			return nil, refused
		}
	}
	if req.Method == http.MethodPost && resp.StatusCode >= http.StatusInternalServerError {
		return nil, errors.New(answered(resp.StatusCode, r.server.quoteBody(data))) // unlike a refusal, it leaves open what was done
	}
	if exact := exactMessage(data); exact != nil {
		data = exact
	}
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
	return resp, nil
}

func readAll(body io.ReadCloser) ([]byte, error) {
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxMessage+1))
	if len(data) > maxMessage {
		return nil, fmt.Errorf("it sent a message over the limit of %d MiB", maxMessage>>20)
	}
	return data, err
}

// send adds credentials to each request for the server's own origin, so no redirect can take them elsewhere.
func (r *remote) send(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != r.origin.Scheme || !strings.EqualFold(req.URL.Host, r.origin.Host) {
		req.Header.Del("Referer") // the URL may hold a key
		return r.pool.RoundTrip(req)
	}
	header := r.headers.current()
	resp, err := r.sendWith(req, header)
	if err != nil || resp.StatusCode != http.StatusUnauthorized || r.server.def.HeadersHelper == "" {
		return resp, err
	}
	_ = resp.Body.Close()
	if header, err = r.headers.renew(req.Context(), header); err != nil {
		return nil, &refusal{status: resp.StatusCode, advice: err.Error()}
	}
	if req, err = mcpauth.Again(req); err != nil {
		return nil, err
	}
	return r.sendWith(req, header)
}

func (r *remote) sendWith(req *http.Request, header http.Header) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, values := range header {
		if req.Header.Get(name) == "" { // the protocol's own come first
			req.Header[name] = values
		}
	}
	if !r.signsIn() {
		return r.pool.RoundTrip(req)
	}
	resp, err := r.server.account.RoundTrip(req, r.pool)
	if failed, ok := errors.AsType[*mcpauth.RenewalError](err); ok {
		return nil, r.server.renewalRefusal(failed)
	}
	return resp, err
}

// signsIn reports whether OAuth is in use. A token in the headers is the person's own choice, and comes first.
func (r *remote) signsIn() bool {
	return r.server.account != nil && r.headers.current().Get("Authorization") == ""
}

func (r *remote) cut() error {
	r.hangUp()
	r.pool.CloseIdleConnections()
	return nil
}

// stream is the body of a response that goes on after RoundTrip has returned.
type stream struct {
	io.Reader
	body    io.Closer
	release func()
}

func (s stream) Close() error {
	defer s.release()
	return s.body.Close()
}
