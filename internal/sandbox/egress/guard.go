package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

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
