package local

import (
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/supervise"
)

// supervision is belay's side of watching. It outlasts each helper, so that closing the
// sandbox also waits for the writes that a dead helper's commands began.
type supervision struct {
	watcher    sandbox.Watcher
	supervisor *supervise.Supervisor
}

// newSupervision gives the reason if there is to be none.
func newSupervision(watcher sandbox.Watcher) (*supervision, error) {
	if watcher == nil {
		return nil, errNoWatcher
	}
	return &supervision{watcher: watcher, supervisor: supervise.New()}, nil
}

func (s *supervision) close() {
	if s != nil {
		s.supervisor.Close()
	}
}

// takeListener serves the listener that came with a reply.
func (l *link) takeListener(kind listenerKind) error {
	fd, err := l.wire.takeFD()
	if err != nil {
		return err
	}
	handler := supervise.AnswerProbe
	if kind == commandListener {
		handler = supervise.Writes(l.supervision.watcher, l.callOf)
	}
	l.supervision.supervisor.Serve(fd, handler)
	return nil
}
