package supervise

import (
	"context"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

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

	mu        sync.Mutex // mu keeps a listener from being added while Close waits.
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

const (
	// linger is how long a receiver keeps its thread after a call, in case another follows.
	linger = 10 * time.Millisecond

	// patience is how long a handler can keep other calls from being received, give or take as much again.
	patience = 4 * time.Millisecond

	// stint is how long a receiver runs before it yields. Go's monitor takes one that has not for 10 ms
	// to be hogging its processor, and from then on wakes every 20 µs to take that away in each system call.
	stint = 5 * time.Millisecond
)

// listener serves one filter. One goroutine at a time is its receiver, which handles each call
// itself, since passing a call to another thread costs more than most calls do. When a handler
// is slow, a watchdog starts a new receiver, and the old one ends once it has answered.
type listener struct {
	fd     int
	life   context.Context
	handle Handler

	// phase goes up by one when the receiver takes a call, and again when it is free or replaced.
	// So it is odd while nobody is receiving.
	phase atomic.Uint64

	watched atomic.Bool    // watched says that the watchdog is running.
	workers sync.WaitGroup // workers counts the receivers, past and present, and the watchdog.
}

func (l *listener) serve() {
	wakeOnSameCPU(l.fd)
	l.receive()
	l.workers.Wait()
	_ = unix.Close(l.fd)
}

func (l *listener) receive() {
	call := new(Call)
	yielded := time.Now()
	for l.await() {
		switch receive(l.fd, call) {
		case 0:
		case unix.ENOENT:
			continue
		default:
			return // Closing the listener fails the calls, which would otherwise wait for ever.
		}
		busy := l.phase.Add(1)
		if !l.watched.Swap(true) {
			l.workers.Go(l.watchdog)
		}
		answer(call, l.handle(call))
		if replaced := !l.phase.CompareAndSwap(busy, busy+1); replaced {
			return
		}
		if time.Since(yielded) > stint {
			runtime.Gosched()
			yielded = time.Now()
		}
	}
}

// watchdog runs for as long as calls keep coming. It samples the phase, because setting a
// timer for each call would wake another thread each time.
func (l *listener) watchdog() {
	for {
		before := l.phase.Load()
		time.Sleep(patience)
		if l.phase.Load() != before {
			continue
		}
		if stuck := before%2 == 1; stuck {
			if l.phase.CompareAndSwap(before, before+1) {
				l.workers.Go(l.receive)
			}
			continue
		}
		l.watched.Store(false)
		// A call that was taken just now may have found this watchdog still running.
		if l.phase.Load() == before || l.watched.Swap(true) {
			return
		}
	}
}

// await reports true when a call can be received, and false when there will be no more.
// Receiving without it could block for good, as nothing interrupts that.
func (l *listener) await() bool {
	for l.life.Err() == nil {
		switch events := l.poll(linger); {
		case events&unix.POLLIN != 0:
			return true
		case events&(unix.POLLHUP|unix.POLLNVAL) != 0:
			return false
		case events == 0:
			l.park()
		}
	}
	return false
}

// poll gives POLLERR if a signal interrupts it, as the listener itself may.
func (l *listener) poll(timeout time.Duration) int16 {
	fds := [1]unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
	if _, err := unix.Poll(fds[:], int(timeout.Milliseconds())); err != nil {
		return unix.POLLERR
	}
	return fds[0].Revents
}

// park waits in Go's poller, which takes no thread. The listener is there only for this long,
// or each call would wake the poller's thread as well. If park fails, await goes on polling.
func (l *listener) park() {
	fd, err := unix.FcntlInt(uintptr(l.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "seccomp listener")
	defer file.Close()
	stop := context.AfterFunc(l.life, func() { _ = file.SetReadDeadline(time.Unix(1, 0)) })
	defer stop()
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool { return l.poll(0) != 0 })
	}
}
