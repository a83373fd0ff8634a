package llamacpp

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/model"
)

const (
	// keepWarm is how long a server that no session uses keeps its memory.
	keepWarm = 5 * time.Minute

	// A dying server drops its connections a moment before it is known to be dead.
	exitLag = 250 * time.Millisecond
)

// spawned is a server that runs while it is in use, and is started again if it dies.
type spawned struct {
	command command
	slots   string // See [Options.Slots].

	mu      sync.Mutex
	open    func() (sandbox.Sandbox, error)
	process *process // process is nil while the server is stopped.
	users   int
	idle    *time.Timer
}

// openWith takes the latest session's sandbox, since an earlier session's workspace may be gone.
func (s *spawned) openWith(open func() (sandbox.Sandbox, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = open
}

func (s *spawned) use() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users++
	s.stopTimer()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.users--
		if s.users == 0 {
			s.idle = time.AfterFunc(keepWarm, s.close)
		}
	}
}

// close stops the server, unless it has a user again.
func (s *spawned) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopTimer()
	if s.users == 0 {
		s.stop()
	}
}

func (s *spawned) stopTimer() {
	if s.idle != nil {
		s.idle.Stop()
	}
}

func (s *spawned) stop() {
	if s.process != nil {
		s.process.stop(s.slots)
		s.process = nil
	}
}

func (s *spawned) ready(ctx context.Context, show func(model.Progress)) (site, error) {
	p, err := s.running(ctx)
	if ctx.Err() != nil {
		return site{}, ctx.Err()
	} else if err != nil {
		return site{}, &model.Error{Class: model.Invalid, Message: "cannot start llama-server: " + err.Error()}
	}
	if p.loading.Err() == nil {
		show(model.Progress{Stage: s.command.stage})
	}
	select {
	case <-p.loading.Done():
		return site{&p.endpoint, p.props}, p.loadErr
	case <-ctx.Done():
		return site{}, ctx.Err()
	}
}

func (s *spawned) running(ctx context.Context) (_ *process, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil && s.process.dead() {
		s.stop()
	}
	if s.process == nil {
		s.process, err = start(ctx, s.open, s.command)
	}
	return s.process, err
}

// failed replaces the error of a broken connection with what the server printed as it died.
func (s *spawned) failed(at site, err error) error {
	s.mu.Lock()
	p := s.process
	s.mu.Unlock()
	sameProcess := p != nil && at.endpoint == &p.endpoint
	if e, _ := errors.AsType[*model.Error](err); e.Class != model.Unavailable || !sameProcess {
		return err
	}
	select {
	case <-p.life.Done():
		return &model.Error{Class: model.Unavailable, Message: p.exitReport}
	case <-time.After(exitLag):
		return err
	}
}
