package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/place"
	"github.com/belay/belay/session"
)

// index implements [service.Index].
type index struct {
	registry *owner.Registry
	roster   *owner.Roster
}

func (x index) Sessions(ctx context.Context, limit int) ([]service.Summary, error) {
	return x.list(ctx, store.Filter{Limit: limit})
}

// SessionsAfter continues a list after one of its sessions, of which the ID and the place count.
// Given words, it lists only the sessions that have them all.
func (x index) SessionsAfter(ctx context.Context, last service.Summary, limit int, words ...string) ([]service.Summary, error) {
	return x.list(ctx, store.Filter{After: last, Limit: limit, Words: words})
}

// Session describes one session.
func (x index) Session(ctx context.Context, id string) (service.Summary, error) {
	list, err := x.list(ctx, store.Filter{ID: id})
	if err != nil || len(list) == 0 || list[0].ID != id {
		return service.Summary{}, cmp.Or(err, store.NotFound(id))
	}
	return list[0], nil
}

func (x index) list(ctx context.Context, f store.Filter) ([]service.Summary, error) {
	list, err := x.registry.Store.Sessions(ctx, f)
	if err != nil {
		return nil, err
	}
	for i, s := range list {
		if s.Status != store.Running {
			continue
		}
		pending, pendingErr := x.registry.Store.Pending(ctx, store.PendingFilter{Session: s.ID, Limit: 1})
		switch owned, err := x.registry.Store.Owned(ctx, s.ID); {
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

func (x index) Latest(ctx context.Context, dir string) (string, error) {
	dir, err := place.Real(dir)
	if err != nil {
		return "", err
	}
	list, err := x.registry.Store.Sessions(ctx, store.Filter{Dir: dir, Limit: 1})
	if err != nil {
		return "", err
	}
	if len(list) > 0 {
		return list[0].ID, nil
	}
	// The folder may have been renamed since one of the recent sessions worked in it.
	list, err = x.registry.Store.Sessions(ctx, store.Filter{Limit: 200})
	for _, s := range list {
		if _, err := os.Stat(s.Dir); err == nil || s.Task {
			continue
		}
		if log, err := x.registry.Load(ctx, s.ID); err == nil && log.State().Folder == workspace.Identity(dir) {
			return s.ID, nil
		}
	}
	return "", cmp.Or(err, fmt.Errorf("a session to continue in %s: %w", dir, session.ErrNotFound))
}

func (x index) Approvals(ctx context.Context) ([]session.Event, error) {
	events, err := x.registry.Store.Pending(ctx, store.PendingFilter{})
	return slices.DeleteFunc(events, IsExpired), err
}

// IsExpired reports whether an approval.requested event is past its deadline.
func IsExpired(e session.Event) bool {
	request, _ := e.Body.(session.ApprovalRequested)
	return state.Expired(request, time.Now())
}

func (x index) Glance(ctx context.Context, id string) (service.Glance, error) {
	s, err := x.Session(ctx, id)
	if err != nil {
		return service.Glance{}, err
	}
	g := service.Glance{Status: s.Status}
	pending, err := x.Approvals(ctx)
	for _, e := range pending {
		root, err := store.Root(ctx, x.registry.Store, e.Session)
		if err != nil && !errors.Is(err, session.ErrNotFound) { // Another session may have been deleted just now.
			return g, err
		}
		if request, ok := e.Body.(session.ApprovalRequested); ok && (root.ID == id || e.Session == id) {
			g.Approvals = append(g.Approvals, request)
		}
	}
	return g, err
}

// ParkWaiting parks those of this process's turns that wait for a person, so that
// [Service.Close] does not cancel their approvals. It gives their sessions.
func (x index) ParkWaiting(ctx context.Context) []string {
	ids := x.roster.Suspend(func(id string) bool {
		g, _ := x.Glance(ctx, id) // A store that cannot be read cannot park a turn either.
		return len(g.Approvals) > 0
	})
	slices.Sort(ids)
	return ids
}
