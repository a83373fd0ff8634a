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
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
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

// Admit gives the settings, for a prompt or a new session, of a request for a
// session that may exist. What the request leaves out stays as the session has
// it; k, unless it is nil, replaces its kit. The stricter policy always wins.
func (c *Service) Admit(ctx context.Context, id, served string, asked session.Settings, k *kit.Kit) (s session.Settings, err error) {
	if err := cmp.Or(store.CheckID(id), config.Check(asked, "setting"), checkAsked(asked)); err != nil {
		return s, err
	} else if id == "." || id == ".." {
		return s, fmt.Errorf("%w session ID %q: no URL can name it", session.ErrInvalid, id)
	}
	current, err := c.State(ctx, id)
	sofar := current.Settings
	if errors.Is(err, session.ErrNotFound) {
		err = nil
	} else if err != nil {
		return s, err
	}
	if served == service.ServedRunner { // each of its requests says everything afresh
		sofar = session.Settings{Dir: sofar.Dir}
	}
	if k == nil {
		kept, err := kit.Parse(sofar.Kit)
		if k = &kept; err != nil {
			return s, err
		}
	}
	switch {
	case asked.Dir != "":
		asked.Dir, err = c.Reach(asked.Dir)
	case sofar.Dir != "" && !c.Serves(sofar.Dir):
		err = fmt.Errorf("%w: session %s works outside the server's roots", service.ErrForbidden, id)
	}
	if err != nil {
		return s, err
	}
	dir := cmp.Or(asked.Dir, sofar.Dir, c.Home.Paths.Home)
	if dir == sofar.Dir {
		dir = c.owner.Placement.StandIn(dir)
	}
	cfg, _, err := c.Home.Config(dir)
	if err != nil {
		return s, err
	}
	if s, k.Endpoint.Foreign, err = cfg.Admit(c.Host.Settings, sofar, asked, foreign(sofar), c.Home.CanConfine); err != nil {
		return s, err
	}
	if s.Served, s.Dir = served, cmp.Or(asked.Dir, sofar.Dir); s.Dir == "" {
		s.Dir = c.Home.Folders.New()
	}
	k.Endpoint.Bind(s.Model)
	s.Kit, err = json.Marshal(k)
	return s, err
}

func foreign(s session.Settings) bool {
	k, _ := kit.Parse(s.Kit)
	return k.Endpoint.Foreign
}

func checkAsked(s session.Settings) error {
	switch {
	case len(s.Allow) > 0 || s.NoCheckpoints:
		return fmt.Errorf("%w: a request can only tighten the server's policy", service.ErrForbidden)
	case len(s.LlamaArgs) > 0 || slices.ContainsFunc(append([]string{s.Model}, s.Fallback...), config.LoadsFile):
		return fmt.Errorf("%w: only the server chooses a model file to load", service.ErrForbidden)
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
