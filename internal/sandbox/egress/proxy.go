package egress

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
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
