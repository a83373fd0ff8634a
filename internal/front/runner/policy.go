package runner

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

type permissions struct {
	Default string
	Rules   []kit.Rule
}

// builtins lists the tools of belay's own that a run has. Pi's find and ls are both glob.
func (q *request) builtins() []string {
	names := append([]string{}, q.Tools...)
	if q.isB() {
		names = []string{"read", "bash", "edit", "write", "grep", "find", "ls"}
	}
	if slices.Contains(names, "bash") {
		names = append(names, "job") // It manages the commands that bash leaves running.
	}
	return names
}

func (q *request) permissions(env config.Env) (p kit.Permissions, _ error) {
	if env.Get("AGENTA_RIVET_DENY_PERMISSIONS") == "true" {
		return kit.Permissions{Default: "deny", NoAsking: true}, nil
	}
	asked := cmp.Or(q.Permissions, &permissions{})
	p = kit.Permissions{Default: "allow", NoAsking: true, Tools: map[string]string{}, Servers: map[string]string{}}
	if q.isB() {
		p.Default, p.NoAsking = cmp.Or(asked.Default, "allow_reads"), false
	}
	if q.PermissionPolicy == "deny" {
		p.Default = "deny"
	}
	for _, rule := range asked.Rules {
		p.Rules = append(p.Rules, rule)
		if strings.EqualFold(rule.Pattern, "bash") {
			p.Rules = append(p.Rules, kit.Rule{Pattern: "job", Permission: rule.Permission})
		}
	}
	for _, t := range q.CustomTools {
		if t.Permission != "" {
			p.Tools[t.Name] = t.Permission
		}
	}
	for _, s := range q.MCPServers {
		if s.Policy.Permission != "" {
			p.Servers[s.Name] = s.Policy.Permission
		}
	}
	return p, oneOf("permissionPolicy", q.PermissionPolicy, "auto", "deny")
}

type confinement struct {
	Network struct {
		Mode      string
		Allowlist []string
	}
	Filesystem, Enforcement string
}

// apply tightens settings. What the sandbox cannot do is refused, unless the caller asks only for its best effort.
func (c confinement) apply(s *session.Settings) error {
	err := cmp.Or(
		oneOf("sandboxPermission.network.mode", c.Network.Mode, "on", "off", "allowlist"),
		oneOf("sandboxPermission.enforcement", c.Enforcement, "strict", "best_effort"),
	)
	offline := c.Network.Mode == "off" || c.Network.Mode == "allowlist"
	if offline {
		s.Deny = []string{"network"}
	}
	if err != nil || c.Enforcement == "best_effort" {
		return err
	}
	if offline {
		s.Sandbox = cmp.Or(s.Sandbox, "os")
	}
	if c.Network.Mode == "allowlist" && len(c.Network.Allowlist) > 0 {
		return errors.New("sandboxPermission.network.allowlist cannot be enforced")
	}
	return oneOf("sandboxPermission.filesystem", c.Filesystem, "on")
}
