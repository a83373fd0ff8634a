package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/undo"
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
	all, err := c.past(ctx, from)
	if err != nil {
		return "", nil, err
	}
	seq, err := forkPlace(all.History, f.Turn)
	if err != nil {
		return "", nil, err
	}
	then, err := c.history(ctx, from, seq)
	if err != nil {
		return "", nil, err
	}
	id = cmp.Or(f.Session, NewID())
	copied := &workspace.Copy{Objects: all.Objects}
	err = c.create(ctx, id, func() error {
		b := session.Forked{From: from, Turn: then.State.Turn.Number, Dir: all.Dir()}
		if f.Dir != "" {
			if err := c.copyWorkspace(ctx, copied, f.Dir, then, all); err != nil {
				return err
			}
			b.Git = copied.Git
			b.Dir, b.Note = copied.Dir, "The workspace is now "+copied.Dir+", a copy with no dependencies or build output."
		} else if seq < all.State.Seq {
			b.Note = "Files may have changed since this point. Read a file again before you edit it."
		}
		if f.Dir == "" && seq < all.Began {
			b.Dir = then.State.Settings.Dir
		}
		if err := all.Objects.Folder.Share(c.saved().Session(id)); err != nil {
			return err
		}
		r, err := store.Encode(session.Event{Session: id, Seq: seq + 1, Time: now(), Body: b})
		if err != nil {
			return err
		}
		return c.store.Append(ctx, store.Batch{Session: id, Records: []store.Record{r}, Sync: true})
	})
	if err != nil || f.Dir == "" {
		return id, nil, err
	}
	_ = os.Remove(c.fillingMarker(copied.Dir)) // one that stays only lets another fork be made over this one
	return id, copied.Lacking, c.node.prefer(ctx, id)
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
	if left := c.erase(context.WithoutCancel(ctx), id); left != nil && !strings.Contains(err.Error(), left.Error()) {
		return errors.Join(err, left)
	}
	return err
}

// fillingMarker gives the file that tells a folder which belay has begun to fill, and was empty, from somebody's.
func (c *Client) fillingMarker(dir string) string {
	return filepath.Join(c.paths.Home, "stamps", store.Hash([]byte(dir))[:32]+".rebuilding")
}

// copyWorkspace writes the files as they were at the end of a history, which is the start of a longer one.
func (c *Client) copyWorkspace(ctx context.Context, to *workspace.Copy, dir string, then *checkpoint.History, all undo.Past) (err error) {
	if to.Dir, err = c.claimFolder(dir); err != nil {
		return err
	}
	source, later, skipped := all.Dir(), all.Since(then.State.Seq), all.Skipped
	if then.State.Seq < all.Began { // it was in another folder then
		whole, err := c.history(ctx, all.Objects.Session, all.Began-1)
		if err != nil {
			return err
		}
		source, later, skipped = whole.State.Settings.Dir, whole.Since(then.State.Seq), whole.Skipped
	}
	files, missing := c.filesAt(source)
	if tree := cmp.Or(then.State.Workspace.Tree, all.First); tree != "" && (c.node != nil || missing != nil) {
		hash, err := checkpoint.ParseHash(tree)
		if err == nil {
			err = to.FromTree(ctx, hash)
		}
		if err != nil || then.State.Workspace.Tree != "" || then.State.Seq < all.Began {
			return err
		}
		return to.Without(ctx, all.BeforeFirst(then.State.Seq))
	} else if missing != nil && c.node != nil {
		return nil // nothing has been written in it
	} else if missing != nil {
		return missing
	}
	if i := slices.IndexFunc(skipped, func(s checkpoint.Skip) bool { return s.Seq > then.State.Seq }); i >= 0 {
		return fmt.Errorf("its files cannot be copied as they were: %s", skipped[i].Reason)
	}
	return to.FromPresent(ctx, c.rules(files), c.private(), later)
}

// claimFolder makes a folder for a copy, and gives its real path. It takes one that is new or empty, or that a fork was cut short in.
func (c *Client) claimFolder(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o777)
	}
	if errors.Is(err, syscall.ENOTDIR) {
		return "", notEmpty(dir)
	} else if err != nil {
		return "", err
	}
	files, err := c.filesAt(dir)
	if err != nil {
		return "", err
	}
	// The marker names the very folder, so that one which has taken its place since is safe.
	marker, identity := c.fillingMarker(files.Dir()), workspace.Identity(files.Dir())
	if begun, _ := os.ReadFile(marker); len(entries) > 0 && string(begun) != "fork "+identity {
		return "", notEmpty(dir)
	}
	if err := os.MkdirAll(filepath.Dir(marker), 0o700); err != nil {
		return "", err
	}
	return files.Dir(), os.WriteFile(marker, []byte("fork "+identity), 0o600)
}

func notEmpty(dir string) error {
	return fmt.Errorf("%w workspace: %s must be a new or empty folder", session.ErrInvalid, dir)
}
