// Package egress carries connections across a sandbox's edge: to one port, or
// through an HTTP proxy to the other machines that a command may reach. The proxy
// adds the user's logins to requests, so that no command holds them.
package egress

import (
	"context"
	"io"
	"net"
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
