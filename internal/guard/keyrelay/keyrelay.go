// Package keyrelay lets a program use a provider's API without holding its key. The program gets a
// placeholder and an address on the loopback, and the relay there puts the key in the placeholder's place.
// The relay sends a key to no other endpoint than the one that it was lent for.
package keyrelay

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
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
	"sync"
	"time"
)

// Relay knows some endpoints and their keys. It must not be changed once it serves.
type Relay struct {
	Proxy func(*http.Request) (*url.URL, error) // This picks the person's own proxy.

	routes []*route // The route with the longest root comes first.
}

// route is one endpoint.
type route struct {
	root   *url.URL         // Requests go only to what lies under it.
	prefix string           // prefix stands for the root's origin at the start of the relay's paths.
	loans  map[string]*loan // The key is the placeholder.
}

// Lend gives a placeholder that stands for a key, in requests to one endpoint alone.
// The source is asked before each request.
func (r *Relay) Lend(endpoint string, source Source) (placeholder string, _ error) {
	root, err := url.Parse(strings.TrimSpace(endpoint))
	isWebURL := err == nil && (root.Scheme == "http" || root.Scheme == "https") && root.Hostname() != ""
	if !isWebURL || root.User != nil {
		return "", errors.New("its endpoint must be like https://HOST/PATH, with no user name or password")
	}
	// Some clients want the version in their base URL, and others add it themselves.
	path := strings.TrimRight(root.Path, "/")
	path = strings.TrimSuffix(strings.TrimSuffix(path, "/v1"), "/v1beta")
	root = &url.URL{Scheme: root.Scheme, Host: root.Host, Path: path}

	i := slices.IndexFunc(r.routes, func(old *route) bool { return *old.root == *root })
	if i < 0 {
		// The host stays in the address, since some clients tell a provider's quirks from it.
		prefix := fmt.Sprintf("/%d-%s", len(r.routes), strings.ReplaceAll(root.Hostname(), ":", "-"))
		i = len(r.routes)
		r.routes = append(r.routes, &route{root: root, prefix: prefix, loans: map[string]*loan{}})
	}
	placeholder = "belay-placeholder-" + rand.Text()
	r.routes[i].loans[placeholder] = &loan{source: source}
	slices.SortStableFunc(r.routes, func(a, b *route) int { return len(b.root.Path) - len(a.root.Path) })
	return placeholder, nil
}

// Idle reports whether nothing has been lent.
func (r *Relay) Idle() bool { return len(r.routes) == 0 }

// Carries reports whether [Relay.Redirect] changes a URL.
func (r *Relay) Carries(address string) bool { return r.Redirect(address, 1) != address }

// Redirect points each URL in a text that leads to an endpoint at the relay, which a program reaches on a port of its loopback.
func (r *Relay) Redirect(text string, port int) string {
	for _, route := range r.routes {
		root := route.root.String()
		relayed := fmt.Sprintf("http://127.0.0.1:%d%s%s", port, route.prefix, route.root.EscapedPath())
		parts := strings.Split(text, root)
		text = parts[0]
		for _, rest := range parts[1:] {
			if rest == "" || strings.ContainsRune("/?\"' \t\r\n", rune(rest[0])) {
				text += relayed + rest
			} else { // The URL has another host, port or folder that starts alike.
				text += root + rest
			}
		}
	}
	return text
}

// Source gives a key that may change. Refused is the key that the provider last turned down, or "".
type Source func(ctx context.Context, refused string) (string, error)

// Fixed is the source of a key that never changes.
func Fixed(key string) Source {
	return func(context.Context, string) (string, error) { return key, nil }
}

// loan is the key behind a placeholder.
type loan struct {
	source Source

	mu       sync.Mutex
	key      string
	previous string // A request with this key may still be under way.
	refused  string
}

// renew asks the source for the key of the next request.
func (l *loan) renew(ctx context.Context) error {
	l.mu.Lock()
	refused := l.refused
	l.refused = ""
	l.mu.Unlock()
	key, err := l.source(ctx, refused)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && key != l.key {
		l.key, l.previous = key, l.key
	}
	return err
}

func (l *loan) keys() (current, previous string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.key, l.previous
}

// refuse has the source told, at the next request, that the key was turned down.
func (l *loan) refuse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refused = l.key
}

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
