package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/belay/belay/internal/platform/awake"
)

// launchTimeout is for a program that never reaches this package's init.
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

// launchConfined never runs commands unconfined. Without namespaces, it does not do without a supervisor.
func (s *Sandbox) launchConfined(ctx context.Context, cfg setup) (*link, error) {
	attr := &syscall.SysProcAttr{}
	if cfg.Isolated = HasNamespaces(); cfg.Isolated {
		attr = namespaces(true)
	} else if s.supervision != nil {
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
	attr.Setsid = true // out of reach of the terminal's Ctrl-C
	return os.StartProcess(self, helperArgs(), &os.ProcAttr{
		Dir:   "/",
		Env:   overlay(env, "GOMAXPROCS=2"), // few threads, however large the machine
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
	l.unwatched, l.temp = ready.Unwatched, ready.Temp
	l.overlays = ready.Overlays
	return nil
}
