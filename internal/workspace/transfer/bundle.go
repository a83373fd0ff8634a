package transfer

import (
	"context"
	"io"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/bundle"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/session"
)

// Import makes a bundle's changes in the workspace of some settings, and writes its session.
// It has the log ready before any file changes, and stores the log last, so that an import can be tried again.
func (c Copier) Import(ctx context.Context, b *bundle.Reader, id string, s session.Configured, h *checkpoint.History) ([]undo.File, error) {
	objects := c.Archive.Objects(id)
	if err := b.Load(ctx, objects); err != nil {
		return nil, err
	}
	landing, err := b.Onto(ctx, objects, c.Archive.Repo(s.Dir))
	if err != nil {
		return nil, err
	}
	changes, err := keepImported(ctx, objects, h, landing.Lists)
	if err != nil {
		return nil, err
	}
	bodies := bundle.Adoption{Settings: s, Changes: changes}.Rewrite(b.Events)
	for _, call := range h.State.Turn.Calls {
		if call.Writes() && call.Finished == nil {
			bodies = append(bodies, session.CallFinished{Call: call.ID, Tool: call.Tool, Status: session.Unknown,
				Output: "This call was running, or waiting, on another machine. It may have partly run: check before you repeat it."})
		}
	}
	bodies = append(bodies, session.Imported{Settings: s.Settings, Asked: s.Asked, Note: "This session has moved to another machine. The workspace is now " + s.Dir +
		". Files that git ignores, the stash and what was staged may not have been carried over."})
	batch := store.Batch{Session: id, Sync: true}
	for i, body := range bodies {
		e := session.Event{Session: id, Seq: int64(i + 1), Time: store.Now(), Body: body}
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
	return undo.Written(landing.Plan, landing.Moved), c.Log.Append(ctx, batch)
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

// Export writes a session's log, its commits and its workspace's changes as one file.
// It gives the changed paths that it left out, and the refs that have moved since the agent left them.
func (c Copier) Export(ctx context.Context, w io.Writer, p undo.Past, choice bundle.Choice) (leftOut, moved []string, _ error) {
	if _, err := c.Archive.Open(p.Dir()); err != nil {
		return nil, nil, err
	}
	if p.State.Workspace.Undoing != nil {
		return nil, nil, session.ErrHalfUndone
	}
	source := bundle.Source{History: p.History, Objects: p.Objects, Rules: p.Rules, Repo: c.Archive.Repo(p.Dir())}
	for e, err := range store.Whole(ctx, c.Log, p.Objects.Session) {
		if err != nil {
			return nil, nil, err
		}
		source.Events = append(source.Events, e)
	}
	b, changes, err := bundle.Plan(ctx, source, choice)
	if err != nil {
		return nil, nil, err
	}
	if len(p.Skipped) > 0 {
		leftOut = []string{"all that changed while there were no checkpoints"}
	} else {
		moved = b.MovedSince()
	}
	for _, name := range undo.Outermost(changes) {
		leftOut = append(leftOut, checkpoint.Show(name))
	}
	return leftOut, moved, b.Write(ctx, w, p.Objects, source.Repo)
}
