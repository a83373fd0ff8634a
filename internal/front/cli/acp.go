package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/acpagent"
	"github.com/belay/belay/internal/platform/version"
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
