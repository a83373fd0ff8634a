package local

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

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
