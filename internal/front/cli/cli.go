// Package cli is the belay command line.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/platform/version"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// The exit codes.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitParked      = 3
	exitInterrupted = 130
)

// exit is an error that has been reported already, and leaves only its code.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit ", int(e)) }

// app is one run of the command.
type app struct {
	stderr *display.Screen
	json   bool
	server string // its URL, or "" for this machine's sessions
	belay  string // how a hint begins, so that it reaches the same sessions
	sends  bool   // the command gives a server a prompt

	passEnv []string
}

// Main runs the command line and returns its exit code.
func Main(args []string) int {
	a := &app{stderr: screen(os.Stderr)}
	parsed := false
	root := &cobra.Command{
		Use:   "belay",
		Short: "Run coding agents that survive a crash, a redeploy or a three-day wait for approval",
		Example: `  belay               work with an agent in this folder
  belay --continue    go on with the latest session here
  belay demo
  belay run "fix the failing test"
  belay run --model openai/NAME --base-url http://localhost:8080/v1 "explain main.go"`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := a.locate(cmd)
			parsed = err == nil
			return err
		},
	}
	root.PersistentFlags().String("server", "", "work on the sessions of the 'belay serve' at this `URL` (default: $BELAY_SERVER)")
	root.PersistentFlags().StringArrayVar(&a.passEnv, "pass-env", nil, "give commands the variable of this `NAME`, though it holds a credential; may be repeated")
	a.interactive(root)
	root.AddCommand(
		a.attachCommand(), a.runCommand(), a.resumeCommand(), a.steerCommand(), a.queueCommand(), a.cancelCommand(),
		a.approvalsCommand(), a.approveCommand(), a.denyCommand(), a.answerCommand(), a.grantsCommand(), a.revokeCommand(),
		a.diffCommand(), a.undoCommand(), a.redoCommand(), a.checkpointCommand(), a.forkCommand(), a.exportCommand(), a.importCommand(),
		a.sessionsCommand(), a.logCommand(), a.usageCommand(), a.deleteCommand(), a.compactCommand(), a.modelsCommand(),
		a.runnerCommand(), a.mcpCommand(), a.skillsCommand(), a.trustCommand(), a.doctorCommand(), a.demoCommand(),
		a.serveCommand(), a.migrateCommand(), a.acpCommand(),
	)
	root.SetArgs(args)
	refuseUnknownShells(root)

	cmd, err := root.ExecuteC()
	if lost := stdout.lost.Swap(nil); lost != nil && err == nil {
		err = *lost
	}
	if code, ok := errors.AsType[exit](err); ok || err == nil {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "belay:", display.Safe(config.Env(os.Environ()).Mask(strings.TrimSpace(err.Error()))))
	switch {
	case !parsed:
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	case errors.Is(err, session.ErrInvalid):
		return exitUsage
	}
	return exitFailed
}

func warn(message string) { fmt.Fprintln(os.Stderr, "belay: warning:", display.Safe(message)) }

// with gives a command this machine's service for as long as it runs.
func (a *app) with(opts local.Options, run func(*local.Service) error) error {
	opts.Warn, opts.PassEnv = warn, a.passEnv
	c, err := local.Open(opts)
	if err != nil {
		return err
	}
	// Whatever was acknowledged is on disk; closing only tidies the WAL.
	defer c.Close()
	return run(c)
}

// using is [app.with] for a command that also works on a server.
func (a *app) using(opts local.Options, run func(service.Service) error) error {
	opts.Warn, opts.PassEnv = warn, a.passEnv
	c, err := open(a.server, opts)
	if err != nil {
		return err
	}
	defer c.Close()
	return run(c)
}

// action is [app.using] as a command's RunE.
func (a *app) action(run func(cmd *cobra.Command, c service.Service, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.using(local.Options{}, func(c service.Service) error { return run(cmd, c, args) })
	}
}

// localAction is [app.with] as a command's RunE.
func (a *app) localAction(run func(cmd *cobra.Command, c *local.Service, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.with(local.Options{}, func(c *local.Service) error { return run(cmd, c, args) })
	}
}

// whoami is who is recorded as having answered or cancelled.
func whoami() string {
	return "cli:" + cmp.Or(os.Getenv("USER"), fmt.Sprint("uid-", os.Getuid()))
}
