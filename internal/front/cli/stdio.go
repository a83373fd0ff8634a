package cli

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/acpagent"
	"github.com/belay/belay/internal/front/runner"
	"github.com/belay/belay/internal/platform/version"
	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
)

func (a *app) acpCommand(cmd *cobra.Command) {
	cmd.ValidArgsFunction = nil
	cmd.Long = `Speak the Agent Client Protocol on stdin and stdout. An editor starts this command;
the flags are the defaults of its sessions.`
	var opts acpagent.Options
	settingsFlags(cmd, settings.TurnCommands, &opts.Defaults)
	cmd.Flags().Lookup("dir").Usage = "the workspace `PATH`, if the editor names none"
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := opts.Defaults.Check("setting"); err != nil {
			return err
		}
		ctx, interrupt := interruptible()
		defer interrupt()
		opts.Version, opts.Log, opts.Mask = version.String(), os.Stderr, config.Env(os.Environ()).Mask
		return a.locally(local.Options{}, func(c *local.Service) error {
			acpagent.Serve(ctx, c, opts, os.Stdin, os.Stdout)
			return nil
		})
	}
}

func (a *app) runnerCommand(cmd *cobra.Command) {
	cmd.ValidArgsFunction = nil
	cmd.Long = `Run one request of Agenta's runner contract. The request is read from stdin, and the
result goes to stdout. The flags are defaults, and a request cannot loosen their policy.

Exit codes: 0 if the result is ok, 1 if it is not, 2 usage.`
	var host local.Host
	settingsFlags(cmd, settings.TurnCommands, &host.Settings)
	cmd.Flags().Lookup("dir").Usage = "the workspace `PATH` (default: a new folder for each session)"
	stream := cmd.Flags().Bool("stream", false, "print a line for each event, and then the result")
	cmd.RunE = func(*cobra.Command, []string) error {
		// A caller that has gone must not kill us before the run is tidied away.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		ok, err := a.runRequest(host, *stream)
		if err != nil {
			return errors.Join(err, runner.Refuse(os.Stdout, *stream, err))
		}
		if !ok {
			return exit(exitFailed)
		}
		return nil
	}
}

func (a *app) runRequest(host local.Host, stream bool) (ok bool, err error) {
	dir := host.Settings.Dir
	host.Settings.Dir = ""
	if dir != "" {
		dir, err = realFolder(dir)
		host.Roots = []string{dir}
	}
	if err := errors.Join(err, host.Settings.Check("setting")); err != nil {
		return false, err
	}
	request, err := runner.Read(os.Stdin)
	if err != nil {
		return false, err
	}
	ctx, interrupt := interruptible()
	defer interrupt()
	err = a.locally(local.Options{Host: &host}, func(c *local.Service) (err error) {
		r := runner.New(admit.New(c), os.Environ())
		r.Dir = dir
		ok, err = r.Stdio(ctx, request, os.Stdout, stream)
		return err
	})
	return ok, err
}
