package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/remote"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
)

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
