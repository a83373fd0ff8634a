package provider

import (
	"context"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/belay/belay/internal/platform/outbound"
)

const maxRedirects = 5

// client is shared by the process, so that sessions share connections.
var client = &http.Client{
	CheckRedirect: checkRedirect,
	Transport: &http.Transport{
		Proxy:               outbound.Proxy,
		DialContext:         dial,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     90 * time.Second,
		// A compressing proxy would hold deltas back.
		DisableCompression: true,
		// Cancelling an HTTP/2 request leaves its connection in the pool, so without
		// pings every retry would go to a connection that died while the machine slept.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	},
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return pooledConn{c}, nil
}

// pooledConn sends HTTP/1 bodies through a shared buffer, as HTTP/2 does. A new buffer for each request was a quarter of a step's garbage.
type pooledConn struct{ net.Conn }

var sendBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

func (c pooledConn) ReadFrom(r io.Reader) (int64, error) {
	buffer := sendBuffers.Get().(*[128 << 10]byte)
	defer sendBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, r, buffer[:])
}

// checkRedirect keeps keys and prompts at the origin that they were meant for.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	sameOrigin := next.URL.Scheme == first.URL.Scheme && next.URL.Host == first.URL.Host
	if len(via) > maxRedirects || next.Method != first.Method || !sameOrigin {
		return http.ErrUseLastResponse
	}
	return nil
}

// Warm starts loading the system's TLS roots if baseURL will need them, so that
// the first handshake does not wait tens of milliseconds. It sends nothing.
func Warm(baseURL string) {
	if u, err := url.Parse(baseURL); err == nil && u.Scheme == "https" {
		// crypto/x509 loads the roots once, and reports any failure at the handshake.
		go func() { _, _ = x509.SystemCertPool() }()
	}
}
