package acpagent

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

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
	state, pending, err := a.client.Standing(ctx, id)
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
	if err := t.feed.replay(a.client.Log(ctx, id)); err != nil {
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
	t := &thread{agent: a, id: id, cwd: cwd, picker: picker{client: a.client, flags: a.Defaults, sofar: sofar}}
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
