package place

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/session"
)

// Node is what a [Cluster] asks of its database.
type Node interface {
	store.Log
	Prefer(ctx context.Context, id string) error
	Sharers(ctx context.Context, dir string) ([]string, error)
	Unused(ctx context.Context, dirs []string) ([]string, error)
}

// Cluster is the [Placement] of a cluster's node, which rebuilds a folder from the session's last checkpoint.
type Cluster struct {
	Node
	Folders Folders
	Home    string // The other nodes know this home by this name.

	// HasAll reports whether all the workspaces in this home belong to this cluster's sessions.
	HasAll func() bool
}

// IsHere implements [Placement].
func (c Cluster) IsHere(s state.State) bool { return s.Place.Home == c.Home }

// StandIn implements [Placement]. A node that lacks the folder gives an empty one.
func (c Cluster) StandIn(dir string) string {
	if _, err := os.Stat(dir); err == nil && cmp.Or(c.Folders.Own(dir), dir) == dir {
		return dir
	}
	dir = filepath.Join(c.Folders.Parent, "none")
	_ = os.MkdirAll(dir, 0o700) // Whoever uses the folder reports a failure.
	return dir
}

// Bring implements [Placement].
func (c Cluster) Bring(ctx context.Context, id string, log workspace.Log, wanted string, visit bool) error {
	s := log.State()
	leaves := wanted != "" && wanted != s.Settings.Dir
	if s.Seq == 0 || s.Settings.Parent != "" || leaves {
		return nil
	}
	own := c.Folders.Own(s.Settings.Dir)
	b := session.WorkspacePlaced{Home: c.Home, Dir: cmp.Or(own, s.Settings.Dir), Visit: visit}
	_, err := os.Stat(b.Dir)
	absent := err != nil
	here := c.IsHere(s) && b.Dir == s.Settings.Dir && (visit || !s.Place.Visit)
	lost := absent && own == "" && (here || s.Workspace.Tree == "") // The turn reports it missing, as on one machine.
	if here && !absent || lost {
		return nil
	}
	h, err := checkpoint.Replay(store.Whole(ctx, c.Node, id), s.Seq)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(b.Dir, 0o700); err != nil {
		return err
	}
	wasElsewhere := s.Place.Home != "" && !c.IsHere(s)
	if wasElsewhere || absent { // The last tree takes the place of what an owner left here.
		if err := journal.Abandon(c.Folders.Archive.Folder(id).Journals()); err != nil {
			return err
		}
	}
	marker := c.Folders.Archive.FillingMarker(b.Dir)
	how, err := c.rebuild(ctx, id, h, &b, marker)
	if err != nil {
		return fmt.Errorf("the workspace cannot be rebuilt on this node: %w", err)
	}
	if !visit {
		if h.Home != b.Home {
			b.From = h.Home
		}
		if b.From != "" || absent && s.Turn.Number > 0 {
			b.Note = movedNote(b, s.Settings.Dir, how)
		}
		if err := c.Prefer(ctx, id); err != nil {
			return err
		}
	}
	if err := log.Record(b); err != nil {
		return err
	}
	_ = os.Remove(marker) // There may be none.
	return nil
}

// rebuild brings a folder up to the last checkpoint, and says how for the model. A folder that is the session's alone
// becomes a copy of the checkpoint. Into any other, it merges only what the session has changed since it was last here.
func (c Cluster) rebuild(ctx context.Context, id string, h *checkpoint.History, b *session.WorkspacePlaced, marker string) (how string, _ error) {
	s := h.State
	if s.Settings.NoCheckpoints || s.Workspace.Tree == "" && len(h.Steps)+len(h.Skipped) > 0 {
		return "Changes to files may not have been carried over, since no copy of the workspace was kept.", nil
	} else if s.Workspace.Tree == "" {
		return "", nil
	}
	files, err := c.Folders.Archive.Open(b.Dir)
	if err != nil {
		return "", err
	}
	w := c.Folders.Archive.Scans(id, files)
	defer w.Close()
	wanted, err := checkpoint.ParseHash(s.Workspace.Tree)
	if err != nil {
		return "", err
	}
	found, err := w.Scan(ctx, "")
	if errors.Is(err, checkpoint.ErrUncovered) {
		return "Changes to files may not have been carried over: " + err.Error() + ".", nil
	} else if err != nil {
		return "", err
	}
	base, err := c.baseOf(ctx, id, h, b.Dir, found, marker)
	if err != nil {
		return "", err
	}
	changes, err := w.Infer(ctx, wanted, base) // These are to be taken back.
	if err != nil {
		return "", err
	}
	neverHere := h.Left[b.Home] == "" && s.Place.Home != b.Home
	if neverHere && base != found && base.String() == h.First {
		early, err := earlyChanges(ctx, w.Objects, h, b)
		if err != nil {
			return "", err
		}
		changes = append(changes, early...)
	}
	checkpoint.Tidy(b.Dir, changes)
	plan, err := w.Revert(ctx, b.Dir, changes)
	if err == nil {
		err = w.Apply(ctx, b.Dir, plan.Changes)
	}
	if err == nil {
		changes, err = w.Diff(ctx, wanted, found)
	}
	for _, change := range changes {
		if change.Before.Kind.LeftOut() && len(b.Missing) < maxNamed {
			b.Missing = append(b.Missing, checkpoint.Show(change.Name()))
		}
	}
	conflicts := slices.Sorted(maps.Keys(plan.Conflicts))
	for _, path := range conflicts[:min(len(conflicts), maxNamed)] {
		b.Conflicts = append(b.Conflicts, checkpoint.Show(path))
	}
	return "Its files are as at the last checkpoint, which followed the last call that finished.", err
}

// earlyChanges gives, backwards, what a migrated session changed before its first tree. A folder that it has never been in lacks those changes too.
func earlyChanges(ctx context.Context, objects *checkpoint.Objects, h *checkpoint.History, b *session.WorkspacePlaced) (backwards []checkpoint.Change, _ error) {
	found, err := objects.Resolve(ctx, b.Dir, h.BeforeFirst(0), func(f checkpoint.Found) bool { return !checkpoint.Outside(f.Path) })
	for _, f := range slices.Backward(found) {
		if f.Gap == "" {
			backwards = append(backwards, checkpoint.Change{Path: f.Path, Before: f.After, After: f.Before})
		} else if len(b.Missing) < maxNamed {
			b.Missing = append(b.Missing, checkpoint.Show(f.Path))
		}
	}
	return backwards, err
}

// maxNamed bounds the paths that a move names.
const maxNamed = 50

// baseOf gives the tree that a folder on this node is taken to have started from.
func (c Cluster) baseOf(ctx context.Context, id string, h *checkpoint.History, dir string, found checkpoint.Hash, marker string) (checkpoint.Hash, error) {
	entries, _ := os.ReadDir(dir) // The folder has just been scanned.
	if _, err := os.Stat(marker); err == nil || len(entries) == 0 {
		_ = os.MkdirAll(filepath.Dir(marker), 0o700)
		return found, os.WriteFile(marker, nil, 0o600)
	}
	// The node where the turns ran last keeps what was written after the last checkpoint, even after a visit elsewhere.
	if c.Folders.Own(dir) != "" && h.State.Place.Home != "" && h.Home != c.Home {
		sharers, err := c.Sharers(ctx, dir)
		if err != nil || !slices.ContainsFunc(sharers, func(other string) bool { return other != id }) {
			return found, err
		}
	}
	switch left := h.Left[c.Home]; {
	case h.State.Place.Home == c.Home, h.State.Place.Home == "" && c.Folders.Own(dir) != "":
		return checkpoint.ParseHash(h.State.Workspace.Tree) // The session has not left.
	case left != "":
		return checkpoint.ParseHash(left)
	case h.First != "":
		return checkpoint.ParseHash(h.First)
	}
	return found, nil
}

func movedNote(b session.WorkspacePlaced, wasAt, how string) string {
	notes := []string{"This session has moved to another machine."}
	if b.Dir != wasAt {
		notes = append(notes, "The workspace is now "+b.Dir+".")
	}
	if how != "" {
		notes = append(notes, how)
	}
	if len(b.Missing) > 0 {
		notes = append(notes, fmt.Sprintf("These were not carried over, and are missing or out of date: %q.", b.Missing))
	}
	if len(b.Conflicts) > 0 {
		notes = append(notes, fmt.Sprintf("Someone has changed these here, so they lack your changes: %q.", b.Conflicts))
	}
	return strings.Join(append(notes, "Running commands, and files outside the workspace, stayed behind."), " ")
}

// Sweep implements [Placement].
func (c Cluster) Sweep(ctx context.Context) error {
	const young = 10 * time.Minute // A younger folder may belong to a session that is being made.
	if !c.HasAll() {
		return nil
	}
	entries, _ := os.ReadDir(c.Folders.Parent) // There may never have been a workspace.
	var dirs []string
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && store.IsNewID(entry.Name()) && time.Since(info.ModTime()) > young {
			dirs = append(dirs, filepath.Join(c.Folders.Parent, entry.Name()))
		}
	}
	unused, err := c.Unused(ctx, dirs)
	for _, dir := range unused {
		c.Folders.Archive.ScansFolder(dir).RemoveIfIdle()
		err = errors.Join(err, RemoveAll(dir))
	}
	return err
}
