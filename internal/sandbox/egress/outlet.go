package egress

import (
	"cmp"
	"context"
	"crypto/x509"
	"slices"
	"sync"

	"github.com/belay/belay/internal/sandbox/egress/login"
)

// Options configures a [Proxy] or a [Client].
type Options struct {
	// Env is the user's whole environment. It names their own proxy, and the authorities that they trust.
	Env []string

	// Dir is the workspace.
	Dir string

	// Logins, if it is set, says how to find the user's logins and their tools' settings. A server has none.
	Logins *login.Options
}

// outlet is the user's way to other machines: their own proxy and the authorities that they trust.
type outlet struct {
	checks
	env  []string
	life context.Context

	logins  *login.Store // logins is nil if there are none to add.
	tools   func() login.ToolProxies
	roots   func() *x509.CertPool
	routers sync.Map // routers holds each *router by its httpproxy.Config.
}

// newOutlet reads nothing until a request needs it.
func newOutlet(life context.Context, opts Options, c checks) *outlet {
	o := &outlet{checks: c, env: opts.Env, life: life}
	reading := login.Options{Env: opts.Env, Untrusted: func(string) bool { return false }}
	if opts.Logins != nil {
		reading = *opts.Logins
		o.logins = login.New(life, reading)
	}
	o.tools = sync.OnceValue(func() login.ToolProxies { return login.ReadToolProxies(reading) })
	o.roots = sync.OnceValue(o.readRoots)
	return o
}

// router gives the way out for a command, whose own variables may name another proxy than the user's.
func (o *outlet) router(commandEnv []string) (*router, error) {
	config, err := usersProxy(slices.Concat(o.env, commandEnv))
	if config.HTTPProxy+config.HTTPSProxy == "" && o.logins != nil { // Only with logins is it known which files to trust.
		tools := o.tools()
		config, err = usersProxy([]string{"all_proxy=" + cmp.Or(tools.NPM, tools.Pip), "no_proxy=" + config.NoProxy + "," + tools.NoProxy})
	}
	if err != nil {
		return nil, err
	}
	r, ok := o.routers.Load(config)
	if !ok {
		r, _ = o.routers.LoadOrStore(config, newRouter(o.life, config, o.checks, o.roots))
	}
	return r.(*router), nil
}
