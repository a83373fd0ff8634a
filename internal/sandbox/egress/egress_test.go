package egress

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

// Nothing here dials any address but a loopback listener that the test made.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func dial(t *testing.T, address string) *net.TCPConn {
	t.Helper()
	c, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c.(*net.TCPConn)
}

func accept(t *testing.T, l net.Listener) net.Conn {
	t.Helper()
	c, err := l.Accept()
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func wantRest(t *testing.T, r io.Reader, want string) {
	t.Helper()
	if got, err := io.ReadAll(r); string(got) != want || err != nil {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func noLookup(context.Context, string, string) ([]netip.Addr, error) {
	return nil, errors.New("no such host")
}

// onlyLoopback lets a test reach its own listeners, and nothing else.
func onlyLoopback(addr netip.Addr) error {
	if !addr.IsLoopback() {
		return ErrLocal
	}
	return nil
}

func addressOf(t *testing.T, pass *Pass) *url.URL {
	t.Helper()
	address, err := url.Parse(sandbox.Getenv(pass.Env(nil), "https_proxy"))
	must(t, err)
	return address
}

// start serves a proxy, with a pass for any host. If open is set, its guard lets loopback through.
func start(t *testing.T, open bool, env ...string) (address *url.URL, stop func()) {
	t.Helper()
	c := checks{guard: guard, lookup: noLookup}
	if open {
		c.guard = onlyLoopback
	}
	pass := serve(t.Context(), listen(t), Options{Env: env}, c).Pass(sandbox.Command{Access: sandbox.Access{Network: true}})
	return addressOf(t, pass), pass.Close
}

// send writes a request to a proxy, and then more without waiting.
func send(t *testing.T, proxy *url.URL, method, target, more string) *net.TCPConn {
	t.Helper()
	c := dial(t, proxy.Host)
	_, err := fmt.Fprintf(c, "%s %s HTTP/1.1\r\nHost: x\r\nProxy-Authorization: %s\r\n\r\n%s", method, target, basic(proxy.User), more)
	must(t, err)
	return c
}

// reply checks the status of the answer, and returns what follows its header.
func reply(t *testing.T, c net.Conn, want int) io.Reader {
	t.Helper()
	answer, err := http.ReadResponse(bufio.NewReader(c), nil)
	must(t, err)
	if answer.StatusCode != want {
		t.Fatalf("status %s, want %d", answer.Status, want)
	}
	return answer.Body
}

func TestForbidden(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("192.0.2.7"), netip.MustParseAddr("2001:db8::7")}
	for want, addrs := range map[bool]string{
		true: "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 0.0.0.0 0.1.2.3 :: 169.254.1.1 fe80::1%eth0 64:ff9b::7f00:1 " +
			"224.0.0.1 255.255.255.255 192.0.2.7 ::ffff:192.0.2.7 2001:db8::7%eth0",
		false: "192.0.2.8 2001:db8::8 10.1.2.3 fd12::1 64:ff9b::c000:208",
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if forbidden(netip.MustParseAddr(addr), own) != want {
				t.Errorf("forbidden(%s) is not %v", addr, want)
			}
		}
	}
}

func TestGuardKnowsThisMachine(t *testing.T) {
	assigned, err := net.InterfaceAddrs()
	must(t, err)
	for _, each := range assigned {
		if err := guard(netip.MustParsePrefix(each.String()).Addr()); !errors.Is(err, ErrLocal) {
			t.Errorf("guard(%s) = %v", each, err)
		}
	}
}

func TestGuardName(t *testing.T) {
	r := checks{guard: guard, lookup: func(_ context.Context, _, host string) ([]netip.Addr, error) {
		switch host {
		case "far.test":
			return []netip.Addr{netip.MustParseAddr("2001:db8::8")}, nil
		case "both.test":
			return []netip.Addr{netip.MustParseAddr("2001:db8::8"), netip.IPv6Loopback()}, nil
		}
		return nil, errors.New("no such host")
	}}
	for allowed, hosts := range map[bool]string{
		true:  "far.test unknown.test 1.test 2001:db8::8",
		false: "both.test LOCALHOST. a.localhost 127.0.0.1. 127.1 2130706433 0x7f000001 ::1 ｌocalhost",
	} {
		for host := range strings.FieldsSeq(hosts) {
			clean, ok := sandbox.CleanHost(host)
			if err := r.guardName(t.Context(), clean); (ok && err == nil) != allowed {
				t.Errorf("guardName(%s) = %v", host, err)
			}
		}
	}
}

func TestProxyRefusesLoopback(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request got through") }))
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	for _, env := range []string{"A=b", "ALL_PROXY=" + server.URL} {
		proxy, _ := start(t, false, env)
		for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
			reply(t, send(t, proxy, "CONNECT", host+":"+port, ""), http.StatusForbidden)
			reply(t, send(t, proxy, "GET", "http://"+host+":"+port, ""), http.StatusForbidden)
		}
	}
	proxy, _ := start(t, false, "ALL_PROXY="+server.URL)
	reply(t, send(t, proxy, "CONNECT", "a.localhost:"+port, ""), http.StatusForbidden)
	reply(t, send(t, proxy, "GET", "http://a.localhost:"+port, ""), http.StatusForbidden)
}

func TestPlainRequests(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, req.RequestURI, req.Header)
	}))
	defer server.Close()
	proxy, _ := start(t, true)
	wantRest(t, reply(t, send(t, proxy, "GET", server.URL+"/a%2Fb?x=1;y", ""), http.StatusOK), "/a%2Fb?x=1;ymap[]")
	reply(t, send(t, proxy, "GET", "/", ""), http.StatusBadRequest)

	other, _ := start(t, true)
	other.Host = proxy.Host
	reply(t, send(t, other, "GET", server.URL, ""), http.StatusProxyAuthRequired)
	reply(t, send(t, other, "CONNECT", server.Listener.Addr().String(), ""), http.StatusProxyAuthRequired)
}

func TestTunnelHalfCloses(t *testing.T) {
	server := listen(t)
	proxy, _ := start(t, true)
	near := send(t, proxy, "CONNECT", server.Addr().String(), "question")
	must(t, near.CloseWrite())
	far := accept(t, server)
	wantRest(t, far, "question")
	fmt.Fprint(far, "answer")
	must(t, far.Close())
	wantRest(t, reply(t, near, http.StatusOK), "answer")
}

func TestChainsToTheUsersProxy(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Proxy-Authorization") != basic(url.UserPassword("me", "pw")) || req.Host == "denied.invalid:443" {
			w.WriteHeader(http.StatusTeapot)
			return
		}
		c, _, _ := http.NewResponseController(w).Hijack()
		defer c.Close()
		fmt.Fprint(c, "HTTP/1.1 200 OK\r\n\r\n", req.Method, " ", req.RequestURI)
	}))
	defer upstream.Close()
	address := "me:pw@" + upstream.Listener.Addr().String()
	proxy, _ := start(t, false, "http_proxy="+address, "HTTPS_PROXY=http://"+address)
	wantRest(t, reply(t, send(t, proxy, "GET", "http://far.invalid/a", ""), http.StatusOK), "GET http://far.invalid/a")
	wantRest(t, reply(t, send(t, proxy, "CONNECT", "far.invalid:443", ""), http.StatusOK), "CONNECT far.invalid:443")
	wantRest(t, reply(t, send(t, proxy, "CONNECT", "denied.invalid:443", ""), http.StatusBadGateway), "belay: the user's proxy: 418 I'm a teapot\n")
}

func TestOnlyListedHosts(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) // it answers for every host
	defer upstream.Close()
	access := sandbox.Access{Network: true, Hosts: []string{"API.one.invalid", "*.two.invalid"}}
	lookup := func(_ context.Context, _, host string) ([]netip.Addr, error) {
		t.Errorf("%s was looked up", host)
		return nil, errors.New("no such host")
	}
	p := serve(t.Context(), listen(t), Options{Env: []string{"ALL_PROXY=" + upstream.URL}}, checks{guard: guard, lookup: lookup})
	proxy := addressOf(t, p.Pass(sandbox.Command{Access: access}))
	for want, hosts := range map[int]string{
		http.StatusOK:        "api.one.invalid Api.One.Invalid. a.two.invalid a.b.two.invalid",
		http.StatusForbidden: "one.invalid two.invalid xapi.one.invalid atwo.invalid api.one.invalid.three.invalid unlisted.test",
	} {
		for host := range strings.FieldsSeq(hosts) {
			reply(t, send(t, proxy, "GET", "http://"+host+"/", ""), want)
			reply(t, send(t, proxy, "CONNECT", host+":443", ""), want)
		}
	}
}

func TestUsersProxyVariables(t *testing.T) {
	config, err := usersProxy([]string{"ALL_PROXY=http://p.invalid\r", "no_proxy=.near.invalid"})
	must(t, err)
	for host, direct := range map[string]bool{"a.near.invalid": true, "far.invalid": false} {
		if proxy, err := config.ProxyFunc()(&url.URL{Scheme: "https", Host: host}); err != nil || (proxy == nil) != direct {
			t.Errorf("the proxy for %s is %v, %v", host, proxy, err)
		}
	}
	for _, value := range []string{"ftp://me:hidden@p.invalid", "http://me:hidden@p.invalid:x"} {
		proxy, _ := start(t, false, "https_proxy="+value)
		body, _ := io.ReadAll(reply(t, send(t, proxy, "GET", "http://far.invalid/", ""), http.StatusBadGateway))
		if !strings.Contains(string(body), "HTTPS_PROXY") || strings.Contains(string(body), "hidden") {
			t.Errorf("with %s: %s", value, body)
		}
	}
}

// serveSOCKS answers one client as a SOCKS proxy would, and then as a web server that says what was asked of the proxy.
func serveSOCKS(c net.Conn) {
	defer c.Close()
	r := bufio.NewReader(c)
	take := func(n int) []byte {
		data := make([]byte, n)
		_, _ = io.ReadFull(r, data)
		return data
	}
	counted := func() string { return string(take(int(take(1)[0]))) }
	var user, host string
	var port []byte
	if take(1)[0] == 4 {
		port = take(7)[1:3]
		user, _ = r.ReadString(0)
		host, _ = r.ReadString(0)
		_, _ = c.Write([]byte{0, 0x5a, 0, 0, 0, 0, 0, 0})
	} else {
		counted()
		_, _ = c.Write([]byte{5, 2})
		take(1)
		user = counted()
		user += ":" + counted()
		_, _ = c.Write([]byte{1, 0})
		take(4)
		host = counted()
		port = take(2)
		_, _ = c.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
	}
	_, _ = http.ReadRequest(r)
	fmt.Fprintf(c, "HTTP/1.0 200 OK\r\n\r\n%s to %s:%d", strings.Trim(user, "\x00"), strings.Trim(host, "\x00"), binary.BigEndian.Uint16(port))
}

func TestChainsToTheUsersSOCKSProxy(t *testing.T) {
	for scheme, user := range map[string]string{"socks5h": "me:pw", "socks5": "me:pw", "socks": "me:pw", "socks4a": "me"} {
		upstream := listen(t)
		proxy, _ := start(t, false, "ALL_PROXY="+scheme+"://me:pw@"+upstream.Addr().String())

		plain := send(t, proxy, "GET", "http://far.invalid/a", "")
		serveSOCKS(accept(t, upstream))
		wantRest(t, reply(t, plain, http.StatusOK), user+" to far.invalid:80")

		tunnel := send(t, proxy, "CONNECT", "far.invalid:443", "GET / HTTP/1.0\r\n\r\n")
		serveSOCKS(accept(t, upstream))
		wantRest(t, reply(t, tunnel, http.StatusOK), "HTTP/1.0 200 OK\r\n\r\n"+user+" to far.invalid:443")

		reply(t, send(t, proxy, "CONNECT", "localhost:443", ""), http.StatusForbidden)
	}
}

func TestStopEndsEveryConnection(t *testing.T) {
	server := listen(t)
	proxy, stop := start(t, true)
	tunnel := reply(t, send(t, proxy, "CONNECT", server.Addr().String(), ""), http.StatusOK)
	farTunnel := accept(t, server)
	plain := send(t, proxy, "GET", "http://"+server.Addr().String(), "")
	farPlain := accept(t, server)
	_, err := farPlain.Read(make([]byte, 1))
	must(t, err)
	stop()
	for _, r := range []io.Reader{tunnel, farTunnel, plain, farPlain} {
		_, _ = io.Copy(io.Discard, r) // hangs if it is still open
	}
}

func TestForward(t *testing.T) {
	server, front := listen(t), listen(t)
	stop := Forward(front, func(context.Context) (net.Conn, error) { return net.Dial("tcp", server.Addr().String()) })
	defer stop()
	for range maxConns + 1 { // each must give its slot back
		near := dial(t, front.Addr().String())
		fmt.Fprint(near, "question")
		must(t, near.CloseWrite())
		far := accept(t, server)
		wantRest(t, far, "question")
		fmt.Fprint(far, "answer")
		must(t, far.Close())
		wantRest(t, near, "answer")
		must(t, near.Close())
	}
	near := dial(t, front.Addr().String())
	far := accept(t, server)
	stop()
	wantRest(t, near, "")
	wantRest(t, far, "")
}

// BenchmarkPass is what the proxy costs a command that makes no request.
func BenchmarkPass(b *testing.B) {
	p := &Proxy{address: "127.0.0.1:1", outlet: &outlet{life: b.Context()}}
	for b.Loop() {
		pass := p.Pass(sandbox.Command{})
		pass.Env(nil)
		pass.Close()
	}
}
