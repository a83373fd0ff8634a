package local

import (
	"context"
	"slices"
	"sync"

	"github.com/belay/belay/internal/sandbox"
)

func (s *Sandbox) startConfined(ctx context.Context, l *link, cmd sandbox.Command) (*process, error) {
	a := cmd.Access
	mounts, err := s.bounds().mounts(a)
	if err != nil {
		return nil, err
	}
	if l.temp != "" {
		mounts = append(mounts, mount{Path: l.temp, Kind: writable})
	}
	req := request{Script: cmd.Script, Env: cmd.Env, Mounts: mounts, Granted: a.WritePaths, Wide: len(a.ReadPaths)+len(a.WritePaths) > 0}
	if !l.isolated { // the loopback is the host's, so there is nothing to forward
		a.HostPorts, a.PublishPorts = nil, nil
	}
	if !a.Network && len(a.HostPorts)+len(a.PublishPorts) == 0 {
		return l.start(ctx, req, cmd)
	}

	env, closeAll, err := openNetwork(l, a, overlay(s.env, cmd.Env...))
	if err != nil {
		return nil, err
	}
	req.Env = slices.Concat(req.Env, env)
	p, err := l.start(ctx, req, cmd)
	if err != nil {
		closeAll()
		return nil, err
	}
	l.networks.Store(p, sync.OnceFunc(closeAll))
	go func() {
		<-p.gone // which the helper's death brings about too
		p.closeNetwork()
	}()
	return p, nil
}

// closeNetwork returns once the ports opened for a command are closed.
func (p *process) closeNetwork() {
	if closeAll, ok := p.link.networks.Load(p); ok {
		closeAll.(func())()
		p.link.networks.Delete(p)
	}
}
