package local

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/belay/belay/internal/guard/gitguard"
	"github.com/belay/belay/internal/sandbox"
)

func newGitGuard(workspace string, opts Options) *gitguard.Guard {
	return gitguard.New(gitguard.Options{
		Workspace: workspace, Env: opts.Env, Notes: opts.GitNotes, Watcher: opts.Watcher, Resolve: follow,
		OpenFolder: func(real string) (int, error) { return openNoLinks(real, searchFlags) },
	})
}

// startGuarded starts a confined command, and has what it leaves in repositories checked when its shell exits.
func (s *Sandbox) startGuarded(ctx context.Context, l *link, cmd sandbox.Command) (*process, error) {
	s.mu.Lock()
	heard := s.unwatched == nil
	s.mu.Unlock()
	s.bounds().heard.Store(heard)

	run := s.git.Begin(s.bounds().nested(), heard)
	p, err := s.startConfined(ctx, l, cmd)
	if err == nil {
		p.checkLeft = sync.OnceFunc(func() { run.End(p) })
	}
	return p, err
}

// ControlsGit implements [sandbox.ControlsGit].
func (s *Sandbox) ControlsGit(real string) bool {
	return s.git != nil && !s.Scratch(real) && s.git.Controls(real)
}

var errControlsGit = errors.New("the user's own git could run what is put there; " +
	"use bash, and name the path in write_paths")

// Call, and the methods that follow it, implement [gitguard.Command].
func (p *process) Call() string { return p.call }

func (p *process) WritePaths() []string { return p.access.WritePaths }

// HasExited reports true for a process whose command is not known, since belay will never hear of its exit.
func (p *process) HasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return p.exited == nil
	}
}

func (p *process) MayWrite(real string) bool {
	return nearest(p.currentMounts(), real).Kind.isWritable()
}

func (p *process) IsMount(real string) bool {
	return p.link.cfg.Isolated && nearest(p.currentMounts(), real).Path == real
}

// startConfined plans a command's mounts and its tools' variables, and starts it.
func (s *Sandbox) startConfined(ctx context.Context, l *link, cmd sandbox.Command) (*process, error) {
	a := cmd.Access
	var relayEnv []string
	if self := s.bounds().caches.self; len(a.SSHHosts) > 0 && self != "" {
		a.ReadPaths = append(slices.Clip(a.ReadPaths), self) // This program stands in for ssh, and may lie in the host's /tmp.
		relayEnv = []string{"GIT_SSH_COMMAND=" + sandbox.Words(self, relayFlag), "GIT_SSH_VARIANT=ssh"}
	}
	mounts, err := s.bounds().mounts(a, l.ready.Overlays)
	if err != nil {
		return nil, err
	}
	if l.ready.Temp != "" {
		mounts = append(mounts, mount{Path: l.ready.Temp, Kind: writable})
	}
	cmd.Env = slices.Concat(s.bounds().toolVariables(cmd, mounts), cmd.Env)
	req := request{Script: cmd.Script, Env: slices.Concat(cmd.Env, relayEnv), Mounts: mounts, Granted: a.WritePaths, Wide: len(a.ReadPaths)+len(a.WritePaths) > 0}
	return s.startOnline(ctx, l, req, cmd)
}
