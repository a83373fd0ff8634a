package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

func (a *app) undoCommand(cmd *cobra.Command) {
	cmd.Long = `Take back what the agent changed in its last turn, and keep your own edits.
Each undo goes back one more turn that changed files, and 'belay redo' reverses it.

Where the agent's writes could not be watched, it lists what a scan found and asks first.
The exit code is 1 if anything is left that should have been taken back.`
	var u service.Undo
	flags := cmd.Flags()
	flags.StringVar(&u.To, "to", "", "go back to a `PLACE`: the end of a turn, by its number (0 for the start), or a checkpoint, by its label")
	flags.BoolVar(&u.Conversation, "conversation", false, "take back the conversation, and the files only if --files is given too")
	flags.BoolVar(&u.Files, "files", false, "take back the files (the default)")
	flags.BoolVar(&u.Uncertain, "uncertain", false, "also revert the changes that may not be the agent's")
	flags.BoolVar(&u.Yes, "yes", false, "confirm, without being asked, the changes that a scan inferred")
	flags.BoolVar(&u.DryRun, "dry-run", false, "say what would be done")
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		r, err := c.Undo(ctx, args[0], u)
		canAsk := !u.DryRun && !a.json && isTerminal(os.Stdin) && isTerminal(os.Stdout)
		if err == nil && r.Unconfirmed && canAsk {
			if !confirmInferred(r) {
				return exit(exitFailed)
			}
			u.Yes = true
			r, err = c.Undo(ctx, args[0], u)
		}
		return a.undone(args[0], r, u.DryRun, err)
	})
}

func (a *app) redoCommand(cmd *cobra.Command) {
	dry := cmd.Flags().Bool("dry-run", false, "say what would be done")
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		r, err := c.Redo(ctx, args[0], *dry)
		return a.undone(args[0], r, *dry, err)
	})
}

func (a *app) undone(id string, r service.Undone, dry bool, err error) error {
	switch {
	case errors.Is(err, session.ErrParked) || errors.Is(err, session.ErrBusy):
		return fmt.Errorf("%w\nLet the turn end first, or end it with '%s cancel %s'", err, a.belay, arg(id))
	case err != nil:
		return a.halfUndone(id, err)
	case a.json:
		err = writeJSON(r)
	default:
		a.printUndone(id, r, dry)
	}
	if err == nil && !r.Whole() {
		return exit(exitFailed)
	}
	return err
}

func (a *app) printUndone(id string, r service.Undone, dry bool) {
	if r.Unconfirmed {
		printInferred(r)
		printf("Nothing was changed. If they are the agent's, confirm them with --yes.\n")
		return
	}
	printFiles(r.Files)
	for _, warning := range r.Warnings {
		fmt.Fprintln(&stdout, "note:", display.Safe(warning))
	}
	what := fmt.Sprint("the changes to files from turn ", r.Turn, " on")
	switch {
	case r.Conversation && len(r.Files) > 0:
		what = "the conversation and " + what
	case r.Conversation:
		what = fmt.Sprint("the conversation from turn ", r.Turn, " on")
	case len(r.Files) == 0:
		what += ", which leaves no file to change"
	}
	verb, reverse := "Undid", "redo"
	if r.Redo {
		verb, reverse = "Redid", "undo"
	}
	switch {
	case dry:
		printf("Would %sdo %s. Nothing was changed.\n", strings.ToLower(verb[:2]), what)
	case !r.Whole():
		printf("%s %s, but for what is named above.\n", verb, what)
	default:
		printf("%s %s. To reverse that: %s %s %s\n", verb, what, a.belay, reverse, arg(id))
	}
	has := func(action string) bool {
		return slices.ContainsFunc(r.Files, func(f service.File) bool { return f.Action == action })
	}
	if has(service.Uncertain) {
		printf("To revert the uncertain changes too: %s undo --uncertain %s\n", a.belay, arg(id))
	}
	if has(service.Conflict) && r.Redo {
		fmt.Fprintln(&stdout, "Another redo tries the conflicts again.")
	} else if has(service.Conflict) {
		printf("Another undo tries the conflicts again, and --to goes further back. To see the agent's changes: %s diff %s\n", a.belay, arg(id))
	}
}

func printInferred(r service.Undone) {
	printf("Some of the agent's writes were not watched. A scan found the changes marked as inferred, so they may be yours:\n")
	printFiles(r.Files)
}

// confirmInferred asks at the terminal.
func confirmInferred(r service.Undone) bool {
	printInferred(r)
	printf("Undo them? [y/N] ")
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // The end of input is a no.
	if word := strings.ToLower(strings.TrimSpace(line)); word == "y" || word == "yes" {
		return true
	}
	printf("Nothing was changed.\n")
	return false
}

func printFiles(files []service.File) {
	for _, f := range files {
		fmt.Fprintln(&stdout, describeFile(f))
	}
}

func describeFile(f service.File) string {
	line := fmt.Sprintf("%-9s  %s", f.Action, f.Path)
	if f.Reason != "" {
		line += "  (" + f.Reason + ")"
	}
	if f.Inferred {
		line += "  (inferred)"
	}
	return display.Safe(line)
}

func (a *app) diffCommand(cmd *cobra.Command) {
	var opts service.Diff
	cmd.Flags().IntVar(&opts.Turn, "turn", 0, "show only turn `N`, even if it is undone")
	cmd.Flags().BoolVar(&opts.Ignored, "ignored", false, "include the files that git ignores")
	cmd.Flags().BoolVar(&opts.Uncertain, "uncertain", false, "include the changes that may not be the agent's")
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		if cmd.Flags().Changed("turn") && opts.Turn == 0 {
			return fmt.Errorf("%w turn: they count from 1", session.ErrInvalid)
		}
		// The patch is printed whole or not at all, since half a patch would apply.
		var patch bytes.Buffer
		left, err := c.Diff(ctx, &patch, args[0], opts)
		if err != nil {
			return err
		}
		if isTerminal(os.Stdout) {
			screen(os.Stdout).Patch(patch.String())
		} else if _, err := patch.WriteTo(os.Stdout); err != nil {
			return err
		}
		for _, f := range left {
			a.stderr.Note("note: %s", describeFile(f))
		}
		return nil
	})
}

func (a *app) checkpointCommand(cmd *cobra.Command) {
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		if err := c.Checkpoint(ctx, args[0], args[1]); err != nil {
			return a.halfUndone(args[0], err)
		}
		printf("Took checkpoint %q of session %s.\n", args[1], args[0])
		return nil
	})
}
