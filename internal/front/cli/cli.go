// Package cli is the belay command line. It owns the commands, their flags and their exit codes.
// It reaches sessions only through a service, and never touches a store or runs a turn itself.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/platform/version"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/remote"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// These are the exit codes.
const (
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
	server string // server is the server's URL, or "" for this machine's sessions.
	belay  string // A hint begins with this, so that it reaches the same sessions.
	sends  bool   // The command gives a server a prompt.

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
	root.AddCommand(a.commands()...)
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

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		command("attach SESSION", "Open a session in the terminal, to watch, approve and steer it wherever it runs", a.attachCommand),
		command("run [PROMPT]", "Run one turn", a.runCommand),
		command("resume SESSION", "Carry on a parked or crashed turn, with the session's own settings", a.resumeCommand),
		command("steer SESSION [TEXT]", "Give a running turn new instructions at its next step", a.steerCommand),
		command("queue SESSION [TEXT]", "Queue a follow-up, to run as a turn after the current one", a.queueCommand),
		command("cancel SESSION", "End a session's running, parked or crashed turn; between turns, drop its queue", a.cancelCommand),

		command("approvals", "List the calls that wait for approval, in all sessions", a.approvalsCommand),
		command("approve ID", "Allow a call that waits for approval", a.approveCommand),
		command("deny ID", "Refuse a call that waits for approval; the turn goes on without it", a.denyCommand),
		command("answer ID [TEXT]", "Answer a question that the agent has asked", a.answerCommand),
		command("grants [SESSION]", "List what this project, or a session, may do without asking again", a.grantsCommand),
		command("revoke ID", "Take back a grant, by the ID that 'belay grants' shows", a.revokeCommand),

		command("diff SESSION", "Show what the agent has changed, as a patch for git apply", a.diffCommand),
		command("undo SESSION", "Take back what the agent changed in its last turn, and keep your own edits", a.undoCommand),
		command("redo SESSION", "Reverse the last undo", a.redoCommand),
		command("checkpoint SESSION LABEL", "Take a checkpoint, for 'belay undo --to LABEL'", a.checkpointCommand),
		command("fork SESSION", "Start a new session from the end of a turn, and print its ID", a.forkCommand),
		command("export SESSION", "Write a session and its changes to one file, for 'belay import' elsewhere", a.exportCommand),
		command("import FILE", "Make an exported session's changes in this copy of the project, and take the session over", a.importCommand),

		command("sessions", "List sessions, most recently active first", a.sessionsCommand),
		command("log SESSION", "Show a session: in short, or with --json every event whole", a.logCommand),
		command("usage SESSION", "Show the tokens and cost of each turn, and of the session", a.usageCommand),
		command("delete SESSION...", "Delete sessions for good", a.deleteCommand),
		command("compact SESSION", "Have a session's conversation summarised before its model is next asked", a.compactCommand),
		command("models [TEXT]", "List known models, or those with TEXT in their names, with context windows and prices", a.modelsCommand),

		command("runner", "Run one request of Agenta's runner contract, from stdin", a.runnerCommand),
		command("mcp", "Connect to the MCP servers, and list their state and their tools", a.mcpCommand),
		command("skills", "List the skills of a workspace, and those that cannot load", a.skillsCommand),
		command("trust", "Let this project choose endpoints and start MCP servers, until its files change", a.trustCommand),
		command("doctor [COMMAND]", "Show what is enforced on this machine, or explain the verdict on a shell command", a.doctorCommand),
		command("demo", "Watch a scripted model fix a bug, get killed, commit and be undone; needs git and no key", a.demoCommand),

		command("serve", "Serve sessions over HTTP", a.serveCommand),
		command("migrate", "Copy this home's sessions into a cluster's database", a.migrateCommand),
		command("acp", "Be the agent of Zed, a JetBrains IDE or another ACP client", a.acpCommand),
	}
}

// command makes a command whose arguments are checked and completed as its usage line names them.
// The define function adds its flags and what it does.
func command(use, short string, define func(*cobra.Command)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: checkArguments, ValidArgsFunction: cobra.NoFileCompletions}
	if strings.HasSuffix(use, "SESSION...") {
		cmd.ValidArgsFunction = completeSessions
	} else if strings.Contains(use, "SESSION") {
		cmd.ValidArgsFunction = first(completeSessions)
	}
	define(cmd)
	return cmd
}

func warn(message string) { fmt.Fprintln(os.Stderr, "belay: warning:", display.Safe(message)) }

// using gives a command its service, on this machine or a server, for as long as it runs.
func (a *app) using(opts local.Options, run func(service.Service) error) error {
	opts.Warn, opts.PassEnv = warn, a.passEnv
	c, err := open(a.server, opts)
	if err != nil {
		return err
	}
	defer c.Close() // Whatever was acknowledged is on disk, so a failure to close loses nothing.
	return run(c)
}

// locally is [app.using] for a command that [app.locate] keeps to this machine.
func (a *app) locally(opts local.Options, run func(*local.Service) error) error {
	return a.using(opts, func(c service.Service) error { return run(c.(*local.Service)) })
}

// action is [app.using] as a command's RunE.
func (a *app) action(run func(ctx context.Context, c service.Service, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.using(local.Options{}, func(c service.Service) error { return run(cmd.Context(), c, args) })
	}
}

// localAction is [app.locally] as a command's RunE.
func (a *app) localAction(run func(ctx context.Context, c *local.Service, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.locally(local.Options{}, func(c *local.Service) error { return run(cmd.Context(), c, args) })
	}
}

// whoami names the person who is recorded as having answered or cancelled.
func whoami() string {
	return "cli:" + cmp.Or(os.Getenv("USER"), fmt.Sprint("uid-", os.Getuid()))
}

// locate works out where a command's sessions are, and refuses what has no meaning on a server.
func (a *app) locate(cmd *cobra.Command) error {
	flag := cmd.Flag("server")
	a.server, a.belay = serverOf(cmd), "belay"
	if flag.Changed {
		a.belay += " --server " + quote(a.server)
	}
	name := cmd.Name()
	if cmd.HasParent() && cmd.Parent().Name() == "mcp" {
		name = "mcp"
	}
	hosts := slices.Contains([]string{"serve", "migrate", "runner", "acp", "demo"}, name)
	if hosts && !flag.Changed { // BELAY_SERVER is meant for the callers of these commands.
		a.server = ""
	}
	switch {
	case a.server == "":
		return nil
	case flag.Changed && (hosts || aboutThisMachine(name)):
		return fmt.Errorf("%s works only on this machine, and does not go with --server", name)
	case aboutThisMachine(name):
		return fmt.Errorf("%s works only on this machine, and BELAY_SERVER is set; add --server '' to run it here", name)
	}
	refused := []string{"pass-env", "linger"}
	for _, s := range settings.Table {
		if s.Flag != "" && !s.Request {
			refused = append(refused, s.Flag)
		}
	}
	if name == "import" {
		refused = append(refused, "base-url", "context-window", "ask", "deny")
	}
	if i := slices.IndexFunc(refused, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("%s --%s does not go with a server, which has its own; give it to 'belay serve'", name, refused[i])
	}
	return nil
}

func aboutThisMachine(command string) bool {
	return slices.Contains([]string{"trust", "doctor", "mcp", "skills"}, command)
}

// serverOf gives the URL of the server that a command is for, or "".
func serverOf(cmd *cobra.Command) string {
	if flag := cmd.Flag("server"); flag.Changed {
		return flag.Value.String()
	}
	return strings.TrimSpace(os.Getenv("BELAY_SERVER"))
}

func open(server string, opts local.Options) (service.Service, error) {
	if server == "" {
		return local.Open(opts)
	}
	return remote.Open(remote.Options{
		URL: server, Token: strings.TrimSpace(os.Getenv("BELAY_TOKEN")), LocalToken: keptToken(),
		Responder: opts.Responder, Warn: opts.Warn,
	})
}

// keptToken gives the token that a server has left in this home, or "". A server that needs one will say so.
func keptToken() string {
	paths, err := config.FindPaths("", os.Environ())
	if err != nil {
		return ""
	}
	token, _ := os.ReadFile(filepath.Join(paths.Home, "token"))
	return strings.TrimSpace(string(token))
}
