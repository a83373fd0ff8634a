package acpagent

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// thread is a session as the editor has it open.
type thread struct {
	picker
	agent   *agent
	id      acp.SessionId
	cwd     string // cwd is spelt as the editor spells it.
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

	subagents sync.Map // subagents holds the sessions of the subagents that have asked for approval.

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
		before.stop(state.ErrCancelled)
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
	if _, pending, _ := t.sessions.Standing(r.ctx, string(t.id)); len(pending) > 0 {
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
			t.last.stop(state.ErrCancelled)
		}
	}
	return nil
}

// NewSession stores nothing, since editors make a session whenever their panel opens.
func (a *agent) NewSession(_ context.Context, p acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	t, err := a.open(acp.SessionId(service.NewID()), p.Cwd, p.McpServers, session.Settings{})
	if err != nil {
		return acp.NewSessionResponse{}, a.refuse(err)
	}
	return acp.NewSessionResponse{SessionId: t.id, Modes: t.modes(), ConfigOptions: t.options()}, nil
}

func (a *agent) LoadSession(ctx context.Context, p acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	t, err := a.load(ctx, p)
	if err != nil {
		return acp.LoadSessionResponse{}, a.refuse(err)
	}
	return acp.LoadSessionResponse{Modes: t.modes(), ConfigOptions: t.options()}, nil
}

func (a *agent) load(ctx context.Context, p acp.LoadSessionRequest) (*thread, error) {
	id := string(p.SessionId)
	a.close(p.SessionId)
	state, pending, err := a.sessions.Standing(ctx, id)
	if err != nil {
		return nil, err
	}
	switch dir, _ := filepath.EvalSymlinks(cmp.Or(p.Cwd, a.Defaults.Dir)); {
	case state.Settings.Served != "" || state.Settings.Parent != "":
		return nil, fmt.Errorf("%w session: %s belongs to a server, or is a subagent", session.ErrInvalid, id)
	case dir != state.Settings.Dir:
		return nil, fmt.Errorf("%w cwd: session %s works in %s", session.ErrInvalid, id, state.Settings.Dir)
	}
	t, err := a.open(p.SessionId, p.Cwd, p.McpServers, state.Settings)
	if err != nil {
		return nil, err
	}
	if err := t.feed.replay(a.sessions.Log(ctx, id)); err != nil {
		return nil, err
	}
	// Opening a session carries on only a turn that had stopped for a person.
	if state.Turn.Parked || len(pending) > 0 {
		t.resumeAfter(ctx)
	} else if state.Turn.Open {
		t.feed.note("This turn is running elsewhere, or was cut short. If it was, the next prompt ends it.")
	}
	return t, nil
}

func (a *agent) open(id acp.SessionId, cwd string, servers []acp.McpServer, sofar session.Settings) (*thread, error) {
	cwd = cmp.Or(cwd, a.Defaults.Dir)
	if !filepath.IsAbs(cwd) {
		return nil, fmt.Errorf("%w cwd %.200q: it must be an absolute path", session.ErrInvalid, cwd)
	}
	t := &thread{agent: a, id: id, cwd: cwd, picker: picker{sessions: a.sessions, flags: a.Defaults, sofar: sofar}}
	t.flags.Dir = cwd
	if err := t.begin(); err != nil {
		return nil, fmt.Errorf("%w\nVariables and flags go in the editor's settings for this agent, under env and args; config.toml is read too", err)
	}
	now := t.current()
	t.servers = newServers(servers, now.Servers)
	t.warnings = append(now.Warnings, t.servers.problems...)
	t.feed = newFeed(t)

	a.mu.Lock()
	defer a.mu.Unlock()
	a.threads[id] = t
	return t, nil
}

func (a *agent) CloseSession(_ context.Context, p acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	_, err := a.thread(p.SessionId)
	a.close(p.SessionId)
	return acp.CloseSessionResponse{}, err
}

func (a *agent) close(id acp.SessionId) {
	if t, err := a.thread(id); err == nil {
		t.leave()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.threads, id)
}
