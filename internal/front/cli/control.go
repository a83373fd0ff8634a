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

func (a *app) steerCommand(cmd *cobra.Command) {
	cmd.Flags().Bool("now", false, "abort the current step and deliver the text at once")
	a.sendCommand(cmd, session.NextStep)
}

func (a *app) queueCommand(cmd *cobra.Command) { a.sendCommand(cmd, session.NextTurn) }

func (a *app) sendCommand(cmd *cobra.Command, delivery session.Delivery) {
	paths := imageFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		if now, _ := cmd.Flags().GetBool("now"); now { // Only steer has the flag.
			delivery = session.Now
		}
		text, err := a.promptText(args[1:])
		if err != nil {
			return err
		}
		images, err := readImages(*paths)
		if err != nil {
			return err
		}
		receipt, err := c.Send(ctx, args[0], session.InputQueued{Text: text, Images: images, Delivery: delivery})
		return a.acknowledge("Queued", receipt, err)
	})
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

func (a *app) cancelCommand(cmd *cobra.Command) {
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		slow := errors.New("the cancellation is recorded, but the process that runs the turn has not ended it yet")
		ctx, stop := context.WithTimeoutCause(ctx, 15*time.Second, slow)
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
	})
}

func (a *app) compactCommand(cmd *cobra.Command) {
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		if err := c.Compact(ctx, args[0], whoami()); err != nil {
			return err
		}
		printf("Session %s will be compacted at its next step.\n", args[0])
		return nil
	})
}

func (a *app) deleteCommand(cmd *cobra.Command) {
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, ids []string) error {
		for _, id := range ids {
			err := c.Delete(ctx, id)
			if errors.Is(err, session.ErrBusy) {
				return fmt.Errorf("%w; stop it first with '%s cancel %s'", err, a.belay, arg(id))
			}
			if err != nil {
				return err
			}
			printf("Deleted session %s.\n", id)
		}
		return nil
	})
}
