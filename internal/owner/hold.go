package owner

import (
	"context"
	"errors"
	"math"
	"regexp"

	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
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

// pastOf takes git's rules from the workspace or, on a machine without the workspace, from the last whole tree.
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

// Create makes a session with no turn yet. Its settings are checked as for a turn, but for secrets that are missing.
func (o *Owner) Create(ctx context.Context, id string, asked settings.Layer) error {
	folders := o.Registry.Folders
	write := func() error {
		cfg, first, err := o.Settings.Create(asked)
		if err != nil {
			return err
		}
		if _, err := o.Make(Order{id, cfg, first.Settings, Private{}.padded(first.Settings)}); err != nil {
			return err
		}
		if err := store.Start(ctx, o.Registry.Store, id, 1, first); err != nil || folders.Own(first.Dir) != "" {
			return err
		}
		return o.Placement.Prefer(ctx, id) // The folder may be on this machine only.
	}
	return o.Registry.Create(ctx, id, func() error { return folders.Make(asked.Dir, write) })
}

// AskAgain puts the questions of an imported turn again, and runs nothing. Gate makes the parts that judge its calls.
// An approval keeps its ID if that is free, so that an ID from a CI log can be used here.
func (o *Owner) AskAgain(ctx context.Context, id string, cfg *config.Config, before state.State, gate func(Order) (turn.Parts, error)) ([]session.ApprovalRequested, error) {
	ids, taken := map[string]string{}, map[string]bool{}
	wellFormed := regexp.MustCompile(`^ap_[a-z0-9]{12}$`)
	for _, call := range before.Turn.Calls {
		if call.Request == nil {
			continue
		}
		approval := call.Request.Approval
		_, err := o.Registry.Store.Approval(ctx, approval)
		if isFree := errors.Is(err, session.ErrNotFound) && !taken[approval]; !isFree || !wellFormed.MatchString(approval) {
			approval = store.NewApprovalID()
		}
		ids[call.ID], taken[approval] = approval, true
	}
	log, err := turn.Own(ctx, o.Registry.Store, o.Registry.Redactor, id)
	if err != nil {
		return nil, err
	}
	parts, err := gate(Order{Session: id, Config: cfg, Settings: log.State().Settings})
	if err == nil {
		err = errors.Join(log.AskAgain(ctx, parts, ids), parts.Close())
	}
	_, _ = log.Release(ctx) // With no turn running, nobody counts on this owner.
	s := log.State()
	return append([]session.ApprovalRequested{}, s.Pending()...), err
}
