package local

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
)

// User is what the proxy knows of the person for whom commands run.
type User struct {
	// Env is their whole environment, with what commands are not given. If it is nil, that of commands is used.
	Env []string

	// Logins lets the proxy add their logins to requests, and run their ssh for git. It is not for a server.
	Logins bool

	// Remotes names a private file in which to keep, for the session's next owner, the remotes that the workspace had at first.
	Remotes string
}

// Egress gives the user's way to other machines from a workspace, by its real path.
func (u User) Egress(dir string) egress.Options {
	opts := egress.Options{Env: u.Env, Dir: dir}
	if u.Logins {
		opts.Logins = loginOptions(dir, u.Env)
	}
	return opts
}

// gateway is the proxy of one helper's commands.
type gateway struct {
	opening sync.Mutex
	proxy   *egress.Proxy

	writing sync.Mutex
	kit     *egress.Kit // kit is the kit whose files are in kitDir.
	kitDir  string
}

// proxyOf starts a helper's proxy for its first command.
func (s *Sandbox) proxyOf(l *link) (*egress.Proxy, error) {
	g := &l.gateway
	g.opening.Lock()
	defer g.opening.Unlock()
	if g.proxy != nil {
		return g.proxy, nil
	}
	listener, err := l.listenInside(0)
	if err != nil {
		return nil, fmt.Errorf("network: %w", err)
	}
	user := s.user
	if user.Env == nil {
		user.Env = s.env
	}
	opts := user.Egress(s.dir)
	if opts.Logins != nil {
		opts.Logins.Remotes = s.firstRemotes()
	}
	g.proxy = egress.Serve(l.life, listener, opts)
	return g.proxy, nil
}

// startOnline starts a confined command with a pass for the proxy, and the ports that it was allowed.
func (s *Sandbox) startOnline(ctx context.Context, l *link, req request, cmd sandbox.Command) (*process, error) {
	proxy, err := s.proxyOf(l)
	if err != nil {
		return nil, err
	}
	loginEnv := s.prepareLogins(ctx, l, proxy, cmd)
	cmd.Access.Logins = loginEnv != nil
	closePorts, err := openPorts(l, cmd.Access)
	if err != nil {
		return nil, err
	}
	pass := proxy.Pass(cmd)
	closeAll := sync.OnceFunc(func() {
		pass.Close()
		closePorts()
	})
	req.Env = slices.Concat(req.Env, loginEnv)
	req.Env = append(req.Env, pass.Env(slices.Concat(s.env, req.Env))...)

	// A view of its own keeps other commands from reading the pass in its environment.
	req.Wide = req.Wide || len(cmd.Access.WriteHosts)+len(cmd.Access.SSHHosts) > 0

	p, err := l.start(ctx, req, cmd)
	if err != nil {
		closeAll()
		return nil, err
	}
	pass.Started(p.exited)
	l.networks.Store(p, closeAll)
	go func() {
		<-p.gone // The helper's death brings this about too.
		p.closeNetwork()
	}()
	return p, nil
}

// closeNetwork ends a command's connections, except those of a port that another command still has.
// It returns once its ports are closed.
func (p *process) closeNetwork() {
	if closeAll, ok := p.link.networks.Load(p); ok {
		closeAll.(func())()
		p.link.networks.Delete(p)
	}
}
