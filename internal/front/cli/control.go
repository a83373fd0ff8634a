package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

func (a *app) steerCommand() *cobra.Command {
	var now bool
	cmd := a.sendCommand("steer", "Give a running turn new instructions at its next step", func() session.Delivery {
		if now {
			return session.Now
		}
		return session.NextStep
	})
	cmd.Flags().BoolVar(&now, "now", false, "abort the current step and deliver the text at once")
	return cmd
}

func (a *app) queueCommand() *cobra.Command {
	return a.sendCommand("queue", "Queue a follow-up, to run as a turn after the current one", func() session.Delivery { return session.NextTurn })
}

func (a *app) sendCommand(name, short string, delivery func() session.Delivery) *cobra.Command {
	var paths []string
	cmd := &cobra.Command{
		Use:               name + " SESSION [TEXT]",
		Short:             short,
		Args:              needs("SESSION..."),
		ValidArgsFunction: first(completeSessions),
		RunE: a.action(func(cmd *cobra.Command, c service.Service, args []string) error {
			text, err := a.promptText(args[1:])
			if err != nil {
				return err
			}
			images, err := readImages(paths)
			if err != nil {
				return err
			}
			receipt, err := c.Send(cmd.Context(), args[0], session.InputQueued{Text: text, Images: images, Delivery: delivery()})
			return a.acknowledge("Queued", receipt, err)
		}),
	}
	imageFlag(cmd, &paths)
	return cmd
}

// acknowledge says that a command is recorded, and who will act on it.
func (a *app) acknowledge(done string, r service.Receipt, err error) error {
	if err != nil {
		return err
	}
	if r.Pending > 0 {
		done += fmt.Sprintf(" (still waiting: %d, see '%s approvals')", r.Pending, a.belay)
	}
	if r.Live {
		printf("%s. Session %s is running, and carries on by itself.\n", done, r.Session)
	} else {
		printf("%s. Carry on with: %s resume %s\n", done, a.belay, arg(r.Session))
	}
	return nil
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel SESSION",
		Short:             "End a session's running, parked or crashed turn; between turns, drop its queue",
		Args:              needs("SESSION"),
		ValidArgsFunction: first(completeSessions),
		RunE: a.action(func(cmd *cobra.Command, c service.Service, args []string) error {
			slow := errors.New("the cancellation is recorded, but the process that runs the turn has not ended it yet")
			ctx, stop := context.WithTimeoutCause(cmd.Context(), 15*time.Second, slow)
			defer stop()
			switch r, err := c.Cancel(ctx, args[0], whoami()); {
			case errors.Is(err, session.ErrNoTurn):
				printf("Session %s has no turn to cancel.\n", args[0])
			case err != nil:
				return err
			case r.Session != args[0]:
				return a.acknowledge("Cancelled", r, nil)
			case r.Live:
				printf("Cancelled. Session %s has gone on to a queued turn, which another cancel would end.\n", args[0])
			case r.Queued > 0:
				printf("Cancelled. Follow-ups stay queued (%d): '%s resume %s' runs them, another cancel drops them.\n", r.Queued, a.belay, arg(args[0]))
			default:
				printf("Cancelled. Session %s has nothing left to do.\n", args[0])
			}
			return nil
		}),
	}
}

func (a *app) compactCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "compact SESSION",
		Short:             "Have a session's conversation summarised before its model is next asked",
		Args:              needs("SESSION"),
		ValidArgsFunction: first(completeSessions),
		RunE: a.action(func(cmd *cobra.Command, c service.Service, args []string) error {
			if err := c.Compact(cmd.Context(), args[0], whoami()); err != nil {
				return err
			}
			printf("Session %s will be compacted at its next step.\n", args[0])
			return nil
		}),
	}
}

func (a *app) deleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "delete SESSION...",
		Short:             "Delete sessions for good",
		Args:              needs("SESSION..."),
		ValidArgsFunction: completeSessions,
		RunE: a.action(func(cmd *cobra.Command, c service.Service, ids []string) error {
			for _, id := range ids {
				if err := c.Delete(cmd.Context(), id); errors.Is(err, session.ErrBusy) {
					return fmt.Errorf("%w; stop it first with '%s cancel %s'", err, a.belay, arg(id))
				} else if err != nil {
					return err
				}
				printf("Deleted session %s.\n", id)
			}
			return nil
		}),
	}
}
