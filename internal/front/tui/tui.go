// Package tui is belay's interactive terminal. It is a view of a session's log:
// what it shows comes from events, and what a person does becomes a command. It never
// touches a store or runs a turn itself.
//
// It draws inline. Finished lines go once into the terminal's own scrollback,
// and only the few lines below them are ever drawn again.
package tui

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
)

// Options say what [Run] shows.
type Options struct {
	Sessions service.Service
	Local    *local.Service // It is the same as Sessions if those are this machine's, and nil otherwise.
	Server   string         // It is the URL of the server that has the sessions, if one does.

	Session  string         // It is opened, or created with the first prompt. If it is empty, a new session is made.
	Settings settings.Layer // They go with every prompt.
	By       string         // It is recorded as who answers and cancels.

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
