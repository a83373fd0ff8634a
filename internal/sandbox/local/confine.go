package local

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/sandbox"
)

func (s *Sandbox) startConfined(ctx context.Context, l *link, cmd sandbox.Command) (*process, error) {
	a := withRelay(cmd.Access)
	mounts, err := s.bounds().mounts(a, l.overlays)
	if err != nil {
		return nil, err
	}
	if l.temp != "" {
		mounts = append(mounts, mount{Path: l.temp, Kind: writable})
	}
	cmd.Env = slices.Concat(s.bounds().toolVariables(cmd, mounts), cmd.Env)
	req := request{Script: cmd.Script, Env: cmd.Env, Mounts: mounts, Granted: a.WritePaths, Wide: len(a.ReadPaths)+len(a.WritePaths) > 0}
	return s.startOnline(ctx, l, req, cmd)
}
