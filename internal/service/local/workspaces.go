package local

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/assemble"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/bundle"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/transfer"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/session"
)

// workspaces implements [service.Workspaces].
type workspaces struct {
	owner  *owner.Owner
	parts  assemble.Assembler
	copier transfer.Copier
}

func (ws workspaces) Undo(ctx context.Context, id string, u service.Undo) (r service.Undone, err error) {
	err = ws.owner.Hold(ctx, id, func(h *undo.Held) error {
		r, err = h.Undo(ctx, u)
		return err
	})
	return r, err
}

func (ws workspaces) Redo(ctx context.Context, id string, dryRun bool) (r service.Undone, err error) {
	err = ws.owner.Hold(ctx, id, func(h *undo.Held) error {
		r, err = h.Redo(ctx, dryRun)
		return err
	})
	return r, err
}

func (ws workspaces) Diff(ctx context.Context, w io.Writer, id string, opts service.Diff) (left []service.File, _ error) {
	past, err := ws.owner.Past(ctx, id)
	if err != nil {
		return nil, err
	}
	return past.Diff(ctx, w, opts)
}

func (ws workspaces) Checkpoint(ctx context.Context, id, label string) error {
	_, notNumber := strconv.Atoi(label)
	if notNumber == nil || strings.TrimSpace(label) == "" || len(label) > 200 || strings.ContainsFunc(label, unicode.IsControl) {
		return fmt.Errorf("%w label: it is a line of up to 200 bytes, and not a number", session.ErrInvalid)
	}
	return ws.owner.Hold(ctx, id, func(h *undo.Held) error { return h.Label(ctx, label) })
}

func (ws workspaces) Fork(ctx context.Context, from string, f service.Fork) (id string, lacking []string, _ error) {
	past, err := ws.owner.Past(ctx, from)
	if err != nil {
		return "", nil, err
	}
	f.Session = cmp.Or(f.Session, store.NewID())
	err = ws.owner.Registry.Create(ctx, f.Session, func() error {
		lacking, err = ws.copier.Fork(ctx, past, f)
		return err
	})
	if err == nil && f.Dir != "" {
		err = ws.owner.Placement.Prefer(ctx, f.Session)
	}
	return f.Session, lacking, err
}

func (ws workspaces) Export(ctx context.Context, w io.Writer, id string, choice service.Export) (leftOut []string, err error) {
	var moved []string
	err = ws.owner.Hold(ctx, id, func(h *undo.Held) error {
		leftOut, moved, err = ws.copier.Export(ctx, w, h.Past, choice)
		return err
	})
	if len(moved) > 0 {
		ws.parts.Home.Warn("the bundle has these as they are now, with any commits made since the agent left them: " + strings.Join(moved, ", "))
	}
	return leftOut, err
}

func (ws workspaces) Import(ctx context.Context, r io.ReaderAt, size int64, id string, flags settings.Layer) (result service.Imported, err error) {
	if err := flags.Check("setting"); err != nil {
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
	cfg, ours, err := ws.parts.Home.Import(current.Settings, flags)
	if err = cmp.Or(err, settings.Of(ours.Settings).Check("setting")); err != nil {
		return result, err
	}
	id = cmp.Or(id, b.Session)
	result = service.Imported{Session: id, Model: ours.Model, Open: current.Turn.Open}
	err = ws.owner.Registry.Create(ctx, id, func() error {
		if result.Files, err = ws.copier.Import(ctx, b, id, ours, history); err != nil {
			return err
		}
		return ws.owner.Placement.Prefer(ctx, id)
	})
	if err == nil && ws.copier.Archive.Shared { // Holding the session puts its whole workspace in the cluster's database.
		err = ws.owner.Hold(ctx, id, func(*undo.Held) error { return nil })
	}
	if err == nil {
		result.Approvals, err = ws.owner.AskAgain(ctx, id, cfg, current, ws.parts.MakeGate)
	}
	return result, err
}

// maxShownFile bounds the files that [workspaces.Replaced] compares.
const maxShownFile = 256 << 10

// Replaced gives the unified diff of a list of a session's changes, with secrets
// masked. It is empty unless the list replaces the text of just one file.
func (ws workspaces) Replaced(ctx context.Context, id, list string) string {
	hash, err := checkpoint.ParseHash(list)
	if err != nil {
		return ""
	}
	objects := ws.copier.Archive.Objects(id)
	changes, err := objects.List(ctx, hash)
	if err != nil || len(changes) != 1 {
		return ""
	}
	var texts []string
	for _, e := range []checkpoint.Entry{changes[0].Before.Entry, changes[0].After.Entry} {
		if e.Kind != checkpoint.File || e.Size > maxShownFile {
			return ""
		}
		data, err := objects.Content(ctx, changes[0].Path, e)
		if err != nil {
			return ""
		}
		// Whole files are masked, since a hunk alone may not look like part of a key.
		texts = append(texts, ws.parts.Home.Redactor.Text(textfile.Decode(data)))
	}
	return udiff.Unified("before", "after", texts[0], texts[1])
}
