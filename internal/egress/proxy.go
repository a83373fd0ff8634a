package egress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/egress/login"
)

// Options configures a [Proxy].
type Options struct {
	// Env is the user's whole environment. It names their own proxy, and the authorities that they trust.
	Env []string

	// Dir is the workspace.
	Dir string

	// Logins, if it is set, says how to find the user's. A server has none.
	Logins *login.Options
}

// Proxy is the HTTP proxy of one sandbox. It serves a command that has a [Pass],
// and refuses this machine and link-local addresses.
type Proxy struct {
	checks
	env     []string
	address string
	life    context.Context

	logins    *login.Store // It is nil if there are none to add.
	project   *login.Project
	tools     func() login.ToolProxies
	authority func() (*authority, error)
	roots     func() *x509.CertPool
	kit       atomic.Pointer[Kit] // the latest

	challenged sync.Map // each [login.Origin] that has asked for a login
	passes     sync.Map // by the hash of its Proxy-Authorization, each *Pass
	routers    sync.Map // by its httpproxy.Config, each *router
	untrusting sync.Map // each [client] that has turned down the authority
}

// Serve starts a proxy on a listener, which it closes when the context ends. It reads
// and makes nothing more until a command needs it.
func Serve(ctx context.Context, l net.Listener, opts Options) *Proxy {
	return serve(ctx, l, opts, checks{guard: guard, lookup: net.DefaultResolver.LookupNetIP})
}

func serve(ctx context.Context, l net.Listener, opts Options, c checks) *Proxy {
	p := &Proxy{checks: c, env: opts.Env, address: l.Addr().String(), life: ctx}
	reading := login.Options{Env: opts.Env, Untrusted: func(string) bool { return false }}
	if opts.Logins != nil {
		p.logins, reading = login.New(ctx, *opts.Logins), *opts.Logins
	}
	p.project = login.NewProject(opts.Dir, opts.Env)
	p.tools = sync.OnceValue(func() login.ToolProxies { return login.ReadToolProxies(reading) })
	p.authority, p.roots = sync.OnceValues(newAuthority), sync.OnceValue(p.readRoots)
	server := newServer(ctx, http.HandlerFunc(p.admit))
	go server.Serve(bound(ctx, l)) //nolint:errcheck // it ends only with the context
	context.AfterFunc(ctx, func() {
		_ = server.Close()
		_ = l.Close() // Serve may have yet to start.
	})
	return p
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
		w.Header().Set("Proxy-Authenticate", `Basic realm="belay"`)
		http.Error(w, "belay: use the credential in this command's HTTP_PROXY", http.StatusProxyAuthRequired)
		return
	}
	pass := found.(*Pass)
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(pass.life, cancel)()
	pass.serve(w, req.WithContext(ctx))
}

// router gives the way out for a command, whose own variables may name another proxy than the user's.
func (p *Proxy) router(commandEnv []string) (*router, error) {
	config, err := usersProxy(slices.Concat(p.env, commandEnv))
	if config.HTTPProxy+config.HTTPSProxy == "" && p.logins != nil { // Only with logins is it known which files to trust.
		tools := p.tools()
		config, err = usersProxy([]string{"all_proxy=" + cmp.Or(tools.NPM, tools.Pip), "no_proxy=" + config.NoProxy + "," + tools.NoProxy})
	}
	if err != nil {
		return nil, err
	}
	r, ok := p.routers.Load(config)
	if !ok {
		r, _ = p.routers.LoadOrStore(config, newRouter(p.life, config, p.checks, p.roots))
	}
	return r.(*router), nil
}

func status(err error) int {
	if errors.Is(err, errRefused) {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}
