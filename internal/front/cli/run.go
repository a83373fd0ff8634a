package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

func (a *app) runCommand(cmd *cobra.Command) {
	cmd.Long = `Run one turn. The answer goes to stdout and progress to stderr.
With no PROMPT, or with "-" among its words, the prompt is read from stdin.

Exit codes: 0 completed, 1 failed, 2 usage, 3 parked for approval, 130 interrupted.`
	var p service.Prompt
	var latest, linger bool
	images := imageFlag(cmd)
	flags := cmd.Flags()
	settingsFlags(cmd, settings.RunCommand, &p.Settings)
	flags.BoolVar(&linger, "linger", false, "after the turn, keep its background commands running until a signal comes")
	sessionFlags(cmd, &p.Session, &latest)
	a.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := checkSessionFlags(cmd, p.Session, latest); err != nil {
			return err
		}
		if p.Settings.OutputSchema, err = readSchema(p.Settings.OutputSchema); err != nil {
			return fmt.Errorf("%w output schema: %w", session.ErrInvalid, err)
		}
		if !cmd.Flags().Changed("ask-user") {
			_ = cmd.Flags().Set("ask-user", strconv.FormatBool(keyboard() != nil)) // The flag takes any truth value.
		}
		if p.Images, err = readImages(*images); err != nil {
			return err
		}
		if p.Text, err = a.promptText(args); err != nil {
			return err
		}
		a.sends = a.server != ""
		return a.inForeground(local.Options{Linger: linger}, func(ctx context.Context, c service.Service, see func(session.Update)) (service.Result, error) {
			if latest {
				if p.Session, err = c.Latest(ctx, p.Settings.Dir); err != nil {
					return service.Result{}, err
				}
			}
			return c.Run(ctx, p, see)
		})
	}
}

// readSchema reads the file that --output-schema names.
func readSchema(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	const limit = 256 << 10
	text, cut, err := textfile.Read(f, limit)
	if err == nil && (cut || strings.TrimSpace(text) == "") {
		err = fmt.Errorf("%s is empty or over the limit of %d KiB", path, limit>>10)
	}
	return text, err
}

func (a *app) resumeCommand(cmd *cobra.Command) {
	a.jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return a.inForeground(local.Options{}, func(ctx context.Context, c service.Service, see func(session.Update)) (service.Result, error) {
			return c.Resume(ctx, args[0], see)
		})
	}
}

// conclude tells the person what they can do next, and gives the exit code.
func (a *app) conclude(r service.Result, err error) error {
	id := arg(r.Session)
	if parked, ok := errors.AsType[*service.ParkedError](err); ok {
		a.stderr.Note("belay: the prompt was refused: %v", err)
		r.Parked, r.Approvals, err = true, parked.Approvals, nil
	}
	switch {
	case errors.Is(err, session.ErrBusy):
		return fmt.Errorf("%w\nSend it text with '%[2]s steer' or '%[2]s queue', or stop it with '%[2]s cancel %[3]s'", err, a.belay, id)
	case err != nil:
		return a.halfUndone(r.Session, err)
	case r.Parked:
		for _, approval := range r.Approvals {
			a.stderr.Note("Waiting for approval %s: %s %s", approval.Approval, approval.Tool, display.RequestSubject(approval))
			a.stderr.Note("%s", a.howToAnswer(approval))
		}
		a.stderr.Note("Then carry on with: %s resume %s", a.belay, id)
		return exit(exitParked)
	case r.Idle && r.Outcome == session.Completed:
		a.stderr.Note("Nothing to resume: the last turn of session %s completed.", r.Session)
		return a.answer(r.TurnFinished, false)
	case r.Idle:
		return fmt.Errorf("session %s has no turn to resume; prompt it with: %s", r.Session, a.howToPrompt(r.Session))
	case r.Outcome == session.Completed:
		return nil
	}
	if !a.json {
		a.stderr.Note("Everything so far is kept. Go on with: %s", a.howToPrompt(r.Session))
	} else if r.Error != "" {
		a.stderr.Note("belay: %s", r.Error)
	}
	if r.Outcome == session.Interrupted {
		return exit(exitInterrupted)
	}
	return exit(exitFailed)
}
