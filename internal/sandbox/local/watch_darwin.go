package local

import (
	"errors"

	"github.com/belay/belay/internal/sandbox"
)

// supervision is never made on macOS.
type supervision struct{}

func newSupervision(sandbox.Watcher) (*supervision, error) {
	return nil, errors.New("macOS does not let belay see a command's writes")
}

func (*supervision) close() {}

func (*link) takeListener(listenerKind) error { return errors.ErrUnsupported }

func (*helper) prepareWatch() error { return nil }
