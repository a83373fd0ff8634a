package egress

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
)

func TestAServersClientRefusesPrivateNetworks(t *testing.T) {
	persons, servers := NewClient(Options{}, false), NewClient(Options{}, true)
	private := "10.251.2.3 172.31.251.9 192.168.251.9 100.64.251.9 198.18.251.9 fd12::1 64:ff9b::afb:203 2002:afb:203:: wiki db.prod.svc.cluster.local a.internal"
	for host := range strings.FieldsSeq(private) {
		if err := servers.Check(host); !errors.Is(err, ErrPrivate) {
			t.Errorf("on a server, %s gave %v", host, err)
		}
		if err := persons.Check(host); err != nil {
			t.Errorf("for a person, %s gave %v", host, err)
		}
	}
	for host := range strings.FieldsSeq("192.0.2.8 2001:db8::8 a.test internal.test") {
		if err := servers.Check(host); err != nil {
			t.Errorf("on a server, %s gave %v", host, err)
		}
	}
}

func TestAClientRefusesNamesByTheirAddresses(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		if req.Host != "far.test" {
			t.Errorf("a request for %s got through", req.Host)
		}
	}))
	defer proxy.Close()
	client := NewClient(Options{Env: []string{"ALL_PROXY=" + proxy.URL}}, true)
	client.checks.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		address := map[string]string{"far.test": "192.0.2.8", "lan.test": "10.251.2.3", "self.test": "127.0.0.1"}[host]
		return []netip.Addr{netip.MustParseAddr(address)}, nil
	}
	transport, err := client.Transport(t.Context())
	must(t, err)
	for address, want := range map[string]error{"http://far.test": nil, "http://lan.test": ErrPrivate, "https://lan.test": ErrPrivate, "http://self.test": ErrLocal} {
		req, err := http.NewRequest(http.MethodGet, address, nil)
		must(t, err)
		if _, err := transport.RoundTrip(req); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", address, err, want)
		}
	}
}

func TestAClientRefusesWhatItIsAboutToDial(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request got through") }))
	defer server.Close()
	client := NewClient(Options{}, false)
	asked := 0
	client.checks.guard = func(addr netip.Addr) error {
		if asked++; asked == 1 { // The host passes, as a name does whose address then changes.
			return nil
		}
		return guard(addr)
	}
	transport, err := client.Transport(t.Context())
	must(t, err)
	req, err := http.NewRequest(http.MethodGet, server.URL, nil)
	must(t, err)
	if _, err := transport.RoundTrip(req); !errors.Is(err, ErrLocal) {
		t.Errorf("got %v", err)
	}
}
