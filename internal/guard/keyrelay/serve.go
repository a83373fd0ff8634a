package keyrelay

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxError bounds the body of an error, which is read whole.
const maxError = 1 << 20

// Serve listens on a free port of the loopback until stop, which also ends the requests that are under way.
func (r *Relay) Serve() (port int, stop func(), _ error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return 0, nil, err
	}
	transport := &http.Transport{
		Proxy:               r.Proxy,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true, // A compressing proxy would hold deltas back.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
	life, end := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.handle(w, req, transport) }),
		BaseContext:       func(net.Listener) context.Context { return life },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          silent(),
	}
	go server.Serve(listener) //nolint:errcheck // It ends only when it is closed.
	return listener.Addr().(*net.TCPAddr).Port, func() {
		end()
		_ = server.Close()
		transport.CloseIdleConnections()
	}, nil
}

func silent() *log.Logger { return log.New(io.Discard, "", 0) }

func (r *Relay) handle(w http.ResponseWriter, req *http.Request, transport http.RoundTripper) {
	i := slices.IndexFunc(r.routes, func(route *route) bool { return route.covers(req.URL.Path) })
	if i < 0 || req.Method == http.MethodTrace { // The answer to TRACE would repeat the key.
		http.Error(w, "belay relays only requests for the provider's endpoint", http.StatusForbidden)
		return
	}
	route := r.routes[i]
	for _, l := range route.loans {
		if err := l.renew(req.Context()); err != nil {
			http.Error(w, "belay has no key: "+err.Error(), http.StatusUnauthorized)
			return
		}
	}
	// A provider may begin its answer before it has read the whole request.
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy := httputil.ReverseProxy{
		Rewrite: route.rewrite, ModifyResponse: route.takeKeysOut, Transport: transport, FlushInterval: -1, ErrorLog: silent(),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, route.withoutKeys(fmt.Sprintf("belay could not reach %s: %v", route.root.Host, err)), http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, req)
}

func (r *route) covers(path string) bool {
	climbs := slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return strings.HasPrefix(part, "..") })
	return strings.HasPrefix(path+"/", r.prefix+r.root.Path+"/") && !climbs && !strings.Contains(path, `\`)
}

// rewrite fills a key in only where providers expect one, since they may repeat any other part of a request.
// A request with no placeholder goes as it is: its sender has a login of its own.
func (r *route) rewrite(p *httputil.ProxyRequest) {
	out, target := p.Out, p.Out.URL
	out.Host, target.Scheme, target.Host = "", r.root.Scheme, r.root.Host
	target.Path, target.RawPath = strings.TrimPrefix(target.Path, r.prefix), strings.TrimPrefix(target.RawPath, r.prefix)
	out.Header.Del("Accept-Encoding") // An error has to be readable.
	for placeholder, l := range r.loans {
		key, _ := l.keys()
		for _, name := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"} {
			if value := out.Header.Get(name); strings.Contains(value, placeholder) {
				out.Header.Set(name, strings.Replace(value, placeholder, key, 1))
			}
		}
		if query := target.Query(); query.Get("key") == placeholder {
			query.Set("key", key)
			target.RawQuery = query.Encode()
		}
	}
}

// takeKeysOut removes the keys from a response, since a provider may quote the key that it refuses, or repeat the query in a redirect.
func (r *route) takeKeysOut(resp *http.Response) error {
	for _, values := range resp.Header {
		for i := range values {
			values[i] = r.withoutKeys(values[i])
		}
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		for _, l := range r.loans {
			l.refuse()
		}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxError))
	body = []byte(r.withoutKeys(string(body)))
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return err
}

func (r *route) withoutKeys(text string) string {
	const shortest = 8 // A shorter key is a dummy, such as "x", that any text might hold.
	for placeholder, l := range r.loans {
		current, previous := l.keys()
		for _, key := range []string{current, previous} {
			if len(key) >= shortest {
				text = strings.NewReplacer(key, placeholder, url.QueryEscape(key), placeholder).Replace(text)
			}
		}
	}
	return text
}
