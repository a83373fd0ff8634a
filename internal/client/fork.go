package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Fork says where a new session starts from.
type Fork struct {
	Session string // the new one; if empty, an ID is made up
	Turn    *int   // the last that it shares; by default the last that has ended
	Dir     string // a new or empty folder that gets a copy of the workspace as it was
}

// Fork starts a session that shares another's log up to the end of a turn. It
// returns the new ID, and the paths that the copy of the workspace lacks.
func (c *Client) Fork(ctx context.Context, from string, f Fork) (id string, lacking []string, err error) {
	all, err := c.history(ctx, from, math.MaxInt64)
	if err != nil {
		return "", nil, err
	}
	seq, err := forkPlace(all, f.Turn)
	if err != nil {
		return "", nil, err
	}
	then, err := c.history(ctx, from, seq)
	if err != nil {
		return "", nil, err
	}
	id = cmp.Or(f.Session, NewID())
	var copied []checkpoint.Change
	err = c.create(ctx, id, func() error {
		b := session.Forked{From: from, Turn: then.State.Turn.Number, Dir: then.State.Settings.Dir}
		if f.Dir != "" {
			if b.Dir, copied, lacking, err = c.copyWorkspace(ctx, id, f.Dir, then, all); err != nil {
				return err
			}
			b.Note = "The workspace is now " + b.Dir + ", a copy with no git history, dependencies or build output."
		} else if seq < all.State.Seq {
			b.Note = "Files may have changed since this point. Read a file again before you edit it."
		}
		r, err := store.Encode(session.Event{Session: id, Seq: seq + 1, Time: now(), Body: b})
		if err != nil {
			return err
		}
		return c.store.Append(ctx, store.Batch{Session: id, Records: []store.Record{r}, Sync: true})
	})
	if err != nil {
		discardCopy(f.Dir, copied)
	} else if f.Dir != "" {
		err = c.node.prefer(ctx, id)
	}
	return id, lacking, err
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func forkPlace(h *checkpoint.History, turn *int) (int64, error) {
	ended := len(h.Turns)
	if h.State.Turn.Open {
		ended--
	}
	switch {
	case turn == nil && !h.State.Turn.Open && h.State.Workspace.Undoing == nil:
		return h.State.Seq, nil
	case turn == nil:
		turn = &ended
	case *turn < 0 || *turn > ended:
		return 0, fmt.Errorf("%w turn %d: the last that has ended is %d", session.ErrInvalid, *turn, ended)
	}
	if *turn == 0 {
		return h.Place("0")
	}
	return h.Turns[*turn-1].End, nil
}

// create owns an ID that no session has while one is written, and leaves nothing of it if that fails.
func (c *Client) create(ctx context.Context, id string, write func() error) error {
	if err := checkID(id); err != nil {
		return err
	}
	release, err := turn.Lock(ctx, c.store, id)
	if err != nil {
		return err
	}
	defer release()
	if found, err := c.store.Sessions(ctx, store.Filter{ID: id}); err != nil {
		return err
	} else if len(found) > 0 {
		return fmt.Errorf("%w session ID: %s %w", session.ErrInvalid, id, ErrExists)
	}
	if err = write(); err == nil {
		return nil
	}
	// A full disk fails both, and is said once.
	if left := c.store.Delete(context.WithoutCancel(ctx), id); left != nil && !strings.Contains(err.Error(), left.Error()) {
		return errors.Join(err, left)
	}
	return err
}

// copyWorkspace writes the files as they were at the end of a history, which is the start of a longer one.
func (c *Client) copyWorkspace(ctx context.Context, id, dir string, then, all *checkpoint.History) (real string, copied []checkpoint.Change, lacking []string, err error) {
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil, fmt.Errorf("%w workspace: %s must be a new or empty folder", session.ErrInvalid, dir)
	}
	tree, err := c.treeAt(ctx, id, then, all)
	if err != nil {
		return "", nil, nil, err
	}
	objects := checkpoint.NewObjects(c.store, id)
	changes, err := objects.Diff(ctx, checkpoint.Hash{}, tree)
	changes = slices.DeleteFunc(changes, func(c checkpoint.Change) bool {
		if c.After.Kind.LeftOut() {
			lacking = append(lacking, checkpoint.Show(c.Name()))
		}
		return c.After.Kind.LeftOut()
	})
	if err = cmp.Or(err, objects.Verify(ctx, changes)); err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return "", nil, nil, err
	}
	if _, real, err = c.config(dir); err != nil {
		return "", nil, nil, err
	}
	return real, changes, lacking, objects.Apply(ctx, real, changes)
}

// discardCopy removes what a fork that failed has written, and nothing else, so that the folder can be given again.
func discardCopy(dir string, copied []checkpoint.Change) {
	if root, err := os.OpenRoot(dir); err == nil {
		defer root.Close()
		for _, c := range slices.Backward(copied) {
			_ = root.Remove(c.Path) // it may not have got that far
		}
	}
}

// treeAt gives the last checkpoint. Before there is one, the agent has changed
// nothing, so the first that follows will do, or else the workspace as it is.
func (c *Client) treeAt(ctx context.Context, id string, then, all *checkpoint.History) (checkpoint.Hash, error) {
	switch dir := then.State.Settings.Dir; {
	case len(then.Skipped) > 0 && then.State.Workspace.Unsettled > 0:
		return checkpoint.Hash{}, fmt.Errorf("its files cannot be copied as they were: %s", then.Skipped[len(then.Skipped)-1].Reason)
	case then.State.Workspace.Tree != "":
		return checkpoint.ParseHash(then.State.Workspace.Tree)
	case len(all.Steps) > 0 && dir == all.State.Settings.Dir:
		return all.Steps[0].After, nil
	default:
		w, err := c.workspaceAt(id, c.standIn(dir))
		if err != nil {
			return checkpoint.Hash{}, err
		}
		return w.Scan(ctx, "")
	}
}
