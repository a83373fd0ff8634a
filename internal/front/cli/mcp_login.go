package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/internal/settings/config"
)

func (a *app) mcpLoginCommand(cmd *cobra.Command) {
	var person terminalPerson
	cmd.Flags().BoolVar(&person.noBrowser, "no-browser", false, "only print the address to open")
	cmd.RunE = a.localAction(func(ctx context.Context, c *local.Service, args []string) error {
		server, err := c.Machine.MCP.LoginServer(ctx, cmd.Flag("dir").Value.String(), args[0], person)
		if err != nil {
			return err
		}
		printState(server)
		if server.State != machine.ServerConnected {
			return exit(exitFailed)
		}
		return nil
	})
}

func (a *app) mcpLogoutCommand(cmd *cobra.Command) {
	cmd.RunE = a.localAction(func(ctx context.Context, c *local.Service, args []string) error {
		found, warnings, err := c.Machine.MCP.LogoutServer(ctx, cmd.Flag("dir").Value.String(), args[0])
		for _, warning := range warnings {
			warn(warning)
		}
		if found {
			fmt.Fprintf(&stdout, "Signed out of %q.\n", args[0])
		} else if err == nil {
			fmt.Fprintf(&stdout, "There is no sign-in to %q.\n", args[0])
		}
		return err
	})
}

// terminalPerson signs in with a browser, on this machine or another.
type terminalPerson struct{ noBrowser bool }

// Visit prints the address, opens it if there is a browser here, and reads stdin for the answer.
func (p terminalPerson) Visit(address string, pasted func(text string) bool) {
	fmt.Fprintf(&stdout, "To sign in, open:\n\n  %s\n\n", display.Safe(address))
	fmt.Fprintln(&stdout, "A browser on another machine will end at a page that does not load. Paste that page's address here.")
	if opener := browser(os.Environ()); opener != "" && !p.noBrowser {
		go openAddress(opener, address)
	}
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if pasted(lines.Text()) {
				return
			}
			if strings.TrimSpace(lines.Text()) != "" {
				fmt.Fprintln(os.Stderr, "That is not the answer to this sign-in. Paste the whole address, with its code and state.")
			}
		}
	}()
}

// browser gives the command that opens an address, or "" where the person would not see it open.
func browser(env config.Env) string {
	switch {
	case env.Get("BROWSER") != "":
		return env.Get("BROWSER")
	case env.Get("SSH_CONNECTION") != "":
		return ""
	case runtime.GOOS == "darwin":
		return "open"
	case env.Get("DISPLAY") != "" || env.Get("WAYLAND_DISPLAY") != "":
		return "xdg-open"
	}
	return ""
}

// openAddress gives the shell the address as an argument, since a server chose it.
func openAddress(opener, address string) {
	script := opener + ` "$1"`
	if _, err := exec.LookPath(opener); err == nil {
		script = `"$0" "$1"`
	} else if strings.Contains(opener, "%s") {
		script = strings.ReplaceAll(opener, "%s", `"$1"`)
	}
	cmd := exec.Command("/bin/sh", "-c", script, opener, address)
	cmd.Env = config.Env(os.Environ()).Without(nil)
	if err := cmd.Run(); err != nil {
		warn(fmt.Sprintf("%s did not open the address: %v", opener, err))
	}
}
