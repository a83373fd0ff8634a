package cli

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

//go:embed demo
var demoProject embed.FS

const (
	demoSession     = "demo"
	demoFirstCommit = "Total some numbers"
)

func demoModel() model.Model {
	test := map[string]string{"command": "sh test.sh"}
	commit := map[string]string{"command": `git commit -qam "Add the numbers" && git log --format=%s`}
	return belaytest.Script(
		belaytest.Say("I'll run the tests first.").Call("bash", test),
		belaytest.Call("read", map[string]string{"path": "total.sh"}),
		belaytest.Say("The loop subtracts where it should add.").
			Call("edit", map[string]string{"path": "total.sh", "old_text": "total - n", "new_text": "total + n"}),
		belaytest.Call("bash", test),
		belaytest.Say("That run was cut short, and tests are safe to repeat.").Call("bash", test),
		belaytest.Call("bash", commit),
		belaytest.Say("Fixed and committed: total.sh subtracted each number instead of adding it."),
	)
}

func (a *app) demoCommand(cmd *cobra.Command) {
	victim := cmd.Flags().String("victim", "", "run the half of the demo that is killed")
	cmd.Flags().Lookup("victim").Hidden = true
	cmd.RunE = func(*cobra.Command, []string) error {
		if *victim != "" {
			return a.demoVictim(*victim)
		}
		root, err := os.MkdirTemp("", "belay-demo-")
		if err != nil {
			return err
		}
		return a.demo(root)
	}
}

// demoOptions keeps the demo apart from the user's sessions and settings.
func demoOptions(root string) local.Options {
	return local.Options{Home: filepath.Join(root, "home"), Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root}, Model: demoModel()}
}

// demoGit runs git without the user's settings.
func demoGit(project string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = project, demoOptions(filepath.Dir(project)).Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("the demo needs git: %w: %s", err, out)
	}
	return string(out), nil
}

func makeDemoProject(project string) error {
	files, _ := fs.Sub(demoProject, "demo") // The project is embedded.
	if err := os.CopyFS(project, files); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "-q"},
		{"config", "user.name", "belay demo"},
		{"config", "user.email", "demo@example.com"},
		{"add", "."},
		{"commit", "-qm", demoFirstCommit},
	} {
		if _, err := demoGit(project, args...); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) demo(root string) error {
	project := filepath.Join(root, "project")
	if err := makeDemoProject(project); err != nil {
		return err
	}
	a.stderr.Note("The model in this demo is a script. The project, the tools, the log and the crash are real.")
	a.stderr.Note("\n$ belay run \"fix the failing test\"")
	self, err := os.Executable()
	if err != nil {
		return err
	}
	victim := exec.Command(self, "demo", "--victim", root)
	victim.Stdout, victim.Stderr = os.Stdout, os.Stderr
	if err := victim.Run(); victim.ProcessState == nil || victim.ProcessState.Exited() {
		return errors.Join(errors.New("the demo's first process ended before it was killed"), err)
	}

	a.stderr.Note("\nProcess %d got kill -9 in the middle of that command.\n\n$ belay resume %s", victim.Process.Pid, demoSession)
	err = a.inForeground(demoOptions(root), func(ctx context.Context, c service.Service, see func(session.Update)) (service.Result, error) {
		return c.Resume(ctx, demoSession, see)
	})
	if err != nil {
		return err
	}
	check := exec.Command("sh", "total.sh")
	check.Dir, check.Stdin = project, strings.NewReader("20\n22\n")
	if sum, err := check.Output(); err != nil || string(sum) != "42\n" {
		return errors.Join(fmt.Errorf("the demo did not fix the project: 20 + 22 gave %q", sum), err)
	}
	a.stderr.Note("\nThe edit was kept and not repeated, and the model was told what the killed command had printed.")
	if err := a.demoUndo(root, project); err != nil {
		return err
	}
	a.stderr.Note("\nRead the log with: BELAY_HOME=%s belay log %s", filepath.Join(root, "home"), demoSession)
	return nil
}

// demoUndo edits the fixed file as a person might, and takes the fix and its commit back.
func (a *app) demoUndo(root, project string) error {
	const mine = "# a note of my own\n"
	path := filepath.Join(project, "total.sh")
	fixed, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, append(fixed, mine...), 0o600)
	}
	if err != nil {
		return err
	}
	a.stderr.Note("\n$ echo '%s' >> total.sh\n$ belay undo %s", strings.TrimSpace(mine), demoSession)
	err = a.locally(demoOptions(root), func(c *local.Service) error {
		r, err := c.Undo(context.Background(), demoSession, service.Undo{Yes: true}) // Where nothing can watch writes, an undo would ask.
		return a.undone(demoSession, r, false, err)
	})
	if err != nil {
		return err
	}
	original, _ := demoProject.ReadFile("demo/total.sh") // The project is embedded.
	if now, err := os.ReadFile(path); err != nil || string(now) != string(original)+mine {
		return errors.Join(errors.New("the undo did not give the original file with the note in it"), err)
	}
	log, err := demoGit(project, "log", "--format=%s")
	if err != nil || log != demoFirstCommit+"\n" {
		return errors.Join(fmt.Errorf("the undo did not take the commit back: the log is %q", log), err)
	}
	diff, err := demoGit(project, "diff", "-U0", "HEAD")
	if err != nil {
		return err
	}
	a.stderr.Note("\n$ git log --format=%%s\n%s$ git diff -U0 HEAD\n%s", log, diff)
	a.stderr.Note("The agent's commit and edit are gone, and the note is still there.")
	return nil
}

// demoVictim starts the turn, and is killed during the tests that follow the edit.
func (a *app) demoVictim(root string) error {
	prompt := service.Prompt{
		Session: demoSession, Text: "fix the failing test",
		Settings: settings.Of(session.Settings{Dir: filepath.Join(root, "project"), Model: local.CustomModel("scripted-demo"), Approve: "all"}),
	}
	return a.inForeground(demoOptions(root), func(ctx context.Context, c service.Service, see func(session.Update)) (service.Result, error) {
		return c.Run(ctx, prompt, func(u session.Update) {
			see(u)
			if d, ok := u.(session.Delta); ok && d.Kind == session.DeltaOutput && strings.HasPrefix(d.Text, "ok") {
				time.AfterFunc(300*time.Millisecond, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
			}
		})
	})
}
