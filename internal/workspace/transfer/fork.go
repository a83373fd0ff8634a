// Package transfer starts a session from another: as a fork, or through a bundle. It copies files and writes the new
// session's first events. Its caller owns both sessions, and resolves the new one's settings.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/session"
)

// Fork says where a new session starts from.
type Fork struct {
	Session string // If the new session has no ID, one is made up.
	Turn    *int   // The fork shares the log up to this turn's end: by default, the last that has ended.
	Dir     string // This new or empty folder, if any, gets a copy of the workspace as it was.
}

// Copier copies sessions into and out of one home.
type Copier struct {
	Log     store.Log
	Archive *workspace.Archive
}

// Fork writes a session that shares another's log up to the end of a turn. It gives the paths that the copy of the workspace lacks.
func (c Copier) Fork(ctx context.Context, all undo.Past, f Fork) (lacking []string, _ error) {
	seq, err := forkPlace(all.History, f.Turn)
	if err != nil {
		return nil, err
	}
	from := all.Objects.Session
	then, err := checkpoint.Replay(store.Whole(ctx, c.Log, from), seq)
	if err != nil {
		return nil, err
	}
	copied := &workspace.Copy{Objects: all.Objects}
	b := session.Forked{From: from, Turn: then.State.Turn.Number, Dir: all.Dir()}
	if seq < all.Began {
		b.Dir = then.State.Settings.Dir
	}
	if seq < all.State.Seq {
		b.Note = "Files may have changed since this point. Read a file again before you edit it."
	}
	if f.Dir != "" {
		if err := c.copyWorkspace(ctx, copied, f.Dir, then, all); err != nil {
			return nil, err
		}
		b.Git, b.Dir = copied.Git, copied.Dir
		b.Note = "The workspace is now " + copied.Dir + ", a copy with no dependencies or build output."
	}
	if err := all.Objects.Folder.Share(c.Archive.Folder(f.Session)); err != nil {
		return nil, err
	}
	if err := store.Start(ctx, c.Log, f.Session, seq+1, b); err != nil || f.Dir == "" {
		return nil, err
	}
	_ = os.Remove(c.Archive.FillingMarker(copied.Dir)) // A marker that stays only lets another fork be made over this one.
	return copied.Lacking, nil
}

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

// copyWorkspace writes the files as they were at the end of a history, which is the start of a longer one.
func (c Copier) copyWorkspace(ctx context.Context, to *workspace.Copy, dir string, then *checkpoint.History, all undo.Past) (err error) {
	if to.Dir, err = c.makeFolder(dir); err != nil {
		return err
	}
	source, later, skipped := all.Dir(), all.Since(then.State.Seq), all.Skipped
	if then.State.Seq < all.Began { // The session was in another folder then.
		whole, err := checkpoint.Replay(store.Whole(ctx, c.Log, all.Objects.Session), all.Began-1)
		if err != nil {
			return err
		}
		source, later, skipped = whole.State.Settings.Dir, whole.Since(then.State.Seq), whole.Skipped
	}
	files, missing := c.Archive.Open(source)
	if tree := cmp.Or(then.State.Workspace.Tree, all.First); tree != "" && (c.Archive.Shared || missing != nil) {
		hash, err := checkpoint.ParseHash(tree)
		if err == nil {
			err = to.FromTree(ctx, hash)
		}
		if err != nil || then.State.Workspace.Tree != "" || then.State.Seq < all.Began {
			return err
		}
		return to.Without(ctx, all.BeforeFirst(then.State.Seq))
	}
	if missing != nil && c.Archive.Shared {
		return nil // With no tree, nothing has been written in the workspace.
	} else if missing != nil {
		return missing
	}
	if i := slices.IndexFunc(skipped, func(s checkpoint.Skip) bool { return s.Seq > then.State.Seq }); i >= 0 {
		return fmt.Errorf("its files cannot be copied as they were: %s", skipped[i].Reason)
	}
	return to.FromPresent(ctx, c.Archive.Rules(files), c.Archive.Private(), later)
}

// makeFolder makes a folder for a copy, and gives its real path. The folder must be new or empty, unless a fork was cut short in it.
func (c Copier) makeFolder(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o777)
	}
	if errors.Is(err, syscall.ENOTDIR) {
		return "", notEmpty(dir)
	} else if err != nil {
		return "", err
	}
	files, err := c.Archive.Open(dir)
	if err != nil {
		return "", err
	}
	// The marker names the very folder, so that another which has taken its place since is safe.
	marker, identity := c.Archive.FillingMarker(files.Dir()), workspace.Identity(files.Dir())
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
