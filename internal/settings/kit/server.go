package kit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// serverPrefix begins the name of every MCP server's tool.
const serverPrefix = "mcp__"

// ParseServers gives a kit's MCP servers, for a workspace. Their only variables are the kit's secrets.
func (k Kit) ParseServers(secrets map[string]string, dir string) ([]config.Server, error) {
	if len(k.Servers) == 0 {
		return nil, nil
	}
	var variables config.Env
	for _, name := range k.Secrets {
		variables = append(variables, name+"="+secrets[name])
	}
	data, err := json.Marshal(map[string]any{"mcpServers": k.Servers})
	if err != nil {
		return nil, fmt.Errorf("%w kit: mcp_servers is not JSON", session.ErrInvalid)
	}
	servers, err := config.ParseServers(data, "mcp_servers", variables, dir)
	for i, s := range servers {
		servers[i].Confined = true
		// Any other name would be changed in the names of the server's tools, and permissions would not match them.
		if !plainName(s.Name, maxServerName) || strings.Contains("_"+s.Name+"_", "__") {
			s.Problem = fmt.Sprintf("its name must be 1 to %d letters, digits and -, with single _ between them", maxServerName)
		}
		if s.Problem != "" {
			err = cmp.Or(err, fmt.Errorf("%w kit: MCP server %.80q: %s", session.ErrInvalid, s.Name, s.Problem))
		}
	}
	return servers, err
}
