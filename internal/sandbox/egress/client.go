package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// The reasons for which a [Client] refuses a host, whatever the rules say.
var (
	ErrLocal   = errRefused
	ErrPrivate = errors.New("fetches on a server or beside a remote sandbox do not reach private networks")
)

// Client sends requests that belay makes for a model. They leave as those of
// commands do, under the same guard, but never with one of the user's logins.
type Client struct {
	opts       Options
	checks     checks
	publicOnly bool
}

// NewClient reads and starts nothing. With publicOnly, the client also refuses private networks.
func NewClient(opts Options, publicOnly bool) *Client {
	c := &Client{opts: opts, publicOnly: publicOnly, checks: checks{guard: guard, lookup: net.DefaultResolver.LookupNetIP}}
	if publicOnly {
		c.checks.guard = guardPublic
	}
	return c
}

// Check refuses a clean host whose spelling shows that it may not be reached. It looks nothing up.
func (c *Client) Check(host string) error {
	if err := c.checks.guardSpelling(host); err != nil {
		return err
	}
	if c.publicOnly && isPrivateName(host) {
		return fmt.Errorf("%s: %w", host, ErrPrivate)
	}
	return nil
}

// Transport gives the way to send requests whose hosts are clean. It follows no
// redirect, and its connections last no longer than the context.
func (c *Client) Transport(ctx context.Context) (http.RoundTripper, error) {
	r, err := newOutlet(ctx, c.opts, c.checks).router(nil)
	if err != nil {
		return nil, err
	}
	return transport(func(req *http.Request) (*http.Response, error) {
		if err := c.Check(req.URL.Hostname()); err != nil {
			return nil, err
		}
		return r.RoundTrip(req)
	}), nil
}

// guardPublic refuses what [guard] does, and private networks.
func guardPublic(addr netip.Addr) error {
	if err := guard(addr); err != nil {
		return err
	}
	if isPrivate(addr) {
		return fmt.Errorf("%s: %w", addr, ErrPrivate)
	}
	return nil
}

// isPrivate reports whether an address is in a range that the internet does not route, and that networks use within.
func isPrivate(addr netip.Addr) bool {
	addr = destination(addr)
	ranges := []string{
		"100.64.0.0/10",    // carriers, Tailscale and many clusters
		"192.0.0.0/24",     // protocols' own addresses
		"198.18.0.0/15",    // benchmarks, and some clusters
		"240.0.0.0/4",      // reserved, and some clusters
		"168.63.129.16/32", // Azure's services for its own machines
		"64:ff9b:1::/48",   // a site's own NAT64
		"2002::/16",        // 6to4, which can stand for any IPv4 address
		"fec0::/10",        // site-local
	}
	return addr.IsPrivate() || slices.ContainsFunc(ranges, func(r string) bool { return netip.MustParsePrefix(r).Contains(addr) })
}

// isPrivateName reports whether a clean host is a name that only a private network resolves.
// It matters behind a proxy, which may resolve names that this machine cannot.
func isPrivateName(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	domains := []string{".internal", ".local", ".localdomain", ".lan", ".corp", ".home.arpa", ".svc"}
	return !strings.Contains(host, ".") || slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, domain) })
}
