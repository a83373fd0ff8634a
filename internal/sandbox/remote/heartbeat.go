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

// beat keeps the watchdog quiet. If it has struck, as after this machine slept, another takes over.
func (s *Sandbox) beat(watchdog string, patience time.Duration) {
	for missed := 0; retry.Pause(s.life, patience/8); {
		ctx, cancel := context.WithTimeout(s.life, patience/4)
		err := s.api.write(ctx, watchdog, []byte("\n"))
		if missed++; !passing(err) {
			missed = 0
		}
		if s.api.line.set(missed < 4); err != nil && !passing(err) {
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

// line ends the calls to a daemon that misses its heartbeats. They cannot tell it from a slow script, and would wait for minutes.
type line struct {
	mu  sync.Mutex
	up  context.Context
	cut context.CancelFunc
}

func newLine() *line {
	l := &line{}
	l.up, l.cut = context.WithCancel(context.Background())
	return l
}

func (l *line) set(up bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !up {
		l.cut()
	} else if l.up.Err() != nil {
		l.up, l.cut = context.WithCancel(context.Background())
	}
}

// bind gives a context that also ends when the line is down.
func (l *line) bind(ctx context.Context) (_ context.Context, release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.up, func() { cancel(errSilent) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
