package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// The values of [session.Settings.Served].
const (
	ServedAPI    = "api"
	ServedRunner = "runner"
	ServedOnce   = "once" // a run that is deleted when it ends
)

// ErrForbidden refuses what a request may not have, whoever sends it.
var ErrForbidden = errors.New("forbidden")

// Host is a server's own settings, which bound those of its requests.
type Host struct {
	Settings session.Settings // from its flags; Dir is not used
	Roots    []string         // real paths
}

func (c *Client) ownWorkspaces() string {
	home, _ := filepath.EvalSymlinks(c.paths.Home) // the store has made it
	return filepath.Join(home, "workspaces")
}

// Reach gives the real path of a folder, which need not exist yet, if it is under one of a server's roots.
func (c *Client) Reach(h Host, dir string) (string, error) {
	if !filepath.IsAbs(dir) && len(h.Roots) > 0 {
		dir = filepath.Join(h.Roots[0], dir)
	}
	files, err := c.filesAt("/")
	if err == nil {
		dir, err = files.Resolve(dir)
	}
	under := func(root string) bool { return strings.HasPrefix(dir+"/", strings.TrimSuffix(root, "/")+"/") }
	if err != nil || !slices.ContainsFunc(h.Roots, under) || under(filepath.Dir(c.ownWorkspaces())) {
		return "", fmt.Errorf("%w: dir must be under a root that the server was given with --dir", ErrForbidden)
	}
	return dir, nil
}

// Serves reports whether a server may act in a session's workspace.
func (c *Client) Serves(h Host, dir string) bool {
	_, err := c.Reach(h, dir)
	return err == nil || c.own(dir) != ""
}

// NewWorkspace makes an empty folder that goes when the last session in it is deleted.
func (c *Client) NewWorkspace() (string, error) {
	dir := filepath.Join(c.ownWorkspaces(), NewID())
	return dir, os.MkdirAll(dir, 0o700)
}

// Admit gives the settings, for [Prompt] or [Client.Create], of a request for a
// session that may exist. What the request leaves out stays as the session has
// it; k, unless it is nil, replaces its kit. The stricter policy always wins.
func (c *Client) Admit(ctx context.Context, h Host, id, served string, asked session.Settings, k *kit.Kit) (s session.Settings, err error) {
	if err := cmp.Or(checkID(id), Check(asked), checkAsked(asked)); err != nil {
		return s, err
	} else if id == "." || id == ".." {
		return s, fmt.Errorf("%w session ID %q: no URL can name it", session.ErrInvalid, id)
	}
	sofar, err := c.Settings(ctx, id)
	if errors.Is(err, session.ErrNotFound) {
		err = nil
	} else if err != nil {
		return s, err
	}
	if served == ServedRunner { // each of its requests says everything afresh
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
		asked.Dir, err = c.Reach(h, asked.Dir)
	case sofar.Dir != "" && !c.Serves(h, sofar.Dir):
		err = fmt.Errorf("%w: session %s works outside the server's roots", ErrForbidden, id)
	}
	if err != nil {
		return s, err
	}
	dir := cmp.Or(asked.Dir, sofar.Dir, c.paths.Home)
	if dir == sofar.Dir {
		dir = c.standIn(dir)
	}
	cfg, _, err := c.config(dir)
	if err != nil {
		return s, err
	}
	if s, k.Endpoint.Foreign, err = cfg.Admit(h.Settings, sofar, asked, foreign(sofar), c.canConfine); err != nil {
		return s, err
	}
	if s.Served, s.Dir = served, cmp.Or(asked.Dir, sofar.Dir); s.Dir == "" {
		s.Dir = filepath.Join(c.ownWorkspaces(), NewID()) // not by its ID: a fork may outlive it there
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
		return fmt.Errorf("%w: a request can only tighten the server's policy", ErrForbidden)
	case len(s.LlamaArgs) > 0 || slices.ContainsFunc(append([]string{s.Model}, s.Fallback...), config.LoadsFile):
		return fmt.Errorf("%w: only the server chooses a model file to load", ErrForbidden)
	}
	return nil
}

// makeOwn creates a workspace that [Client.Admit] has named, and gives the way to take it back if that was its first use.
func (c *Client) makeOwn(dir string) (undo func(), err error) {
	if _, statErr := os.Stat(dir); statErr == nil || filepath.Dir(dir) != c.ownWorkspaces() {
		return func() {}, nil
	}
	return func() { _ = os.Remove(dir) }, os.MkdirAll(dir, 0o700)
}

// Settings gives a session's latest.
func (c *Client) Settings(ctx context.Context, id string) (session.Settings, error) {
	current, err := c.State(ctx, id)
	return current.Settings, err
}

// State replays a session.
func (c *Client) State(ctx context.Context, id string) (state.State, error) {
	log, err := c.load(ctx, id)
	return log.State(), err
}

// ErrExists refuses to make a session whose ID is taken.
var ErrExists = errors.New("is taken; choose another")

// Create makes a session with no turn yet. Its settings are checked as for a turn, but for secrets that are missing.
func (c *Client) Create(ctx context.Context, id string, flags session.Settings) error {
	return c.create(ctx, id, func() (err error) {
		undo, err := c.makeOwn(flags.Dir)
		defer func() {
			if err != nil {
				undo()
			}
		}()
		if err != nil {
			return err
		}
		cfg, settings, err := c.choose(session.Settings{}, flags)
		if err != nil {
			return err
		}
		if _, err = c.wire(id, cfg, settings, Private{}.padded(settings)); err != nil {
			return err
		}
		r, err := store.Encode(session.Event{Session: id, Seq: 1, Time: now(), Body: session.Configured{Settings: settings}})
		if err != nil {
			return err
		}
		if err = c.store.Append(ctx, store.Batch{Session: id, Records: []store.Record{r}, Sync: true}); err != nil || c.own(settings.Dir) != "" {
			return err
		}
		return c.node.prefer(ctx, id) // the folder may be on this machine only
	})
}
