// Package admit wraps the local service for a server. It decides which sessions and folders a request may
// reach, and which settings the request gets. It knows nothing of HTTP, and runs no turn itself.
package admit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/settings/resolve"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Service is the local service as a server's requests may use it.
type Service struct {
	*local.Service
	Host   local.Host
	Server Server
	owner  *owner.Owner
}

// New wraps a service that was opened with a [local.Host].
func New(inner *local.Service) *Service {
	return &Service{inner, *inner.Home.Host, Server{inner.Worker}, inner.Worker.Owner}
}

// Reach gives the real path of a folder, which need not exist yet, if it is under one of the server's roots.
func (c *Service) Reach(dir string) (string, error) {
	if dir = c.Home.Folders.Reach(dir); dir == "" {
		return "", fmt.Errorf("%w: dir must be under a root that the server was given with --dir", service.ErrForbidden)
	}
	return dir, nil
}

// Serves reports whether the server may act in a workspace.
func (c *Service) Serves(dir string) bool { return c.Home.Folders.Serves(dir) }

// Admit checks what a request asks of a session that may exist, and adds the session's workspace.
// A kit, unless it is nil, replaces the session's. The server's policy bounds the result when the turn starts.
func (c *Service) Admit(ctx context.Context, id, served string, asked settings.Layer, k *kit.Kit) (settings.Layer, error) {
	if err := cmp.Or(store.CheckID(id), asked.Check("setting"), checkAsked(asked)); err != nil {
		return asked, err
	}
	if id == "." || id == ".." {
		return asked, fmt.Errorf("%w session ID %q: no URL can name it", session.ErrInvalid, id)
	}
	current, err := c.stateOrNew(ctx, id)
	switch dir := current.Settings.Dir; {
	case err != nil:
	case asked.Dir != "":
		asked.Dir, err = c.Reach(asked.Dir)
	case dir == "":
		asked.Dir = c.Home.Folders.New()
	case c.Serves(dir):
		asked.Dir = dir
	default:
		err = fmt.Errorf("%w: session %s works outside the server's roots", service.ErrForbidden, id)
	}
	asked.Served = served
	if err == nil && k != nil {
		asked.Kit, err = json.Marshal(k)
	}
	return asked, err
}

// Preview gives the settings that a turn would get from what has been admitted, even if they name no model. It makes no folder.
func (c *Service) Preview(ctx context.Context, id string, admitted settings.Layer) (session.Settings, error) {
	current, err := c.stateOrNew(ctx, id)
	if err != nil {
		return session.Settings{}, err
	}
	if admitted.Dir == current.Settings.Dir {
		admitted.Dir = c.owner.Placement.StandIn(admitted.Dir)
	} else if c.Home.Folders.Own(admitted.Dir) != "" { // The new workspace has not been made yet.
		admitted.Dir = c.Home.Paths.Home
	}
	_, next, err := c.Home.Choose(current, admitted)
	if errors.Is(err, resolve.ErrNoModel) {
		err = nil
	}
	return next.Settings, err
}

func (c *Service) stateOrNew(ctx context.Context, id string) (state.State, error) {
	current, err := c.State(ctx, id)
	if errors.Is(err, session.ErrNotFound) {
		err = nil
	}
	return current, err
}

func checkAsked(asked settings.Layer) error {
	if slices.ContainsFunc(append([]string{asked.Model}, asked.Fallback...), config.LoadsFile) {
		return fmt.Errorf("%w: only the server chooses a model file to load", service.ErrForbidden)
	}
	for s := range asked.All() {
		if !s.Request {
			return fmt.Errorf("%w: a request can only tighten the server's policy", service.ErrForbidden)
		}
	}
	return nil
}

// Spending lists what the sessions that a host serves have used since a time, oldest first.
func (c *Service) Spending(ctx context.Context, since time.Time) (list []service.Spending, _ error) {
	rows, err := c.Home.Store.Spending(ctx, since)
	served := map[string]bool{}
	for _, row := range rows {
		if _, known := served[row.Dir]; !known {
			served[row.Dir] = c.Serves(row.Dir)
		}
		switch last := len(list) - 1; {
		case !served[row.Dir]:
		case last >= 0 && list[last].Joins(row):
			list[last].Usage = list[last].Usage.Plus(row.Usage)
		default:
			list = append(list, service.Spending{Time: row.Time, Model: row.Model, Usage: row.Usage})
		}
	}
	return list, err
}
