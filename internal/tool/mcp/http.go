package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/outbound"
)

// remote is a server behind a URL.
type remote struct {
	sdk.Transport
	origin  *url.URL
	header  map[string]string
	pool    *http.Transport
	refused atomic.Bool // the last answer was 401

	open   context.Context
	hangUp context.CancelFunc
}

func newRemote(def config.Server) (transport, error) {
	origin, err := url.Parse(def.URL)
	if err != nil {
		return nil, err
	}
	r := &remote{origin: origin, header: def.Header, pool: &http.Transport{Proxy: outbound.Proxy, ForceAttemptHTTP2: true}}
	r.open, r.hangUp = context.WithCancel(context.Background())
	client := &http.Client{Transport: r}
	if def.SSE {
		r.Transport = &sdk.SSEClientTransport{Endpoint: def.URL, HTTPClient: client, MaxEventSize: maxMessage}
	} else {
		r.Transport = &sdk.StreamableClientTransport{Endpoint: def.URL, HTTPClient: client, MaxEventSize: maxMessage}
	}
	return r, nil
}

// RoundTrip adds the headers to each request for the server's own origin, so no redirect can take them elsewhere.
func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	stop := context.AfterFunc(r.open, cancel)
	release := func() {
		stop()
		cancel()
	}
	req = req.Clone(ctx)
	if req.URL.Scheme == r.origin.Scheme && strings.EqualFold(req.URL.Host, r.origin.Host) {
		for name, value := range r.header {
			if req.Header.Get(name) == "" { // the protocol's own come first
				req.Header.Set(name, value)
			}
		}
	} else {
		req.Header.Del("Referer") // the URL may hold a key
	}
	resp, err := r.pool.RoundTrip(req)
	if err != nil {
		release()
		return nil, err
	}
	r.refused.Store(resp.StatusCode == http.StatusUnauthorized)
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxMessage)
	}
	resp.Body = body{resp.Body, release}
	return resp, nil
}

func (r *remote) cut() error {
	r.hangUp()
	r.pool.CloseIdleConnections()
	if r.refused.Load() {
		return errors.New(`it answered 401 Unauthorized; give it a token in "headers", as belay cannot sign in with OAuth`)
	}
	return nil
}

type body struct {
	io.ReadCloser
	release func()
}

func (b body) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
