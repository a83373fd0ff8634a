package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/tui"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/resolve"
	"github.com/belay/belay/session"
)

// visit is what the interactive terminal is asked to open.
type visit struct {
	session  string
	latest   bool
	existing bool // The session is not to be created.
	settings settings.Layer
}

// interactive makes the command with no arguments open the terminal. It takes
// no prompt, so that a mistyped command never reaches a model.
func (a *app) interactive(root *cobra.Command) {
	var v visit
	settingsFlags(root, settings.TurnCommands, &v.settings)
	sessionFlags(root, &v.session, &v.latest)
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := checkSessionFlags(cmd, v.session, v.latest); err != nil {
			return err
		}
		return a.terminal(v)
	}
}

func (a *app) attachCommand(cmd *cobra.Command) {
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return a.terminal(visit{session: args[0], existing: true})
	}
}

func (a *app) terminal(v visit) error {
	if !isTerminal(os.Stdin) || !isTerminal(os.Stdout) || os.Getenv("TERM") == "dumb" {
		a.stderr.Note("belay: this needs a terminal. Without one, use '%[1]s run PROMPT' or '%[1]s log SESSION'; 'belay --help' lists the rest.", a.belay)
		return exit(exitUsage)
	}
	paths, err := config.FindPaths("", os.Environ())
	if err = cmp.Or(err, v.settings.Check("setting")); err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	v.settings.AskUser = true
	warnings := make(chan string, 64)
	opts := local.Options{
		PassEnv: a.passEnv,
		Warn: func(message string) {
			select {
			case warnings <- message:
			default:
			}
		},
		// The terminal answers through the log, as anyone may. Waiting for that keeps the turn from parking.
		Responder: func(ctx context.Context, _ service.Question) (session.Answer, error) {
			<-ctx.Done()
			return session.Answer{}, ctx.Err()
		},
	}
	if opts.Keys, err = a.prepare(ctx, &v); err != nil {
		return err
	}
	c, err := open(a.server, opts)
	if err != nil {
		return err
	}
	here, _ := c.(*local.Service)
	id, err := tui.Run(ctx, tui.Options{
		Sessions: c, Local: here, Server: a.server, Session: v.session, Settings: v.settings, By: whoami(),
		History: filepath.Join(paths.Home, "history"), Warnings: warnings, Env: os.Environ(),
	})
	var parked []string
	if here != nil {
		parked = here.ParkWaiting(context.WithoutCancel(ctx))
	}
	c.Close() // Closing interrupts the other turns that run in this process.
	for _, id := range parked {
		printf("A turn is parked until you answer it: %s attach %s\n", a.belay, arg(id))
	}
	if id != "" && !slices.Contains(parked, id) {
		printf("To go on: %s attach %s\n", a.belay, arg(id))
	}
	if err == nil && ctx.Err() != nil {
		return exit(exitInterrupted)
	}
	return err
}

// prepare decides, before the terminal is taken, which session to open and with what model. It gives a key that the person has pasted.
func (a *app) prepare(ctx context.Context, v *visit) (keys map[string]string, _ error) {
	err := a.using(local.Options{}, func(c service.Service) (err error) {
		if v.latest {
			if v.session, err = c.Latest(ctx, v.settings.Dir); err != nil {
				return err
			}
		}
		if _, err := c.Glance(ctx, cmp.Or(v.session, service.NewID())); v.existing || !errors.Is(err, session.ErrNotFound) {
			return err
		}
		here, ok := c.(*local.Service)
		if !ok {
			return nil
		}
		if _, err := here.Machine.Setup.Choices(session.Settings{}, v.settings); !errors.Is(err, resolve.ErrNoModel) {
			return err
		}
		choice, err := tui.Setup(ctx, here.Machine.Setup, cmp.Or(v.settings.Dir, "."), os.Environ())
		if err == nil && choice.Model == "" {
			err = resolve.ErrNoModel
		}
		v.settings.Model, v.settings.BaseURL = choice.Model, cmp.Or(choice.BaseURL, v.settings.BaseURL)
		keys = choice.Keys
		return err
	})
	return keys, err
}
