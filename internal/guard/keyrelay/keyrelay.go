// Package keyrelay lets a program use a provider's API without holding its key. The program gets a
// placeholder and an address on the loopback, and the relay there puts the key in the placeholder's place.
// The relay sends a key to no other endpoint than the one that it was lent for.
package keyrelay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// Relay knows some endpoints and their keys. It must not be changed once it serves.
type Relay struct {
	Proxy func(*http.Request) (*url.URL, error) // This picks the person's own proxy.

	routes []*route // The route with the longest root comes first.
}

// route is one endpoint.
type route struct {
	root   *url.URL         // Requests go only to what lies under it.
	prefix string           // It stands for the root's origin at the start of the relay's paths.
	loans  map[string]*loan // The key is the placeholder.
}

// Lend gives a placeholder that stands for a key, in requests to one endpoint alone.
// The source is asked before each request.
func (r *Relay) Lend(endpoint string, source Source) (placeholder string, _ error) {
	root, err := url.Parse(strings.TrimSpace(endpoint))
	if err != nil || root.Scheme != "http" && root.Scheme != "https" || root.Hostname() == "" || root.User != nil {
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
			} else { // It is another host, port or folder that starts alike.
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
