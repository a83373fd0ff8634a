package local

import (
	"context"
	"errors"
)

// Watching returns nil if the watcher hears of the writes of every command, and otherwise the
// reason why commands run unwatched. It starts the helper if no command has yet. The answer
// then stays the same, unless it was that the helper could not be started.
func (s *Sandbox) Watching(ctx context.Context) error {
	if s.watcher == nil {
		return errNoWatcher
	}
	s.mu.Lock()
	decided := s.link != nil || s.unwatched != nil
	s.mu.Unlock()
	if !decided {
		if _, err := s.liveLink(ctx); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unwatched
}

// watchMode says whether a helper is to have its commands watched.
type watchMode int

const (
	watchNever watchMode = iota
	watchIfPossible

	// watchAlways is for the successor of a helper that watched, and for one that confines without namespaces. It fails to start if it cannot.
	watchAlways
)

var errNoWatcher = errors.New("watching is turned off")

// watchMode gives the mode for the next helper. The caller holds the sandbox's lock.
func (s *Sandbox) watchMode() watchMode {
	switch {
	case s.unwatched != nil:
		return watchNever
	case s.link == nil:
		return watchIfPossible
	}
	return watchAlways
}
