package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay/belay/internal/platform/retry"
)

// watchdog starts the process that ends all commands if belay dies.
func (s *Sandbox) watchdog(ctx context.Context, patience time.Duration) (route string, _ error) {
	return s.api.spawn(ctx, s.preamble()+processesScript+fmt.Sprintf(`echo $$ >"$own/watchdog"; watch %g`, patience.Seconds()))
}

// beat sends heartbeats to the watchdog. If the watchdog has ended the commands, as after this machine slept, beat starts another.
func (s *Sandbox) beat(watchdog string, patience time.Duration) {
	for missed := 0; retry.Pause(s.life, patience/8); {
		ctx, cancel := context.WithTimeout(s.life, patience/4)
		err := s.api.write(ctx, watchdog, []byte("\n"))
		missed++
		if !isTransient(err) {
			missed = 0
		}
		s.api.liveness.set(missed < 4)
		if err != nil && !isTransient(err) {
			s.api.forget(ctx, watchdog)
			s.api.remove(ctx, s.own+"/all.stop")
			if next, err := s.watchdog(ctx, patience); err == nil {
				watchdog = next
			}
		}
		cancel()
	}
	s.tidy(func(ctx context.Context) { s.api.forget(ctx, watchdog) })
}

var errSilent = errors.New("it has stopped answering")

// liveness ends the calls to a daemon that misses its heartbeats. A call cannot tell such a daemon from a slow script, and would wait for minutes.
type liveness struct {
	mu  sync.Mutex
	up  context.Context
	cut context.CancelFunc
}

func newLiveness() *liveness {
	l := &liveness{}
	l.up, l.cut = context.WithCancel(context.Background())
	return l
}

func (l *liveness) set(up bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !up {
		l.cut()
	} else if l.up.Err() != nil {
		l.up, l.cut = context.WithCancel(context.Background())
	}
}

// bind gives a context that also ends when the daemon stops answering.
func (l *liveness) bind(ctx context.Context) (_ context.Context, release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.up, func() { cancel(errSilent) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
