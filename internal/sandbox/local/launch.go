package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/sandbox/limit"
)

// launchTimeout bounds the wait for a program that never reaches this package's init.
const launchTimeout = 30 * time.Second

// launch starts a helper, in namespaces of its own if the system grants them.
// Only trying tells: some systems create them and then refuse the mounts.
func (s *Sandbox) launch(ctx context.Context, cfg setup) (*link, error) {
	if cfg.Confine {
		return s.launchConfined(ctx, cfg)
	}
	// Go leaks a pipe each time that it is refused a user namespace, so that is not tried blindly.
	if attr := namespaces(false); attr != nil && (os.Geteuid() == 0 || HasNamespaces()) {
		cfg.Isolated = true
		if l, err := s.launchWith(ctx, cfg, attr); err == nil || ctx.Err() != nil {
			return l, err
		}
	}
	cfg.Isolated = false
	l, err := s.launchWith(ctx, cfg, &syscall.SysProcAttr{})
	if err != nil {
		return nil, fmt.Errorf("launch the process helper: %w", err)
	}
	return l, nil
}

// launchConfined never runs commands unconfined. Without namespaces, it requires a supervisor.
func (s *Sandbox) launchConfined(ctx context.Context, cfg setup) (*link, error) {
	attr := &syscall.SysProcAttr{}
	cfg.Isolated = HasNamespaces()
	if cfg.Isolated {
		attr = namespaces(true)
	} else if s.supervisor != nil {
		cfg.Watch = watchAlways
	}
	cfg.Sockets = cfg.Watch != watchNever && brokersSockets(cfg)
	l, err := s.launchWith(ctx, cfg, attr)
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("commands cannot be confined: %w", cmp.Or(Available(), err))
	}
	return l, err
}

func (s *Sandbox) launchWith(ctx context.Context, cfg setup, attr *syscall.SysProcAttr) (*link, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	w, err := newWire(ours)
	if err != nil {
		_ = theirs.Close()
		return nil, err
	}
	helper, err := reexec(theirs, cfg.Env, attr)
	if err != nil {
		_ = w.conn.Close()
		return nil, err
	}
	l := s.newLink(w, helper, cfg)
	if err := l.handshake(ctx, cfg); err != nil {
		_ = w.conn.Close()
		_ = helper.Kill()
		_, _ = helper.Wait()
		return nil, err
	}
	l.run()
	return l, nil
}

// reexec runs this binary as a helper, and gives the socket away to it.
//
// The helper learns of belay's death when the socket closes. Pdeathsig would
// not do: it fires when the spawning thread exits, which a Go thread may at
// any time, and it would leave the helper no chance to kill its descendants.
func reexec(socket *os.File, env []string, attr *syscall.SysProcAttr) (*os.Process, error) {
	defer socket.Close()
	self, err := executable()
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	attr.Setsid = true // This puts the helper out of reach of the terminal's Ctrl-C.
	return os.StartProcess(self, helperArgs(), &os.ProcAttr{
		Dir:   "/",
		Env:   mergeEnv(env, "GOMAXPROCS=2"), // The helper needs few threads, however large the machine.
		Files: []*os.File{null, null, null, helperSocket: socket},
		Sys:   attr,
	})
}

func (l *link) handshake(ctx context.Context, cfg setup) error {
	ctx, cancel := awake.WithTimeoutCause(ctx, launchTimeout, context.DeadlineExceeded)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = l.wire.conn.Close() })
	var ready reply
	err := l.wire.send(cfg)
	if err == nil {
		ready, err = l.receive()
	}
	switch {
	case !stop():
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("it ended before it was ready: %w", err)
	case ready.Err != "":
		return errors.New(ready.Err)
	}
	l.ready = ready.Ready
	return nil
}

// launchLimited starts a helper that holds its commands to limits, in a cgroup if one can be had.
func (s *Sandbox) launchLimited(ctx context.Context, cfg setup) (*link, error) {
	cfg.Limits = s.limits
	cfg.Cgroup = limit.NewCgroup(s.limits)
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
	if l.cfg.Cgroup != "" {
		context.AfterFunc(l.life, l.cfg.Cgroup.Remove)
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
	most, memory, processes, tmp := l.cfg.Limits, polled, polled, polled
	if l.cfg.Cgroup != "" {
		memory, processes = "cgroup", "polled, under a cgroup's cap"
	}
	switch {
	case !l.cfg.Confine:
		most.Tmp = limit.None
	case l.cfg.Isolated:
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
		word("processes", most.Processes, fmt.Sprint(most.Processes), processes),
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
