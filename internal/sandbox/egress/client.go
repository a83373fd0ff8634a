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

// ErrPrivate is the reason for which a [Client] for public hosts refuses a private one, whatever the rules say.
var ErrPrivate = errors.New("fetches on a server or beside a remote sandbox do not reach private networks")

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
		"100.64.0.0/10",    // Carriers, Tailscale and many clusters use this range.
		"192.0.0.0/24",     // Protocols keep their own addresses here.
		"198.18.0.0/15",    // Benchmarks and some clusters use this range.
		"240.0.0.0/4",      // This range is reserved, and some clusters use it.
		"168.63.129.16/32", // Azure serves its own machines here.
		"64:ff9b:1::/48",   // A site keeps its own NAT64 here.
		"2002::/16",        // A 6to4 address can stand for any IPv4 address.
		"fec0::/10",        // These addresses are site-local.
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
