package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/internal/settings/config"
)

func (a *app) mcpCommand(cmd *cobra.Command) {
	dir := cmd.PersistentFlags().String("dir", ".", "the workspace `PATH`")
	cmd.AddCommand(
		command("login NAME", "Sign in to an MCP server that needs OAuth", a.mcpLoginCommand),
		command("logout NAME", "Forget the sign-in to an MCP server, and have its token revoked", a.mcpLogoutCommand),
	)
	a.jsonFlag(cmd)
	cmd.RunE = a.localAction(func(ctx context.Context, c *local.Service, _ []string) error {
		servers, warnings, err := c.Machine.MCP.Servers(ctx, *dir)
		if err != nil {
			return err
		}
		for _, warning := range warnings {
			fmt.Fprintln(os.Stderr, "warning:", display.Safe(warning))
		}
		if slices.ContainsFunc(servers, machine.Server.IsFaulty) {
			err = exit(exitFailed)
		}
		if a.json {
			return cmp.Or(listed(a, servers, "", nil), err)
		}
		if len(servers) == 0 {
			fmt.Fprintln(&stdout, "There are no MCP servers. Add them to mcp.json beside your config.toml, or to a project's .mcp.json.")
		}
		for _, s := range servers {
			printServer(s)
		}
		return err
	})
}

func printState(s machine.Server) {
	state := strings.ReplaceAll(s.State, "_", " ")
	if s.Revision != "" {
		state += ", revision " + s.Revision
	}
	if s.SignedIn {
		state += ", signed in"
	}
	if len(s.Scopes) > 0 {
		state += " for " + strings.Join(s.Scopes, " ")
	}
	fmt.Fprintln(&stdout, display.Safe(fmt.Sprintf("%s: %s (%s)", s.Name, state, s.Origin)))
	for _, problem := range s.Problems {
		fmt.Fprintln(&stdout, "  !", display.Safe(problem))
	}
}

func printServer(s machine.Server) {
	printState(s)
	for _, t := range s.Tools {
		about, _, _ := strings.Cut(strings.TrimSpace(t.Description), "\n")
		if t.ReadOnly {
			about = "(read-only) " + about
		}
		fmt.Fprintf(&stdout, "  %s  %s\n", t.Name, display.Safe(fmt.Sprintf("%.80s", about)))
	}
	for _, name := range s.NeedTasks {
		fmt.Fprintf(&stdout, "  (%.100q is left out: it runs only as a task)\n", name)
	}
}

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
