package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

func (a *app) forkCommand(cmd *cobra.Command) {
	var f service.Fork
	turn := cmd.Flags().Int("turn", 0, "share the turns up to `N` (default: all that have ended)")
	cmd.Flags().StringVar(&f.Session, "session", "", "the new session's `ID`")
	cmd.Flags().StringVar(&f.Dir, "dir", "", "copy the workspace, as it was then, to a new folder at `PATH`")
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		if cmd.Flags().Changed("turn") {
			f.Turn = turn
		}
		id, lacking, err := c.Fork(ctx, args[0], f)
		if err != nil {
			return err
		}
		if a.json {
			return writeJSON(map[string]any{"session": id, "lacking": append([]string{}, lacking...)})
		}
		if len(lacking) > 0 {
			a.stderr.Note("The copy lacks these, or does not have them as they were: %s", strings.Join(lacking, ", "))
		}
		printf("%s\n", id)
		a.stderr.Note("Go on with: %s", a.howToPrompt(id))
		return nil
	})
}

func (a *app) exportCommand(cmd *cobra.Command) {
	var path string
	var choice service.Export
	cmd.Flags().StringVarP(&path, "output", "o", "", "the `FILE` to write (default: stdout or, on a terminal, SESSION.belay)")
	cmd.Flags().BoolVar(&choice.Ignored, "ignored", false, "include the files that git ignores")
	cmd.Flags().BoolVar(&choice.Credentials, "credentials", false, "include changes to files such as .env")
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		// With a draft, a file or a pipe gets the bundle whole or not at all, and no checkpoint holds the bundle.
		draft, err := os.CreateTemp("", "belay-export-")
		if err != nil {
			return err
		}
		defer draft.Close()
		_ = os.Remove(draft.Name())
		leftOut, err := c.Export(ctx, draft, args[0], choice)
		if err != nil {
			return a.halfUndone(args[0], err)
		}
		if len(leftOut) > 0 {
			a.stderr.Note("These changed, and are left out: %s", strings.Join(leftOut, ", "))
		}
		if path == "" && isTerminal(os.Stdout) {
			path = filepath.Base(strings.ReplaceAll(args[0], ":", "-") + ".belay")
		}
		return a.deliver(draft, path)
	})
}

func (a *app) deliver(draft *os.File, path string) error {
	if _, err := draft.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if path == "" || path == "-" {
		_, err := draft.WriteTo(os.Stdout)
		return err
	}
	if err := replaceFile(path, draft); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	a.stderr.Note("Wrote %s. In a copy of the project, go on with: belay import %[1]s", path)
	return nil
}

// replaceFile leaves what was at path if the content does not fit. A link, a pipe or a
// device is written through, as is a file in a folder that takes no new file.
func replaceFile(path string, content io.Reader) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return writeThrough(path, content)
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".belay-export-")
	if errors.Is(err, os.ErrPermission) {
		return writeThrough(path, content)
	}
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = io.Copy(f, content)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func writeThrough(path string, content io.Reader) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}

func (a *app) importCommand(cmd *cobra.Command) {
	cmd.ValidArgsFunction = nil // The shell completes the name of a file.
	var asked settings.Layer
	id := cmd.Flags().String("session", "", "the `ID` to give it, in place of its own")
	settingsFlags(cmd, settings.AllCommands, &asked)
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		f, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%w bundle: %s is not a regular file", session.ErrInvalid, args[0])
		}
		r, err := c.Import(ctx, f, info.Size(), *id, asked)
		if err != nil {
			return fmt.Errorf("import %s: %w", args[0], err)
		}
		if a.json {
			return writeJSON(r)
		}
		a.printImported(r)
		return nil
	})
}

func (a *app) printImported(r service.Imported) {
	printFiles(r.Files)
	out := screen(os.Stdout)
	out.Note("Imported session %s, with the model %s.", r.Session, r.Model)
	for _, approval := range r.Approvals {
		out.Approval(approval)
		printf("%s\n", a.howToAnswer(approval))
	}
	if r.Open {
		printf("Carry on with: %s resume %s\n", a.belay, arg(r.Session))
	} else {
		printf("Go on with: %s\n", a.howToPrompt(r.Session))
	}
}
