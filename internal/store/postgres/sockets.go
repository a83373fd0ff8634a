package postgres

import (
	"context"
	"net"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// sockets are a node's open connections. A connection whose other end has vanished, as in a failover, reports
// nothing for a quarter of an hour, and not all of River's statements have a deadline.
type sockets struct {
	open sync.Map
}

type socket struct {
	net.Conn
	among *sockets
}

func (s *socket) Close() error {
	s.among.open.Delete(s)
	return s.Conn.Close()
}

func (all *sockets) track(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		s := &socket{conn, all}
		all.open.Store(s, true)
		return s, nil
	}
}

// hangUp closes every connection, which fails whatever waits on one.
func (all *sockets) hangUp() {
	for s := range all.open.Range {
		_ = s.(*socket).Close() // Its user may have closed it first.
	}
}
