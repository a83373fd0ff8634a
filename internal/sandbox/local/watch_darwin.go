package local

import "errors"

// supervisor is never made on macOS.
type supervisor struct{}

func newSupervisor() (*supervisor, error) {
	return nil, errors.New("macOS does not let belay see a command's writes")
}

func (*supervisor) Close() {}

func (*link) takeListener(listenerKind) error { return errors.ErrUnsupported }

func (*helper) prepareWatch() error { return nil }

// broker is never made on macOS either.
type broker struct{}

func brokersSockets(setup) bool { return false }

func newBroker(*link, setup) *broker { return nil }

func (*broker) OwnListener(int) error { return nil }

func (*broker) Close() {}

func tiedToLoopback() bool { return false }
