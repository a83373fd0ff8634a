package egress

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/sandbox/egress/login"
)

// Proxy is the HTTP proxy of one sandbox. It serves a command that has a [Pass],
// and refuses this machine and link-local addresses.
type Proxy struct {
	*outlet
	address string

	project   *login.Project
	authority func() (*authority, error)
	kit       atomic.Pointer[Kit] // kit is the latest that was made.

	challenged sync.Map // challenged holds each [login.Origin] that has asked for a login.
	passes     sync.Map // passes holds each *Pass by the hash of its Proxy-Authorization.
	untrusting sync.Map // untrusting holds each [client] that has turned down the authority.
}

// Serve starts a proxy on a listener, which it closes when the context ends. It reads
// and makes nothing more until a command needs it.
func Serve(ctx context.Context, l net.Listener, opts Options) *Proxy {
	return serve(ctx, l, opts, checks{guard: guard, lookup: net.DefaultResolver.LookupNetIP})
}

func serve(ctx context.Context, l net.Listener, opts Options, c checks) *Proxy {
	p := &Proxy{outlet: newOutlet(ctx, opts, c), address: l.Addr().String()}
	p.project = login.NewProject(opts.Dir, opts.Env)
	p.authority = sync.OnceValues(newAuthority)
	serveWhile(ctx, bound(ctx, l), http.HandlerFunc(p.admit))
	return p
}

// serveWhile serves in the background, and closes the listener when the context ends.
func serveWhile(ctx context.Context, l net.Listener, handler http.Handler) {
	server := newServer(ctx, handler)
	go server.Serve(l) //nolint:errcheck // Serve ends only with the context.
	context.AfterFunc(ctx, func() {
		_ = server.Close()
		_ = l.Close() // Serve may have yet to start.
	})
}

// quiet drops errors, since the command is told of them and belay's stderr may be a screen.
func quiet() *log.Logger { return log.New(io.Discard, "", 0) }

func newServer(ctx context.Context, handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          quiet(),
		ReadHeaderTimeout: dialTimeout,
		IdleTimeout:       idleTimeout,
	}
}

// admit hands a request to the pass that it carries.
func (p *Proxy) admit(w http.ResponseWriter, req *http.Request) {
	found, ok := p.passes.Load(sha256.Sum256([]byte(req.Header.Get("Proxy-Authorization"))))
	if !ok {
		askForCredential(w)
		return
	}
	pass := found.(*Pass)
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(pass.life, cancel)()
	pass.serve(w, req.WithContext(ctx))
}

func askForCredential(w http.ResponseWriter) {
	w.Header().Set("Proxy-Authenticate", `Basic realm="belay"`)
	http.Error(w, "belay: use the credential in this command's HTTP_PROXY", http.StatusProxyAuthRequired)
}

func status(err error) int {
	if errors.Is(err, ErrLocal) {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}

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
