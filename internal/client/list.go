package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Summary is a session as listed. Its status is new, running, waiting, parked,
// crashed, or the outcome of its last turn.
type Summary = store.Summary

// Sessions lists up to limit sessions, or all if that is 0, most recently active first.
func (c *Client) Sessions(ctx context.Context, limit int) ([]Summary, error) {
	return c.list(ctx, store.Filter{Limit: limit})
}

// SessionsAfter continues a list after one of its sessions, of which the ID and the place count.
// Given words, it lists only the sessions that have them all.
func (c *Client) SessionsAfter(ctx context.Context, last Summary, limit int, words ...string) ([]Summary, error) {
	return c.list(ctx, store.Filter{After: last, Limit: limit, Words: words})
}

// Session describes one.
func (c *Client) Session(ctx context.Context, id string) (Summary, error) {
	list, err := c.list(ctx, store.Filter{ID: id})
	if err != nil || len(list) == 0 || list[0].ID != id {
		return Summary{}, cmp.Or(err, notFound(id))
	}
	return list[0], nil
}

func (c *Client) list(ctx context.Context, f store.Filter) ([]Summary, error) {
	list, err := c.store.Sessions(ctx, f)
	if err != nil {
		return nil, err
	}
	for i, s := range list {
		if s.Status != store.Running {
			continue
		}
		pending, pendingErr := c.store.Pending(ctx, store.PendingFilter{Session: s.ID, Limit: 1})
		switch owned, err := c.store.Owned(ctx, s.ID); {
		case err != nil || pendingErr != nil:
			return nil, cmp.Or(err, pendingErr)
		case !owned:
			list[i].Status = "crashed"
		case len(pending) > 0:
			list[i].Status = "waiting"
		}
	}
	return list, nil
}

// Latest returns the ID of the session that was last active in a workspace.
func (c *Client) Latest(ctx context.Context, dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", fmt.Errorf("%w workspace: %w", session.ErrInvalid, err)
	}
	list, err := c.store.Sessions(ctx, store.Filter{Dir: dir, Limit: 1})
	if err != nil {
		return "", err
	}
	if len(list) > 0 {
		return list[0].ID, nil
	}
	if id, err := c.latestRenamed(ctx, dir); id != "" || err != nil {
		return id, err
	}
	return "", fmt.Errorf("a session to continue in %s: %w", dir, session.ErrNotFound)
}

// Approvals lists the approval.requested events that can still be answered, in
// every session, oldest first.
func (c *Client) Approvals(ctx context.Context) ([]session.Event, error) {
	return c.ApprovalsPage(ctx, ApprovalFilter{})
}

// ApprovalFilter chooses a page of approvals.
type ApprovalFilter = store.PendingFilter

// ApprovalsPage is [Client.Approvals] for one page, at a cost that does not grow with the rest.
func (c *Client) ApprovalsPage(ctx context.Context, f ApprovalFilter) (list []session.Event, _ error) {
	for {
		events, err := c.store.Pending(ctx, f)
		for _, e := range events {
			if request, _ := e.Body.(session.ApprovalRequested); !request.Expired(time.Now()) && (f.Limit == 0 || len(list) < f.Limit) {
				list = append(list, e)
			}
		}
		if err != nil || f.Limit == 0 || len(events) < f.Limit || len(list) == f.Limit {
			return list, err
		}
		f.After = events[len(events)-1]
	}
}

// Standing gives a session's state, and the approvals that it and its subagents wait for.
func (c *Client) Standing(ctx context.Context, id string) (state.State, []session.ApprovalRequested, error) {
	log, err := c.load(ctx, id)
	if err != nil {
		return state.State{}, nil, err
	}
	pending, _, err := log.Standing(ctx)
	return log.State(), pending, err
}

// Grants lists a session's grants, oldest first.
func (c *Client) Grants(ctx context.Context, id string) ([]session.Grant, error) {
	log, err := c.load(ctx, id)
	return log.State().Grants, err
}

// Usage is what a session has used, an open turn included.
type Usage struct {
	Total model.Usage   `json:"total"`
	Turns []model.Usage `json:"turns"` // from the first
}

// Usage adds up a session's tokens and cost.
func (c *Client) Usage(ctx context.Context, id string) (Usage, error) {
	var current state.State
	turns := []model.Usage{}
	for e, err := range c.Log(ctx, id) {
		if err == nil {
			err = current.Apply(e)
		}
		if err != nil {
			return Usage{}, err
		}
		if n := current.Turn.Number; n > 0 {
			turns = append(turns[:n-1], current.Turn.Usage)
		}
	}
	return Usage{current.Usage, turns}, nil
}

// Page gives the next events after a seq, up to about a megabyte of them; none at the log's end.
func (c *Client) Page(ctx context.Context, id string, after int64) ([]session.Event, error) {
	return c.store.Read(ctx, id, after)
}

// Approval gives the event that requested an approval and, if there is one, the event that resolved it.
func (c *Client) Approval(ctx context.Context, id string) ([]session.Event, error) {
	return c.store.Approval(ctx, id)
}

// Log yields a session's events so far.
func (c *Client) Log(ctx context.Context, id string) iter.Seq2[session.Event, error] {
	return func(yield func(session.Event, error) bool) {
		found := false
		for e, err := range store.Events(ctx, c.store, id, 0) {
			if found = true; !yield(e, err) {
				return
			}
		}
		if !found {
			yield(session.Event{}, notFound(id))
		}
	}
}
