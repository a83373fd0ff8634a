package supervise

import (
	"context"
	"sync"

	"golang.org/x/sys/unix"
)

// Handler returns 0 to let a call go ahead, or the error that the call is to fail with.
// It may be slow, it is called concurrently, and it must not keep the call.
type Handler func(*Call) unix.Errno

// Supervisor answers the calls that filters have trapped. It holds no thread while none come.
type Supervisor struct {
	life   context.Context
	end    context.CancelFunc
	tracer *tracer

	mu        sync.Mutex // It keeps a listener from being added while Close waits.
	listeners sync.WaitGroup
}

// New returns a supervisor, which starts nothing until it is given a listener.
func New() *Supervisor {
	life, end := context.WithCancel(context.Background())
	return &Supervisor{life: life, end: end, tracer: newTracer(life)}
}

// Serve takes over a listener from [Install], and answers it in the background until its
// filter has no users or the supervisor is closed. The handler gets the calls on files, and the
// broker those on sockets and processes. The broker is nil if the filter traps none of those.
func (s *Supervisor) Serve(fd int, handle Handler, broker *Broker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		_ = unix.Close(fd)
		return
	}
	if broker != nil && !broker.Landlocked {
		s.tracer.trapsSockets.Store(true)
	}
	l := &listener{fd: fd, life: s.life}
	l.handle = func(c *Call) unix.Errno {
		switch {
		case c.sys >= sysSocket:
			return broker.handle(c)
		case c.sys == sysSigaction:
			return s.tracer.beforeSigaction(c)
		case c.sys == sysPtrace:
			return s.tracer.beforePtrace(c)
		}
		return handle(c)
	}
	s.listeners.Go(l.serve)
}

// Close returns once no handler is running and every listener is closed. It may be called again.
func (s *Supervisor) Close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.listeners.Wait()
	s.tracer.running.Wait()
}
