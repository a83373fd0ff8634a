package egress

import (
	"context"
	"net/netip"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

// FuzzHost requires that a host's spelling changes no verdict. Nothing is looked up or dialled.
func FuzzHost(f *testing.F) {
	for _, host := range []string{"a.example.test", "LOCALHOST", "127.1", "0x7f000001", "::ffff:127.0.0.1", "::1%lo", "192.0.2.1"} {
		f.Add(host)
	}
	access := sandbox.Access{Hosts: []string{"*.example.test"}}
	r := checks{
		lookup: func(context.Context, string, string) ([]netip.Addr, error) { return nil, nil },
		guard: func(addr netip.Addr) error {
			if forbidden(addr, nil) {
				return ErrLocal
			}
			return nil
		},
	}
	f.Fuzz(func(t *testing.T, host string) {
		passes := func(host string) bool {
			clean, ok := sandbox.CleanHost(host)
			return ok && r.guardName(t.Context(), clean) == nil
		}
		plain := strings.TrimSuffix(strings.ToLower(host), ".")
		if clean, ok := sandbox.CleanHost(host); ok && access.Names(clean) && !strings.HasSuffix(plain, ".example.test") {
			t.Fatal("it is not among the hosts")
		}
		addr, err := netip.ParseAddr(plain)
		if passes(host) && (strings.HasSuffix("."+plain, ".localhost") || err == nil && addr.Unmap().IsLoopback()) {
			t.Fatal("it is this machine")
		}
		if addr.Is4() && (passes("::ffff:"+plain) != passes(host) || passes("64:ff9b::"+plain) != passes(host)) {
			t.Fatal("its forms in IPv6 are judged otherwise")
		}
	})
}
