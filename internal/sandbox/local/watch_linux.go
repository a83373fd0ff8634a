package local

import (
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/supervise"
)

// supervision is belay's side of watching. It outlasts each helper, so that closing the
// sandbox also waits for the writes that a dead helper's commands began.
type supervision struct {
	watcher    sandbox.Watcher
	rules      sandbox.Rules // It is nil if the person has none on paths.
	supervisor *supervise.Supervisor
}

// newSupervision takes a nil watcher if writes are only to be guarded.
func newSupervision(watcher sandbox.Watcher) (*supervision, error) {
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
	if kind == probeListener {
		l.supervision.supervisor.Serve(fd, supervise.AnswerProbe, nil)
		return nil
	}
	truncates := l.confined && !l.isolated && l.cfg.landlock() < landlockTruncate
	l.supervision.supervisor.Serve(fd, supervise.Writes(guard{link: l, watcher: l.supervision.watcher}, truncates), l.broker)
	return nil
}
