package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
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
	state, err := bundle.Replay(b.Events)
	if err != nil {
		return result, err
	}
	cfg, _, err := c.config(cmp.Or(flags.Dir, "."))
	if err != nil {
		return result, err
	}
	cfg, settings, err := c.choose(cfg.Imported(state.Settings, flags))
	if err = cmp.Or(err, Check(settings)); err != nil {
		return result, err
	}
	result = Imported{Session: cmp.Or(id, b.Session), Model: settings.Model, Open: state.Turn.Open}
	err = c.create(ctx, result.Session, func() error {
		result.Files, err = c.unpack(ctx, b, result.Session, settings, state.Turn.Calls)
		if err == nil {
			err = c.node.prefer(ctx, result.Session)
		}
		return err
	})
	if err == nil {
		result.Approvals, err = c.askAgain(ctx, result.Session, cfg, state)
	}
	return result, err
}

// unpack has the log ready before any file changes, and stores it last, so that it can be tried again.
func (c *Client) unpack(ctx context.Context, b *bundle.Reader, id string, s session.Settings, open []session.Call) ([]File, error) {
	w, err := c.workspaceAt(id, s.Dir)
	if err != nil {
		return nil, err
	}
	w.Need(b.Net())
	tree, err := w.Scan(ctx, "")
	if err == nil {
		err = b.Load(ctx, w.Objects)
	}
	if err != nil {
		return nil, err
	}
	plan, err := b.Onto(ctx, w.Objects, tree)
	if err != nil {
		return nil, err
	}
	trees, err := b.Rebuild(ctx, w.Objects, plan.To)
	if err != nil {
		return nil, err
	}
	bodies := bundle.Adoption{Settings: s, Trees: trees, NewID: turn.NewApprovalID}.Rewrite(b.Events)
	for _, call := range open {
		if call.Started.Writes() && call.Finished == nil {
			bodies = append(bodies, session.CallFinished{Call: call.ID, Tool: call.Tool, Status: session.Unknown,
				Output: "This call was running, or waiting, on another machine. It may have partly run: check before you repeat it."})
		}
	}
	bodies = append(bodies, session.Imported{Settings: s, Note: "This session has moved to another machine. The workspace is now " + s.Dir +
		". Dependencies, build output and commits were not carried over."})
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
	checkpoint.Tidy(s.Dir, plan.Changes)
	if err := w.Apply(ctx, s.Dir, plan.Changes); err != nil {
		return nil, err
	}
	return undo.Written(plan), c.store.Append(ctx, batch)
}

// askAgain keeps an approval's ID if it is free, so that one from a CI log can be used here.
func (c *Client) askAgain(ctx context.Context, id string, cfg *config.Config, before session.State) ([]session.ApprovalRequested, error) {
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
