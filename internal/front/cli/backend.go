package cli

import (
	"context"
	"io"
	"iter"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/front/tui"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/session"
)

// backend keeps sessions: this process's client, or a server's.
type backend interface {
	turns
	approvals
	records
	workspaces
	tui.Sessions
	io.Closer
}

type turns interface {
	Run(ctx context.Context, p client.Prompt, see func(session.Update)) (client.Result, error)
	Resume(ctx context.Context, id string, see func(session.Update)) (client.Result, error)
	Send(ctx context.Context, id string, input session.InputQueued) (client.Receipt, error)
	Cancel(ctx context.Context, id, by string) (client.Receipt, error)
	Compact(ctx context.Context, id, by string) error
}

type approvals interface {
	Approvals(ctx context.Context) ([]session.Event, error)
	Answer(ctx context.Context, a session.Answer) (client.Receipt, error)
	Reply(ctx context.Context, id, text, by string) (client.Receipt, error)
	Grants(ctx context.Context, id string) ([]session.Grant, error)
	Revoke(ctx context.Context, approval, by string) error
}

type records interface {
	Sessions(ctx context.Context, limit int) ([]client.Summary, error)
	Latest(ctx context.Context, dir string) (string, error)
	Log(ctx context.Context, id string) iter.Seq2[session.Event, error]
	Usage(ctx context.Context, id string) (client.Usage, error)
	Delete(ctx context.Context, id string) error
	Models() ([]catalog.Entry, error)
}

type workspaces interface {
	Diff(ctx context.Context, w io.Writer, id string, opts client.Diff) ([]client.File, error)
	Undo(ctx context.Context, id string, u client.Undo) (client.Undone, error)
	Redo(ctx context.Context, id string, dryRun bool) (client.Undone, error)
	Checkpoint(ctx context.Context, id, label string) error
	Fork(ctx context.Context, from string, f client.Fork) (id string, lacking []string, err error)
	Export(ctx context.Context, w io.Writer, id string, choice client.Export) (leftOut []string, err error)
	Import(ctx context.Context, r io.ReaderAt, size int64, id string, flags session.Settings) (client.Imported, error)
}
