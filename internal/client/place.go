package client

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

	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/session"
)

// own gives this home's path for a workspace that is a session's own, which in a cluster may be named under another home; or "".
func (c *Client) own(dir string) string {
	parent, name := filepath.Dir(dir), filepath.Base(dir)
	if parent == c.ownWorkspaces() {
		return dir
	} else if c.node == nil || filepath.Base(parent) != "workspaces" || !isID(name) {
		return ""
	} else if _, err := c.Reach(*cmp.Or(c.opts.Host, &Host{}), dir); err == nil {
		return ""
	}
	return filepath.Join(c.ownWorkspaces(), name)
}

// isID reports whether [NewID] could have made a name.
func isID(name string) bool {
	return len(name) == 12 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// standIn gives a folder by which to judge a session's settings: its workspace or, on a node that lacks that, an empty one.
func (c *Client) standIn(dir string) string {
	if _, err := os.Stat(dir); c.node == nil || err == nil && cmp.Or(c.own(dir), dir) == dir {
		return dir
	}
	dir = filepath.Join(c.ownWorkspaces(), "none")
	_ = os.MkdirAll(dir, 0o700) // its use reports a failure
	return dir
}

// bring has a session's files be on this node, as its last checkpoint has them. A visit leaves its turns where they run.
func (c *Client) bring(ctx context.Context, id string, owner *turn.Owner, visit bool) error {
	s := owner.State()
	if c.node == nil || s.Seq == 0 || s.Settings.Parent != "" {
		return nil
	}
	own := c.own(s.Settings.Dir)
	b := session.WorkspacePlaced{Home: c.node.home, Dir: cmp.Or(own, s.Settings.Dir), Visit: visit}
	_, absent := os.Stat(b.Dir)
	place := s.Place
	here := place.Home == b.Home && b.Dir == s.Settings.Dir && (visit || !place.Visit)
	if here && absent == nil {
		return nil
	} else if absent != nil && own == "" && (here || s.Workspace.Tree == "") {
		return nil // and it is reported missing, as on one machine
	}
	h, err := c.history(ctx, id, s.Seq)
	if err == nil {
		err = os.MkdirAll(b.Dir, 0o700)
	}
	if err != nil {
		return err
	}
	if place.Home != "" && place.Home != b.Home || absent != nil { // the last tree has taken the place of what an owner left here
		if err := journal.Abandon(c.saved().Session(id).Journals()); err != nil {
			return err
		}
	}
	rebuilding := c.fillingMarker(b.Dir)
	how, err := c.rebuild(ctx, id, h, &b, rebuilding)
	if err != nil {
		return fmt.Errorf("the workspace cannot be rebuilt on this node: %w", err)
	}
	if !visit {
		if h.Home != b.Home {
			b.From = h.Home
		}
		if b.From != "" || absent != nil && s.Turn.Number > 0 {
			b.Note = movedNote(b, s.Settings.Dir, how)
		}
		err = c.node.Prefer(ctx, id)
	}
	if err != nil {
		return err
	}
	if err = owner.Do(ctx, b); err == nil {
		_ = os.Remove(rebuilding) // there may be none
	}
	return err
}

// rebuild brings a folder up to the last checkpoint, and says how for the model. One that is the session's alone
// becomes a copy of that. In any other, only what the session has changed since it was last here is merged in.
// The marker tells a folder that was empty, before a rebuild that was cut short, from somebody's.
func (c *Client) rebuild(ctx context.Context, id string, h *checkpoint.History, b *session.WorkspacePlaced, marker string) (how string, _ error) {
	s := h.State
	if s.Settings.NoCheckpoints || s.Workspace.Tree == "" && len(h.Steps)+len(h.Skipped) > 0 {
		return "Changes to files may not have been carried over, since no copy of the workspace was kept.", nil
	} else if s.Workspace.Tree == "" {
		return "", nil
	}
	files, err := c.filesAt(b.Dir)
	if err != nil {
		return "", err
	}
	w := c.scans(id, files)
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
	changes, err := w.Infer(ctx, wanted, base) // to be taken back
	if err != nil {
		return "", err
	}
	if base != found && base.String() == h.First && h.Left[b.Home] == "" && s.Place.Home != b.Home {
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

// earlyChanges gives, backwards, what a migrated session changed before its first tree. A project that it has never been in lacks that too.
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
func (c *Client) baseOf(ctx context.Context, id string, h *checkpoint.History, dir string, found checkpoint.Hash, marker string) (checkpoint.Hash, error) {
	entries, _ := os.ReadDir(dir) // it has just been scanned
	if _, err := os.Stat(marker); err == nil || len(entries) == 0 {
		_ = os.MkdirAll(filepath.Dir(marker), 0o700)
		return found, os.WriteFile(marker, nil, 0o600)
	}
	// Where its turns ran last, a visit elsewhere must not cost it what was written after the last checkpoint.
	if c.own(dir) != "" && h.State.Place.Home != "" && h.Home != c.node.home {
		sharers, err := c.node.Sharers(ctx, dir)
		if err != nil || !slices.ContainsFunc(sharers, func(other string) bool { return other != id }) {
			return found, err
		}
	}
	switch left := h.Left[c.node.home]; {
	case h.State.Place.Home == c.node.home, h.State.Place.Home == "" && c.own(dir) != "":
		return checkpoint.ParseHash(h.State.Workspace.Tree) // it has not left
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

// sweepWorkspaces removes this node's copies of the workspaces whose sessions were deleted on another.
func (c *Client) sweepWorkspaces(ctx context.Context) {
	entries, _ := os.ReadDir(c.ownWorkspaces()) // there may never have been one
	first := filepath.Join(c.paths.Home, "cluster")
	_ = os.Symlink(c.node.cluster, first) // it stays that of the first
	cluster, _ := os.Readlink(first)
	if _, err := os.Stat(sqlite.Path(c.paths.Home)); err == nil || cluster != c.node.cluster {
		return // some may belong to the sessions of another database
	}
	var dirs []string
	for _, entry := range entries {
		// A new one may be that of a session which is being made.
		if info, err := entry.Info(); err == nil && isID(entry.Name()) && time.Since(info.ModTime()) > lookEvery {
			dirs = append(dirs, filepath.Join(c.ownWorkspaces(), entry.Name()))
		}
	}
	unused, err := c.node.Unused(ctx, dirs)
	for _, dir := range unused {
		c.scansFolder(dir).RemoveIfIdle()
		err = errors.Join(err, removeAll(dir))
	}
	if err != nil && ctx.Err() == nil {
		c.opts.Warn(fmt.Sprint("the workspaces of deleted sessions could not be removed: ", err))
	}
}
