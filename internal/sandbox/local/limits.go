package local

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/sandbox/limit"
)

// launchLimited starts a helper that holds its commands to limits, in a cgroup if one can be had.
func (s *Sandbox) launchLimited(ctx context.Context, cfg setup) (*link, error) {
	cfg.Limits, cfg.Cgroup = s.limits, limit.NewCgroup(s.limits)
	if cfg.Cgroup != "" && cfg.Limits.Memory != limit.None && cfg.Limits.Tmp != limit.None {
		// A cgroup counts a tmpfs as memory, and there must be some left to run the command that empties it.
		cfg.Limits.Tmp = min(cfg.Limits.Tmp, cfg.Limits.Memory/4*3)
	}
	if cfg.Confine {
		s.describeTmp(&cfg)
	}
	l, err := s.launch(ctx, cfg)
	if err != nil {
		cfg.Cgroup.Remove()
		return nil, err
	}
	l.limits, l.cgroup = cfg.Limits, cfg.Cgroup
	if l.cgroup != "" {
		context.AfterFunc(l.life, l.cgroup.Remove)
	}
	return l, nil
}

// Limits says what the limits on commands are, and how each is held. It starts the helper if no command has yet.
func (s *Sandbox) Limits(ctx context.Context) (string, error) {
	l, err := s.liveLink(ctx)
	if err != nil {
		return "", err
	}
	const polled = "polled"
	most, memory, processes, tmp := l.limits, polled, polled, polled
	if l.cgroup != "" {
		memory, processes = "cgroup", "polled, under a cgroup's cap"
	}
	switch {
	case !l.confined:
		most.Tmp = limit.None
	case l.isolated:
		tmp = "the size of its tmpfs"
	}
	word := func(key string, n int64, text, means string) string {
		if n == limit.None {
			return "no limit on " + key
		}
		return fmt.Sprintf("%s %s (%s)", key, text, means)
	}
	return strings.Join([]string{
		word("memory", most.Memory, limit.Size(most.Memory), memory),
		word("processes", most.Processes, limit.Count(most.Processes), processes),
		word("tmp", most.Tmp, limit.Size(most.Tmp), tmp),
	}, "; "), nil
}

// tmpfsOptions gives the options that make a tmpfs hold a limit. Empty files take memory too, so their number is bounded.
func tmpfsOptions(most int64) string {
	const pageSize, spareFiles = 4096, 1 << 16
	if most == 0 || most == limit.None {
		return "size=100%"
	}
	return fmt.Sprintf("size=%d,nr_inodes=%d", most, most/pageSize+spareFiles)
}
