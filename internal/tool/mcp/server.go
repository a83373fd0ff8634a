package mcp

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool/mcpauth"
)

const (
	firstListWait = 5 * time.Second // how long a step waits for a server whose tools are not known
	newListWait   = time.Second     // and for one that has said that they changed
	maxBackOff    = time.Minute
)

const slow = "is slow to start, so its tools are left out until it has"

// server is what outlasts a connection: the tools, and the record of failures.
type server struct {
	def           config.Server
	opts          Options
	life          context.Context
	running       sync.WaitGroup
	meter         meter
	account       *mcpauth.Account // nil if it may not sign in
	misconfigured []string         // what its config asks for, and does not get

	mu   sync.Mutex
	conn *connection // the latest; nil before the first
	offering
	problem  string // what is wrong with the server itself
	recalled bool   // the saved list has been read
	wasSlow  bool   // it gave an earlier process no tools in time
	failures int    // since a call last worked
	retryAt  time.Time

	denied      *refusal  // of its credentials, until it next takes them
	deniedLogin time.Time // the sign-in that it refused

	awaited   chan struct{} // not nil while a list is worth a step's wait; closed when it comes
	waitUntil time.Time
}

func newServer(life context.Context, def config.Server, opts Options) *server {
	s := &server{def: def, opts: opts, life: life}
	s.misconfigured = s.mistakes()
	if !def.Personal {
		s.def.HeadersHelper = ""
	} else if def.URL != "" && !def.OAuth.Off && opts.Logins != "" {
		s.account = opts.Logins.Account(def, opts.Hold)
	}
	return s
}

// connection gives the latest one, after beginning another if that has ended and its back-off is over.
func (s *server) connection() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connectionLocked()
}

func (s *server) connectionLocked() *connection {
	s.noticeLogin()
	if s.conn == nil {
		if !s.recallList() {
			s.awaited, s.waitUntil = make(chan struct{}), time.Now().Add(firstListWait)
		}
	} else if !s.conn.expired && !s.isRetryDue() {
		return s.conn
	}
	s.conn, s.retryAt = newConnection(s), time.Time{}
	if s.life.Err() == nil {
		s.running.Go(s.conn.run)
	}
	return s.conn
}

// recallList takes up the list that an earlier process saved, and reports whether there is one. The caller holds the lock.
func (s *server) recallList() bool {
	if s.recalled {
		return true
	}
	list, ok := s.loadList()
	if ok {
		s.offering, s.wasSlow, s.recalled = s.offer(list), len(list.Tools) == 0, true
	}
	return ok
}

func (s *server) isRetryDue() bool {
	return s.conn.life.Err() != nil && !s.retryAt.IsZero() && !time.Now().Before(s.retryAt)
}

// acquire gives the connection for a call, which must release it.
func (s *server) acquire() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn := s.connectionLocked()
	conn.calls++
	return conn
}

// release ends a connection whose session has expired only after its last call, so that each hears the refusal and is tried again.
func (s *server) release(conn *connection, expired bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn.calls--
	conn.expired = conn.expired || expired
	if conn.expired && conn.calls == 0 {
		conn.end(errors.New("has let its session expire"))
	}
}

// expectList makes the next step wait a moment for a list that is on its way.
func (s *server) expectList() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaited == nil {
		s.awaited, s.waitUntil = make(chan struct{}), time.Now().Add(newListWait)
	}
}

func (s *server) awaitList(ctx context.Context) {
	s.mu.Lock()
	awaited, until := s.awaited, s.waitUntil
	s.mu.Unlock()
	if awaited == nil {
		return
	}
	select {
	case <-awaited:
	case <-ctx.Done():
	case <-time.After(time.Until(until)):
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.awaited == awaited && s.problem == "" && s.conn.revision() == "" {
			s.problem = slow + s.conn.printed.quote(s.opts.Mask)
			if s.tools == nil {
				s.saveList(listing{}) // so that no later turn waits for it
			}
		}
	}
}

// listed takes a server's list. It is saved first, so that a later process knows every tool that was offered.
func (s *server) listed(list listing) {
	s.saveList(list)
	offered := s.offer(list)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offering, s.denied = offered, nil
	s.settle("")
}

// troubled keeps the tools: to take them away would change the start of every request.
func (s *server) troubled(problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settle(problem)
}

// failed records the end of a connection. The first retry is at once.
func (s *server) failed(conn *connection, problem string, refused *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if conn.expired { // another takes its place
		return
	}
	s.noteRefusal(refused, conn.loginBefore)
	s.retryAt = time.Now().Add(min(maxBackOff, time.Second<<min(s.failures, 6)-time.Second))
	s.failures++
	s.settle(problem)
}

func (s *server) worked() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = 0
	if s.denied != nil {
		s.denied, s.problem = nil, ""
	}
}

// refusedCall has the person told too, since only they can mend its credentials.
func (s *server) refusedCall(refused *refusal, loginBefore time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteRefusal(refused, loginBefore)
	s.problem = s.opts.Mask("refused a call: " + refused.Error())
}

// settle ends the wait for a list. The caller holds the lock.
func (s *server) settle(problem string) {
	s.problem = s.opts.Mask(problem)
	if s.awaited != nil {
		close(s.awaited)
		s.awaited = nil
	}
}

func (s *server) status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	revision := ""
	if s.conn == nil {
		s.recallList()
	} else {
		revision = s.conn.revision()
	}
	status := Status{
		Name: s.def.Name, Revision: revision, Tools: s.tools, Instructions: s.instructions, NeedTasks: s.needTasks,
		NeedsLogin: s.denied != nil && s.denied.needsLogin, Problems: slices.Concat(s.misconfigured, s.problems),
	}
	if s.problem != "" {
		status.Problems = append(status.Problems, s.problem)
	} else if s.wasSlow && status.Revision == "" {
		status.Problems = append(status.Problems, slow)
	}
	return status
}
