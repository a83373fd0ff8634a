// Package tui is belay's interactive terminal. It is a view of a session's log:
// what it shows comes from events, and what a person does becomes a command. It never
// touches a store or runs a turn itself.
//
// It draws inline. Finished lines go once into the terminal's own scrollback,
// and only the few lines below them are ever drawn again.
package tui

import (
	"context"
	"io"
	"iter"
	"sync"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Sessions keeps sessions: in this process, or on a server.
type Sessions interface {
	Log(ctx context.Context, id string) iter.Seq2[session.Event, error]
	Watch(ctx context.Context, id string, after int64) iter.Seq2[session.Update, error]
	Glance(ctx context.Context, id string) (client.Glance, error)

	Submit(ctx context.Context, p client.Prompt, delivery session.Delivery) (string, error)
	Continue(id string) (running bool, _ error)
	Cancel(ctx context.Context, id, by string) (client.Receipt, error)
	Answer(ctx context.Context, a session.Answer) (client.Receipt, error)
	Reply(ctx context.Context, approval, text, by string) (client.Receipt, error)
	Compact(ctx context.Context, id, by string) error

	Diff(ctx context.Context, w io.Writer, id string, opts client.Diff) ([]client.File, error)
	Undo(ctx context.Context, id string, u client.Undo) (client.Undone, error)
	Redo(ctx context.Context, id string, dryRun bool) (client.Undone, error)
	Fork(ctx context.Context, from string, f client.Fork) (id string, lacking []string, err error)

	Sessions(ctx context.Context, limit int) ([]client.Summary, error)
	Models() ([]catalog.Entry, error)
	Tools(ctx context.Context, id string) ([]model.Tool, error)
}

// Options say what [Run] shows.
type Options struct {
	Sessions Sessions
	Local    *client.Client // It is the same as Sessions if those are this machine's, and nil otherwise.
	Server   string         // It is the URL of the server that has the sessions, if one does.

	Session  string           // It is opened, or created with the first prompt. If it is empty, a new session is made.
	Settings session.Settings // They go with every prompt.
	By       string           // It is recorded as who answers and cancels.

	History  string        // It is the file of past prompts.
	Warnings <-chan string // They come from Sessions, which must not write to the terminal.
	Env      []string
}

// Run has the terminal until the person leaves or ctx ends. It gives the
// session that was open then, or "" if that session has no events.
func Run(ctx context.Context, o Options) (string, error) {
	// Requests outlive ctx by the moment that it takes to leave in good order.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var commands sync.WaitGroup
	defer commands.Wait()
	defer end()
	a := newApp(life, o, &commands)
	if err := a.screen.run(ctx, a); err != nil || a.t.State.Seq == 0 {
		return "", err
	}
	return a.id, nil
}

// then is a message that carries on, inside the update loop, what a command began outside it.
type then func() tea.Cmd
