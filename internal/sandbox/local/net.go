package local

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/sandbox/egress/login"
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

func loginOptions(dir string, env []string) *login.Options {
	return &login.Options{Env: env, Run: runOutside, Untrusted: func(path string) bool {
		r, _ := trace(path) // After an error, the route goes as far as it can.
		return r.enters(dir)
	}}
}

// readFirstRemotes gives the workspace's remotes as they were before the session's first command, since a command can add one.
func (s *Sandbox) readFirstRemotes() (remotes []login.Remote) {
	if saved, err := os.ReadFile(s.user.Remotes); err == nil {
		_ = json.Unmarshal(saved, &remotes) // An empty or damaged file names none.
		return remotes
	}
	remotes = login.ReadRepository(s.dir, sandbox.Getenv(s.env, "HOME")).Remotes()
	if s.user.Remotes == "" {
		return remotes
	}
	var text []byte
	if len(remotes) > 0 {
		text, _ = json.Marshal(remotes) // Remotes hold only strings and flags.
	}
	if os.MkdirAll(filepath.Dir(s.user.Remotes), 0o700) != nil || os.WriteFile(s.user.Remotes, text, 0o600) != nil {
		return nil // What cannot be kept may be from after a command.
	}
	return remotes
}

// runOutside gives one of the user's programs a helper of its own, so that nothing of it outlives belay.
func runOutside(ctx context.Context, cmd sandbox.Command) (code int, err error) {
	outside, err := New(Options{Dir: "/", Env: cmd.Env})
	if err != nil {
		return 0, err
	}
	defer outside.Close()
	exit, err := sandbox.Run(ctx, outside, cmd)
	return exit.Code, err
}

// prepareLogins gives the variables with which a command trusts the proxy, or nil if it is to go without logins.
func (s *Sandbox) prepareLogins(ctx context.Context, l *link, proxy *egress.Proxy, cmd sandbox.Command) []string {
	if !cmd.Access.Logins {
		return nil
	}
	g := &l.gateway
	g.writing.Lock()
	defer g.writing.Unlock()
	kit, err := proxy.Kit()
	needsWriting := err == nil && kit != nil && (kit != g.kit || !s.stillHas(g.kitDir, kit.Files))
	if needsWriting {
		var dir string
		if dir, err = s.writeInside(ctx, kit.Files); err == nil {
			g.kit, g.kitDir = kit, dir
		}
	}
	if err != nil && cmd.Refused != nil {
		cmd.Refused(sandbox.Refusal{What: "the command ran without the user's logins: " + err.Error(), Remedy: "The next call tries again"})
	}
	if err != nil || kit == nil {
		return nil
	}
	return kit.Env(g.kitDir, slices.Concat(s.env, cmd.Env))
}

// stillHas reports false once a command has cleared out the temporary folder.
func (s *Sandbox) stillHas(dir string, files map[string]string) bool {
	for name := range files {
		f, err := s.Open(filepath.Join(dir, name))
		if err != nil {
			return false
		}
		_ = f.Close()
	}
	return true
}

// writeInside puts files in a new folder of the session's temporary one. A confined
// command writes them, so no link that another has left there can lead outside.
func (s *Sandbox) writeInside(ctx context.Context, files map[string]string) (dir string, err error) {
	script := `set -e; PATH=/usr/bin:/bin:$PATH; dir=$(mktemp -d "$TMPDIR/.belay-network.XXXXXX")` + "\n"
	for _, name := range slices.Sorted(maps.Keys(files)) {
		parts := strings.Split(files[name], egress.KitDir)
		for i, part := range parts {
			parts[i] = sandbox.Quote(part)
		}
		script += "printf %s " + strings.Join(parts, `"$dir"`) + ` >"$dir"/` + sandbox.Quote(name) + "\n"
		if strings.HasPrefix(files[name], "#!") {
			script += `chmod +x "$dir"/` + sandbox.Quote(name) + "\n"
		}
	}
	var output, problems strings.Builder
	exit, err := sandbox.Run(ctx, s, sandbox.Command{
		Script: `exec /bin/sh -s`, Env: []string{"BASH_ENV="}, Input: strings.NewReader(script + `echo "$dir"`), Output: &output, Errors: &problems,
	})
	if err != nil {
		return "", err
	}
	dir = strings.TrimSpace(output.String())
	if exit.Code != 0 || !filepath.IsAbs(dir) {
		return "", fmt.Errorf("the proxy's certificate could not be written: %.300s", strings.TrimSpace(problems.String()))
	}
	return dir, nil
}
