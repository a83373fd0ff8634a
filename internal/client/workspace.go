package client

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/session"
)

// workspace gives the checkpoints of a session's folder. It reads nothing yet.
func (c *Client) workspace(id string, files sandbox.Files) *checkpoint.Workspace {
	return &checkpoint.Workspace{
		Objects: checkpoint.NewObjects(c.store, id), Files: files, Limits: c.opts.Limits, Cache: c.stampsPath(files.Dir()),
		Private: func() (paths []string) {
			for _, path := range append(sandbox.Credentials(c.commandEnv), c.paths.Home, c.paths.Config) {
				if real, err := filepath.EvalSymlinks(path); err == nil {
					path = real
				}
				paths = append(paths, path)
			}
			return paths
		},
	}
}

func (c *Client) stampsPath(dir string) string {
	return filepath.Join(c.paths.Home, "stamps", store.Hash([]byte(dir))[:32])
}

func (c *Client) workspaceAt(id, dir string) (*checkpoint.Workspace, error) {
	files, err := local.New(local.Options{Dir: dir, Env: c.commandEnv})
	if err != nil {
		return nil, err
	}
	return c.workspace(id, files), nil
}

// history replays a session up to a seq.
func (c *Client) history(ctx context.Context, id string, upTo int64) (*checkpoint.History, error) {
	return checkpoint.Replay(c.Log(ctx, id), upTo)
}

// hold owns a session in order to work on its files, with no turn running.
func (c *Client) hold(ctx context.Context, id string, work func(*undo.Held) error) error {
	owner, err := turn.Own(ctx, c.store, c.redactor, id)
	if err != nil {
		return err
	}
	defer func() { _, _ = owner.Release(ctx) }() // with no turn running, nobody counts on us
	c.reap(ctx, id, owner.Log)
	if err := c.bring(ctx, id, owner, true); err != nil {
		return err
	}
	history, err := c.history(ctx, id, owner.State().Seq)
	if err != nil {
		return err
	} else if history.State.Settings.Parent != "" {
		return subagentError(id, history.State)
	}
	h := undo.Hold(c.store, id, owner, history, func(dir string) (*checkpoint.Workspace, error) { return c.workspaceAt(id, dir) })
	defer h.Close()
	if err = work(h); errors.Is(err, undo.ErrParked) {
		return &ParkedError{Session: id, Approvals: h.State.Pending()}
	}
	return err
}

// Checkpoint takes a checkpoint that an undo can name by its label.
func (c *Client) Checkpoint(ctx context.Context, id, label string) error {
	if _, err := strconv.Atoi(label); err == nil || strings.TrimSpace(label) == "" || len(label) > 200 || strings.ContainsFunc(label, unicode.IsControl) {
		return fmt.Errorf("%w label: it is a line of up to 200 bytes, and not a number", session.ErrInvalid)
	}
	return c.hold(ctx, id, func(h *undo.Held) error {
		_, err := h.Take(ctx, label, nil)
		return err
	})
}
