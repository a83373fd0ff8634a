package acpagent

import (
	"context"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/session"
)

// thread is a session as the editor has it open.
type thread struct {
	picker
	agent   *agent
	id      acp.SessionId
	cwd     string // It is spelt as the editor spells it.
	servers servers
	feed    *feed

	warnings []string // The first run shows them.

	runMu sync.Mutex
	last  *run
	left  bool
}

// run is one prompt, or the resumption of a turn. A thread's runs go one after another.
type run struct {
	*thread
	ctx    context.Context
	stop   context.CancelCauseFunc
	rested chan struct{}

	subagents sync.Map // It holds the sessions of the subagents that have asked for approval.

	// present ends when the editor lets go of the session.
	present context.Context
	depart  context.CancelFunc
}

func (t *thread) send(u acp.SessionUpdate) {
	// An editor that has gone closes our input too, and the log has it all.
	_ = t.agent.conn.SessionUpdate(context.Background(), acp.SessionNotification{SessionId: t.id, Update: u})
}

// next cancels the previous run, and waits for that run to rest. The caller must call end.
func (t *thread) next() *run {
	r := &run{thread: t, rested: make(chan struct{})}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	r.present, r.depart = context.WithCancel(r.ctx)
	t.runMu.Lock()
	before := t.last
	t.last = r
	if t.left || t.agent.gone() {
		r.stop(nil)
	}
	t.runMu.Unlock()
	if before != nil {
		before.stop(session.ErrCancelled)
		<-before.rested
	}
	return r
}

func (r *run) end() {
	r.stop(nil)
	close(r.rested)
}

// parkTime bounds the wait for a turn to park, which its subagents may hold up.
const parkTime = 2 * time.Second

// leave parks a turn that waits for an answer, so that the approval is kept, and interrupts any other turn.
func (t *thread) leave() {
	t.runMu.Lock()
	r := t.last
	t.left = true
	t.runMu.Unlock()
	if r == nil {
		return
	}
	if _, pending, _ := t.client.Standing(r.ctx, string(t.id)); len(pending) > 0 {
		r.depart()
		select {
		case <-r.rested:
		case <-time.After(parkTime):
		}
	}
	r.stop(nil)
	<-r.rested
}

func (a *agent) Cancel(_ context.Context, p acp.CancelNotification) error {
	if t, err := a.thread(p.SessionId); err == nil {
		t.runMu.Lock()
		defer t.runMu.Unlock()
		if t.last != nil {
			t.last.stop(session.ErrCancelled)
		}
	}
	return nil
}
