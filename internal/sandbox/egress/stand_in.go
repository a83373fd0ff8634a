package egress

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// StandIn lets unconfined commands use the user's proxy without its password. It listens on the loopback until
// life ends, passes all on to that proxy, and gives its own URL, whose password is of no use anywhere else.
func StandIn(life context.Context, usersProxy string) (string, error) {
	if !strings.Contains(usersProxy, "://") {
		usersProxy = "http://" + usersProxy
	}
	via, err := url.Parse(usersProxy)
	if err != nil || via.Host == "" {
		return "", errors.New("it is not a URL") // The parser's error would show the password.
	}
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	unguarded := checks{guard: func(netip.Addr) error { return nil }, lookup: net.DefaultResolver.LookupNetIP} // The commands could reach any address themselves.
	s := &standIn{life: life, via: via, user: url.UserPassword("belay", rand.Text()), router: &router{checks: unguarded, roots: func() *x509.CertPool { return nil }}}
	s.plain = &http.Transport{Proxy: http.ProxyURL(via), DisableCompression: true, IdleConnTimeout: idleTimeout}
	if isSOCKS(via) {
		s.plain.Proxy = nil
		s.plain.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return s.dial(ctx, address) }
	}
	serveWhile(life, l, s)
	context.AfterFunc(life, s.plain.CloseIdleConnections)
	return (&url.URL{Scheme: "http", User: s.user, Host: l.Addr().String()}).String(), nil
}

type standIn struct {
	life   context.Context
	via    *url.URL
	user   *url.Userinfo // user keeps out the machine's other users.
	router *router
	plain  *http.Transport
}

func (s *standIn) dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return s.router.dialThrough(ctx, s.via, address)
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	fail := func(err error) { http.Error(w, "belay: the user's proxy: "+err.Error(), http.StatusBadGateway) }
	if subtle.ConstantTimeCompare([]byte(req.Header.Get("Proxy-Authorization")), []byte(basic(s.user))) != 1 {
		askForCredential(w)
		return
	}
	if req.Method != http.MethodConnect {
		passOn(w, req, s.plain, fail)
		return
	}
	far, err := s.dial(req.Context(), req.URL.Host)
	if err != nil {
		fail(err)
		return
	}
	defer far.Close()
	if near, err := hijack(w); err == nil {
		defer near.Close()
		_, _ = io.WriteString(near, established) // A failure shows again at the first read.
		join(s.life, near, far)
	}
}
