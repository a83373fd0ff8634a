// Package admit wraps the local service for a server. It decides which sessions and folders a request may
// reach, and which settings the request gets. It knows nothing of HTTP, and runs no turn itself.
package admit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/schedule"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/settings/resolve"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Service is all that a server's requests may do. They reach a session only through a [Session] or a [Run], which it alone makes.
type Service struct {
	Server Server
	local  *local.Service
	owner  *owner.Owner
}

// New wraps a service that was opened with a [local.Host].
func New(inner *local.Service) *Service {
	return &Service{Server{inner.Worker}, inner, inner.Worker.Owner}
}

// reach gives the real path of a folder, which need not exist yet, if it is under one of the server's roots.
func (c *Service) reach(dir string) (string, error) {
	if dir = c.local.Home.Folders.Reach(dir); dir == "" {
		return "", fmt.Errorf("%w: dir must be under a root that the server was given with --dir", service.ErrForbidden)
	}
	return dir, nil
}

// serves reports whether the server may act in a workspace.
func (c *Service) serves(dir string) bool { return c.local.Home.Folders.Serves(dir) }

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
		asked.Dir, err = c.reach(asked.Dir)
	case dir == "":
		asked.Dir = c.local.Home.Folders.New()
	case c.serves(dir):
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

// preview gives the settings that a turn would get from what has been admitted, even if they name no model. It makes no folder.
func (c *Service) preview(current state.State, admitted settings.Layer) (session.Settings, error) {
	if admitted.Dir == current.Settings.Dir {
		admitted.Dir = c.owner.Placement.StandIn(admitted.Dir)
	} else if c.local.Home.Folders.Own(admitted.Dir) != "" { // The new workspace has not been made yet.
		admitted.Dir = c.local.Home.Paths.Home
	}
	_, next, err := c.local.Home.Choose(current, admitted)
	if errors.Is(err, resolve.ErrNoModel) {
		err = nil
	}
	return next.Settings, err
}

func (c *Service) stateOrNew(ctx context.Context, id string) (state.State, error) {
	current, err := c.local.State(ctx, id)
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

// Create makes a session with no turn yet.
func (c *Service) Create(ctx context.Context, body wire.Create) (wire.Session, error) {
	id := cmp.Or(body.ID, service.NewID())
	asked, secrets, err := c.admit(ctx, id, body.Settings, body.Secrets)
	if err == nil {
		err = c.owner.Create(ctx, id, asked)
	}
	if err == nil {
		err = c.keep(ctx, id, secrets)
	}
	if err != nil {
		return wire.Session{}, err
	}
	return Session{c, id}.Describe(ctx)
}

// Import gives the session the settings that a request gets, and a workspace of its own if it names none.
func (c *Service) Import(ctx context.Context, r io.ReaderAt, size int64, id string, asked settings.Layer) (result service.Imported, _ error) {
	// It is admitted under a new ID, since the bundle's is not known yet and nothing of an existing session counts.
	asked, err := c.Admit(ctx, service.NewID(), service.ServedAPI, asked, nil)
	if err != nil {
		return result, err
	}
	err = c.local.Home.Folders.Make(asked.Dir, func() error {
		result, err = c.local.Import(ctx, r, size, id, asked)
		return err
	})
	return result, err
}

// admit gives what a request asks for once that is admitted, and the secrets that came with it.
func (c *Service) admit(ctx context.Context, id string, asked wire.Settings, secrets map[string]string) (settings.Layer, map[string]string, error) {
	secrets, err := c.conceal(ctx, id, asked.Kit, secrets)
	if err != nil {
		return settings.Layer{}, nil, err
	}
	admitted, err := c.Admit(ctx, id, service.ServedAPI, asked.Asked, asked.Kit)
	return admitted, secrets, err
}

// conceal takes the secrets out of a kit, which may name those that are held already, and adds them to the rest.
func (c *Service) conceal(ctx context.Context, id string, k *kit.Kit, secrets map[string]string) (map[string]string, error) {
	if k == nil {
		return secrets, nil
	}
	all, err := c.withKept(ctx, id, secrets)
	k.Conceal(all)
	return all, err
}

// withKept gives a copy of the secrets that are kept for a session, with some more added.
func (c *Service) withKept(ctx context.Context, id string, secrets map[string]string) (map[string]string, error) {
	kept, err := c.owner.Registry.Vault.Secrets(ctx, id)
	all := map[string]string{}
	maps.Copy(all, kept)
	maps.Copy(all, secrets)
	return all, err
}

// keep adds secrets to those that are kept for a session.
func (c *Service) keep(ctx context.Context, id string, secrets map[string]string) error {
	if len(secrets) == 0 {
		return nil
	}
	all, err := c.withKept(ctx, id, secrets)
	if err != nil {
		return err
	}
	return c.owner.Registry.Vault.Keep(ctx, id, all)
}

// Server is a server's background work.
type Server struct{ worker schedule.Worker }

// Work carries sessions on until ctx ends. It gives their events to announce, as [schedule.Worker] describes.
func (s Server) Work(ctx context.Context, announce func(ctx context.Context, e session.Event, again time.Time) error) error {
	s.worker.Announce = announce
	return s.worker.Run(ctx)
}

// Running counts the sessions whose turns this process is running.
func (s Server) Running() int { return s.worker.Owner.Roster.Running() }

// Ready fails with [service.ErrUnavailable] while requests would.
func (s Server) Ready() error { return s.worker.Owner.Link.Ready() }

// Drain parks every turn for the next process, once its running calls have finished or ctx has ended.
func (s Server) Drain(ctx context.Context) {
	o := s.worker.Owner
	defer context.AfterFunc(ctx, o.Link.StopWaiting)()
	defer o.Link.StopWaiting()
	o.Roster.Drain(ctx)
}

// Hurry says whether calls with a context fail at once while the database is away. Otherwise they wait for it.
func Hurry(ctx context.Context, on bool) context.Context { return store.Hurry(ctx, on) }
