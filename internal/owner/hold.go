package owner

import (
	"context"
	"errors"
	"math"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/session"
)

// Hold owns a session in order to work on its files, with no turn running.
func (o *Owner) Hold(ctx context.Context, id string, work func(*undo.Held) error) error {
	cl, err := o.lock(ctx, id)
	if err != nil {
		return err
	}
	defer func() { _, _ = cl.log.Release(ctx) }() // With no turn running, nobody counts on this owner.
	if err := checkOwnable(id, cl.log.State()); err != nil {
		return err
	}
	log, folders := cl.log.Recording(ctx), o.Registry.Folders
	if err := o.Placement.Bring(ctx, id, log, "", true); err != nil {
		return err
	}
	// With no folder there is nothing to recover, and only the conversation can be undone.
	dir := log.State().Settings.Dir
	recorder, missing := folders.Archive.Recorder(o.Roster.Life, id, dir, folders.Own(dir) != "")
	if missing == nil {
		defer recorder.Close(ctx, func() error { return nil }) // No turn has started, so this records nothing.
		if err := recorder.Recover(ctx, log); err != nil {
			return err
		}
	}
	history, err := checkpoint.Replay(store.Whole(ctx, o.Registry.Store, id), cl.Seq())
	if err != nil {
		return err
	}
	h := undo.Hold(o.Registry.Store, id, cl.log, o.pastOf(ctx, id, history))
	err = work(h)
	if errors.Is(err, undo.ErrParked) {
		return &ParkedError{Session: id, Approvals: h.State.Pending()}
	}
	if err != nil || missing != nil || len(history.Steps) == 0 || log.State().Workspace.Undoing != nil {
		return err
	}
	if cfg, _, err := o.Settings.Config(h.Dir()); err == nil {
		folders.Archive.Trim(cfg.UndoBudget, h.Objects.Folder)
	}
	return recorder.Rescan(ctx, log)
}

// Past gives what a session has changed, even while it runs. It first records what an owner that died left unrecorded.
func (o *Owner) Past(ctx context.Context, id string) (undo.Past, error) {
	h, err := checkpoint.Replay(store.Whole(ctx, o.Registry.Store, id), math.MaxInt64)
	if err != nil {
		return undo.Past{}, err
	}
	archive := o.Registry.Folders.Archive
	unscanned := h.State.Workspace.Tree != "" && h.State.Workspace.Unsettled > 0
	needsFolder := !archive.Shared && (unscanned || !o.Placement.IsHere(h.State))
	if needsFolder || journal.Pending(archive.Folder(id).Journals()) {
		owned, err := o.Registry.Store.Owned(ctx, id)
		if err == nil && !owned {
			err = o.Hold(ctx, id, func(held *undo.Held) error { h = held.History; return nil })
		}
		if err != nil && !errors.Is(err, session.ErrBusy) {
			return undo.Past{}, err
		}
	}
	return o.pastOf(ctx, id, h), nil
}

// pastOf takes git's rules from the workspace or, on a machine that does not have that, from the last whole tree.
func (o *Owner) pastOf(ctx context.Context, id string, h *checkpoint.History) undo.Past {
	archive := o.Registry.Folders.Archive
	p := undo.Past{History: h, Objects: archive.Objects(id)}
	files, err := archive.Open(p.Dir())
	if err != nil || !o.Placement.IsHere(h.State) {
		tree, _ := checkpoint.ParseHash(h.State.Workspace.Tree) // With no tree, there are no rules.
		files = p.Objects.FilesOf(ctx, tree, p.Dir())
	}
	p.Rules = archive.Rules(files)
	return p
}
