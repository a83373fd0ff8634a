// Package egress carries connections across a sandbox's edge: to one port, or
// through an HTTP proxy to the other machines that a command may reach. The proxy
// adds the user's logins to requests, so that no command holds them. The package enforces the
// access that it is given, and neither decides on access nor starts a process itself.
package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// Forward joins each connection that l accepts to one from dial. stop closes l
// and ends them all.
func Forward(l net.Listener, dial func(context.Context) (net.Conn, error)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	bounded := bound(ctx, l)
	go func() {
		for {
			near, err := bounded.Accept()
			if err != nil {
				return
			}
			go func() {
				defer near.Close()
				if far, err := dial(ctx); err == nil {
					join(ctx, near, far)
				}
			}()
		}
	}()
	return func() {
		cancel()
		_ = l.Close()
	}
}

// join copies both ways until both have ended, either fails or ctx ends. It
// closes the connections.
func join(ctx context.Context, a, b net.Conn) {
	closeBoth := func() {
		_ = a.Close()
		_ = b.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()

	pass := func(to, from net.Conn) {
		// A side that has finished writing may still be waiting for its answer.
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			closeBoth()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pass(a, b)
	}()
	pass(b, a)
	<-done
}

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}

// maxConns is how many connections a listener serves at once; more wait. They
// cost belay's own descriptors, which a command must not be able to use up.
const maxConns = 512

// acceptPause is the wait after a passing failure, such as too many open files.
const acceptPause = 50 * time.Millisecond

// listener has at most maxConns connections, and fails only once it is closed
// or its context ends.
type listener struct {
	net.Listener
	ctx   context.Context
	slots chan struct{}
}

func bound(ctx context.Context, l net.Listener) net.Listener {
	return &listener{Listener: l, ctx: ctx, slots: make(chan struct{}, maxConns)}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
	for {
		c, err := l.Listener.Accept()
		if err == nil {
			return &conn{Conn: c, release: sync.OnceFunc(func() { <-l.slots })}, nil
		}
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		time.Sleep(acceptPause)
	}
}

// conn is a connection that holds one of its listener's slots, or that has some bytes put back.
type conn struct {
	net.Conn
	release func()

	mu    sync.Mutex
	early []byte
}

func (c *conn) CloseWrite() error { return closeWrite(c.Conn) }

func (c *conn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

func withUnread(c net.Conn, early []byte) net.Conn {
	if len(early) == 0 {
		return c
	}
	return &conn{Conn: c, early: early, release: func() {}}
}

func (c *conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	n := copy(p, c.early)
	c.early = c.early[n:]
	c.mu.Unlock()
	if n > 0 {
		return n, nil
	}
	return c.Conn.Read(p)
}

// single is a listener that gives one connection, and ends when that connection is closed.
type single struct {
	next chan net.Conn
	addr net.Addr
}

func listenOnce(c net.Conn) net.Listener {
	l := &single{next: make(chan net.Conn, 1), addr: c.LocalAddr()}
	l.next <- &conn{Conn: c, release: sync.OnceFunc(func() { close(l.next) })}
	return l
}

func (l *single) Accept() (net.Conn, error) {
	if c, ok := <-l.next; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l *single) Close() error { return nil }

func (l *single) Addr() net.Addr { return l.addr }
