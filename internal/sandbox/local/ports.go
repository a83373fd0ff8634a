package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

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

// A socket stays in the network namespace that it was made in. So the helper
// only makes them, and belay does the binding and the waiting.

// connectTimeout bounds the wait for a server in the sandbox that has stopped accepting.
const connectTimeout = 10 * time.Second

// loan is the helper's answer to opSocket or opStage.
type loan struct {
	fd  int
	err error
}

// listenInside listens on the sandbox's 127.0.0.1. Port 0 means any.
func (l *link) listenInside(port int) (net.Listener, error) {
	f, err := l.socketInside(unix.AF_INET, func(fd int) error {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
			return err
		}
		if err := unix.Bind(fd, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}); err != nil {
			return err
		}
		return errors.Join(l.broker.OwnListener(fd), unix.Listen(fd, unix.SOMAXCONN))
	})
	if err != nil {
		return nil, fmt.Errorf("listen on port %d in the sandbox: %w", port, err)
	}
	defer f.Close()
	return net.FileListener(f)
}

// dialInside connects to a port of the sandbox's 127.0.0.1, or else its ::1.
func (l *link) dialInside(port int) (net.Conn, error) {
	conn, err := l.connectInside(unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
	if err == nil {
		return conn, nil
	}
	if conn, err := l.connectInside(unix.AF_INET6, &unix.SockaddrInet6{Port: port, Addr: [16]byte{15: 1}}); err == nil {
		return conn, nil
	}
	return nil, fmt.Errorf("connect to port %d in the sandbox: %w", port, err)
}

func (l *link) connectInside(family int, to unix.Sockaddr) (net.Conn, error) {
	f, err := l.socketInside(family, func(fd int) error {
		if err := unix.Connect(fd, to); !errors.Is(err, unix.EINPROGRESS) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := awaitConnection(f); err != nil {
		return nil, err
	}
	return net.FileConn(f)
}

func awaitConnection(socket *os.File) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	_ = socket.SetWriteDeadline(time.Now().Add(connectTimeout))
	var failure error
	err = raw.Write(func(fd uintptr) bool {
		if errno, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR); errno != 0 {
			failure = unix.Errno(errno)
			return true
		}
		_, err := unix.Getpeername(int(fd))
		return err == nil
	})
	return errors.Join(err, failure)
}

// socketInside gets a socket from the helper and prepares it.
func (l *link) socketInside(family int, prepare func(fd int) error) (*os.File, error) {
	fd, err := l.borrow(request{Op: opSocket, Family: family})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(unix.SetNonblock(fd, true), prepare(fd)); err != nil {
		closeFD(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

// borrow asks the helper for a descriptor, which the caller must close.
func (l *link) borrow(req request) (int, error) {
	answer := make(chan loan, 1)
	req.ID = rand.Text()
	l.mu.Lock()
	l.loans[req.ID] = answer
	l.mu.Unlock()
	if err := l.wire.send(req); err != nil {
		_ = l.wire.conn.Close() // Half a message may have gone out.
	}
	select {
	case got := <-answer:
		return got.fd, got.err
	case <-l.life.Done():
	}
	select {
	case got := <-answer:
		return got.fd, got.err
	default:
		return -1, errNotSent
	}
}

func (l *link) takeLoan(r reply) loan {
	if r.Err != "" {
		return loan{err: errors.New(r.Err)}
	}
	fd, err := l.wire.takeFD()
	return loan{fd, err}
}

// lend runs in the helper, and sends belay the descriptor that it asked to borrow.
func (h *helper) lend(req request) {
	var fd int
	var err error
	if req.Op == opStage {
		fd, err = h.jail.openStage()
	} else {
		fd, err = unix.Socket(req.Family, unix.SOCK_STREAM, 0)
	}
	if err != nil {
		h.tell(reply{ID: req.ID, Err: err.Error()})
		return
	}
	defer closeFD(fd)
	_ = h.wire.send(reply{ID: req.ID}, fd)
}
