package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"syscall"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
)

// direction is where a forwarded port's connections go.
type direction int

const (
	toHost direction = iota
	toSandbox
)

// forward is one forwarded port. A sandbox's commands share its network
// namespace, so those that ask for the same port share this.
type forward struct {
	way     direction
	holders int
	stop    func()
}

// forwards are a sandbox's forwarded ports.
type forwards struct {
	opening sync.Mutex // opening is held while the helper is asked for a socket, which mu never is.

	mu     sync.Mutex
	byPort map[int]*forward
}

// openPorts forwards the ports that one command was allowed, until closeAll is called.
func openPorts(l *link, a sandbox.Access) (closeAll func(), err error) {
	var opened []func()
	closeAll = func() {
		for _, release := range opened {
			release()
		}
	}
	if !l.cfg.Isolated { // The loopback is the host's, so there is nothing to forward.
		return closeAll, nil
	}
	for way, ports := range [...][]int{toHost: a.HostPorts, toSandbox: a.PublishPorts} {
		for _, port := range ports {
			release, err := holdPort(l, port, direction(way))
			if err != nil {
				closeAll()
				return nil, err
			}
			opened = append(opened, release)
		}
	}
	return closeAll, nil
}

// holdPort keeps a port forwarded until release, which must be called once.
func holdPort(l *link, port int, way direction) (release func(), err error) {
	if port < 1 || port > 65535 {
		return nil, fmt.Errorf("%d is not a port", port)
	}
	t := &l.forwards
	t.opening.Lock()
	defer t.opening.Unlock()

	t.mu.Lock()
	f := t.byPort[port]
	if f != nil && f.way == way {
		f.holders++
	}
	t.mu.Unlock()

	switch {
	case f == nil:
		f = &forward{way: way, holders: 1}
		if f.stop, err = startForward(l, port, way); err != nil {
			return nil, err
		}
		t.mu.Lock()
		t.byPort[port] = f
		t.mu.Unlock()
	case f.way != way:
		// Each end would hand a connection to the other, for ever.
		return nil, fmt.Errorf("port %d cannot be a host port and a published port at once", port)
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		f.holders--
		if f.holders == 0 {
			delete(t.byPort, port)
			f.stop()
		}
	}, nil
}

func startForward(l *link, port int, way direction) (stop func(), err error) {
	if way == toHost {
		listener, err := l.listenInside(port)
		if errors.Is(err, syscall.EADDRINUSE) {
			return nil, fmt.Errorf("host port %d: a process in the sandbox is using that port", port)
		}
		if err != nil {
			return nil, fmt.Errorf("host port %d: %w", port, err)
		}
		return egress.Forward(listener, func(ctx context.Context) (net.Conn, error) { return dialHost(ctx, port) }), nil
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("publish port %d: it is in use on this machine; choose another", port)
	}
	if err != nil {
		return nil, fmt.Errorf("publish port %d: %w", port, err)
	}
	return egress.Forward(listener, func(context.Context) (net.Conn, error) { return l.dialInside(port) }), nil
}

// dialHost tries both loopback addresses, since a server on "localhost" may have either.
func dialHost(ctx context.Context, port int) (net.Conn, error) {
	var dialer net.Dialer
	if conn, err := dialer.DialContext(ctx, "tcp4", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
		return conn, nil
	}
	return dialer.DialContext(ctx, "tcp6", "[::1]:"+strconv.Itoa(port))
}
