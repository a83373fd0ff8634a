package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/bundle"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/session"
)

// Imported is a session that has come from another machine.
type Imported struct {
	Session   string                      `json:"session"`
	Model     string                      `json:"model"`
	Files     []File                      `json:"files"`
	Open      bool                        `json:"open"` // it has a turn to resume
	Approvals []session.ApprovalRequested `json:"approvals"`
}

// Import makes a bundle's changes in the workspace of some settings, and stores
// its session, under its own ID unless another is given. It runs nothing.
func (c *Client) Import(ctx context.Context, r io.ReaderAt, size int64, id string, flags session.Settings) (result Imported, err error) {
	if err := Check(flags); err != nil {
		return result, err
	}
	b, err := bundle.Open(r, size)
	if err != nil {
		return result, err
	}
	history, err := bundle.Replay(b.Events)
	if err != nil {
		return result, err
	}
	current := history.State
	cfg, _, err := c.config(cmp.Or(flags.Dir, "."))
	if err != nil {
		return result, err
	}
	cfg, settings, err := c.choose(cfg.Imported(current.Settings, flags))
	if err = cmp.Or(err, Check(settings)); err != nil {
		return result, err
	}
	result = Imported{Session: cmp.Or(id, b.Session), Model: settings.Model, Open: current.Turn.Open}
	err = c.create(ctx, result.Session, func() error {
		result.Files, err = c.unpack(ctx, b, result.Session, settings, history)
		if err == nil {
			err = c.node.prefer(ctx, result.Session)
		}
		return err
	})
	if err == nil && c.node != nil { // which puts the whole workspace in the cluster's database
		err = c.hold(ctx, result.Session, func(*undo.Held) error { return nil })
	}
	if err == nil {
		result.Approvals, err = c.askAgain(ctx, result.Session, cfg, current)
	}
	return result, err
}

// unpack has the log ready before any file changes, and stores it last, so that it can be tried again.
func (c *Client) unpack(ctx context.Context, b *bundle.Reader, id string, s session.Settings, h *checkpoint.History) ([]File, error) {
	objects := c.objects(id)
	if err := b.Load(ctx, objects); err != nil {
		return nil, err
	}
	landing, err := b.Onto(ctx, objects, c.repo(s.Dir))
	if err != nil {
		return nil, err
	}
	changes, err := keepImported(ctx, objects, h, landing.Lists)
	if err != nil {
		return nil, err
	}
	bodies := bundle.Adoption{Settings: s, Changes: changes, NewID: turn.NewApprovalID}.Rewrite(b.Events)
	for _, call := range h.State.Turn.Calls {
		if call.Started.Writes() && call.Finished == nil {
			bodies = append(bodies, session.CallFinished{Call: call.ID, Tool: call.Tool, Status: session.Unknown,
				Output: "This call was running, or waiting, on another machine. It may have partly run: check before you repeat it."})
		}
	}
	bodies = append(bodies, session.Imported{Settings: s, Note: "This session has moved to another machine. The workspace is now " + s.Dir +
		". Files that git ignores, the stash and what was staged may not have been carried over."})
	batch := store.Batch{Session: id, Sync: true}
	for i, body := range bodies {
		e := session.Event{Session: id, Seq: int64(i + 1), Time: now(), Body: body}
		if i < len(b.Events) && b.Events[i].Time.Before(e.Time) {
			e.Time = b.Events[i].Time
		}
		record, err := store.Encode(e)
		if err != nil {
			return nil, err
		}
		batch.Records = append(batch.Records, record)
	}
	checkpoint.Tidy(s.Dir, landing.Changes)
	if err := objects.Apply(ctx, s.Dir, landing.Changes); err != nil {
		return nil, err
	}
	return undo.Written(landing.Plan, landing.Moved), c.store.Append(ctx, batch)
}

// keepImported stores the lists of an imported history's steps, and gives their events as [bundle.Adoption] takes them.
// None is inferred, since it is the import that makes the changes here.
func keepImported(ctx context.Context, o *checkpoint.Objects, h *checkpoint.History, lists map[int64]checkpoint.List) (map[int64]session.FilesChanged, error) {
	events := map[int64]session.FilesChanged{}
	lists[0] = nil
	for _, step := range append([]checkpoint.Step{{By: session.ByAgent}}, h.Steps...) {
		list, carried := lists[step.Seq]
		if !carried {
			continue
		}
		hash, err := o.KeepList(ctx, list)
		if err != nil {
			return nil, err
		}
		event := workspace.Describe(hash, list)
		event.Since, event.By = step.At, step.By
		events[step.Seq] = event
	}
	return events, nil
}

// askAgain keeps an approval's ID if it is free, so that one from a CI log can be used here.
func (c *Client) askAgain(ctx context.Context, id string, cfg *config.Config, before state.State) ([]session.ApprovalRequested, error) {
	ids, taken := map[string]string{}, map[string]bool{}
	for _, call := range before.Turn.Calls {
		if call.Request == nil {
			continue
		}
		old := call.Request.Approval
		if _, err := c.store.Approval(ctx, old); !errors.Is(err, session.ErrNotFound) || taken[old] || !regexp.MustCompile(`^ap_[a-z0-9]{12}$`).MatchString(old) {
			old = turn.NewApprovalID()
		}
		ids[call.ID], taken[old] = old, true
	}
	owner, err := turn.Own(ctx, c.store, c.redactor, id)
	if err != nil {
		return nil, err
	}
	parts, err := c.gate(id, cfg, owner.State().Settings, outfit{}, 0) // an import keeps no kit
	if err == nil {
		err = errors.Join(owner.AskAgain(ctx, parts, ids), parts.Close())
	}
	_, _ = owner.Release(ctx) // with no turn running, nobody counts on us
	s := owner.State()
	return append([]session.ApprovalRequested{}, s.Pending()...), err
}
