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
	"time"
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

// ErrLocal is the reason for which this machine and link-local addresses are refused, whatever the rules say.
var ErrLocal = errors.New("network access does not reach this machine or link-local addresses")

// lookupTimeout is short because, behind a proxy, outside names often do not resolve.
const lookupTimeout = 2 * time.Second

// destination gives the IPv4 address that an IPv6 one stands for, if it does.
func destination(addr netip.Addr) netip.Addr {
	addr = addr.WithZone("").Unmap()
	if netip.MustParsePrefix("64:ff9b::/96").Contains(addr) { // This is the prefix of NAT64.
		return netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr
}

// forbidden reports whether an address is this machine, whose own addresses are
// given, or a service that trusts whatever runs on it.
func forbidden(addr netip.Addr, own []netip.Addr) bool {
	addr = destination(addr)
	switch addr.String() {
	case "fd00:ec2::254", "100.100.100.200": // These metadata services of clouds are not link-local.
		return true
	}
	isThisNetwork := addr.Is4() && addr.As4()[0] == 0 // Linux takes any address of 0.0.0.0/8 for this network.
	return !addr.IsGlobalUnicast() || isThisNetwork || slices.Contains(own, addr)
}

// guard refuses a [forbidden] address. It asks for this machine's addresses
// each time, since they change with the network that it is on.
func guard(addr netip.Addr) error {
	assigned, err := net.InterfaceAddrs()
	if err != nil {
		return fmt.Errorf("list this machine's addresses: %w", err)
	}
	var own []netip.Addr
	for _, each := range assigned {
		if network, ok := each.(*net.IPNet); ok {
			ip, _ := netip.AddrFromSlice(network.IP)
			own = append(own, ip.Unmap())
		}
	}
	if forbidden(addr, own) {
		return fmt.Errorf("%s: %w", addr, ErrLocal)
	}
	return nil
}

// checks keeps connections away from [forbidden] addresses. Tests replace its parts.
type checks struct {
	guard  func(netip.Addr) error
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// guardSpelling judges a clean host without looking it up, which would itself send the name out.
func (c checks) guardSpelling(host string) error {
	if addr, err := netip.ParseAddr(host); err == nil {
		return c.guard(addr)
	}
	top := host[strings.LastIndexByte(host, '.')+1:]
	isNumber := strings.HasPrefix(top, "0x") || strings.Trim(top, "0123456789") == "" // C reads "127.1" as an address.
	if top == "localhost" || isNumber {
		return fmt.Errorf("%s: %w", host, ErrLocal)
	}
	return nil
}

// guardName judges a clean host that another proxy will dial. That proxy may be on
// this machine, and belay never sees the address that it picks, so the check holds only
// if the two agree on what the name means.
func (c checks) guardName(ctx context.Context, host string) error {
	if err := c.guardSpelling(host); err != nil {
		return err
	}
	if strings.HasSuffix(host, ".invalid") {
		return nil // That domain is reserved never to resolve.
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addrs, _ := c.lookup(ctx, "ip", host) // If the lookup fails, only the proxy knows the name.
	for _, addr := range addrs {
		if err := c.guard(addr); err != nil {
			return err
		}
	}
	return nil
}
