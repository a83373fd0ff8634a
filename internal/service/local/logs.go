package local

import (
	"context"
	"iter"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// logs implements [service.Logs].
type logs struct {
	registry *owner.Registry
	roster   *owner.Roster
}

func (l logs) Log(ctx context.Context, id string) iter.Seq2[session.Event, error] {
	return store.Whole(ctx, l.registry.Store, id)
}

// State replays a session.
func (l logs) State(ctx context.Context, id string) (state.State, error) {
	log, err := l.registry.Load(ctx, id)
	return log.State(), err
}

// Standing gives a session's state, and the approvals that it and its subagents wait for.
func (l logs) Standing(ctx context.Context, id string) (state.State, []session.ApprovalRequested, error) {
	log, err := l.registry.Load(ctx, id)
	if err != nil {
		return state.State{}, nil, err
	}
	pending, _, err := log.Standing(ctx)
	return log.State(), pending, err
}

func (l logs) Grants(ctx context.Context, id string) ([]session.Grant, error) {
	log, err := l.registry.Load(ctx, id)
	return log.State().Grants, err
}

func (l logs) Usage(ctx context.Context, id string) (service.Usage, error) {
	var current state.State
	turns := []model.Usage{}
	for e, err := range l.Log(ctx, id) {
		if err == nil {
			err = current.Apply(e)
		}
		if err != nil {
			return service.Usage{}, err
		}
		if n := current.Turn.Number; n > 0 {
			turns = append(turns[:n-1], current.Turn.Usage)
		}
	}
	return service.Usage{Total: current.Usage, Turns: turns}, nil
}
