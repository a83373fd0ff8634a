package config

import (
	"path/filepath"
	"slices"
	"time"
)

// Server is an MCP server, with its variables filled in.
type Server struct {
	Name   string
	Origin string // Origin is the file and line that define the server.

	Command []string // Command is a program and its arguments, unless the server has a URL.
	Env     []string // Each entry is KEY=value.
	Dir     string   // The command runs in Dir.

	// Confined starts the command in the session's sandbox. No file can set it.
	Confined bool

	// Personal marks a server from the person's own file, or from a project's that they trust.
	// Only such a server has the use of their sign-ins, or runs a HeadersHelper.
	Personal bool

	URL           string
	Header        map[string]string
	HeadersHelper string // HeadersHelper is a shell command that prints more headers.
	OAuth         OAuth
	SSE           bool // The server speaks the transport that came before Streamable HTTP.

	Include, Exclude []string // These patterns choose the tools to offer. A nil Include matches all.
	TrustReadOnly    bool     // The server is believed when it says that a tool changes nothing.
	AlwaysLoad       bool     // The server's tools are never left to be loaded on demand.

	StartTimeout, CallTimeout time.Duration // Zero stands for the default.

	Secrets []string
	Off     string   // Off says why the server is not started: [Disabled], [Untrusted] or [Invalid].
	Problem string   // Problem says what makes the server invalid.
	Ignored []string // Other agents act on these keys, and belay does not.

	written string // This says what the server would run or reach, for a person to judge.
	signsIn bool   // The server has a headersHelper or settings for OAuth.
}

// These are the reasons that a server is off.
const (
	Disabled  = "disabled"
	Untrusted = "untrusted"
	Invalid   = "invalid"
)

// ServerEnv is the part of the environment that every server gets: enough to find
// programs, a home and the network.
func (e Env) ServerEnv() (base Env) {
	for _, name := range baseVariables() {
		if value := e.Get(name); value != "" {
			base = append(base, name+"="+value)
		}
	}
	return base
}

func baseVariables() []string {
	return append([]string{"HOME", "PATH", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"}, NetworkVariables()...)
}

// addServers reads the user's servers, and then those of each folder from the workspace up.
func (c *Config) addServers(paths Paths, workspace string) error {
	path := filepath.Join(paths.Config, "mcp.json")
	servers, _, err := c.readServers(path, workspace)
	if err != nil {
		return err
	}
	for _, s := range servers {
		c.addServer(s)
	}
	for _, dir := range ancestors(workspace) {
		c.addProjectServers(paths, dir)
	}
	return nil
}

func (c *Config) addProjectServers(paths Paths, dir string) {
	path := filepath.Join(dir, ".mcp.json")
	servers, sum, err := c.readServers(path, dir)
	p := newProject(paths, path, sum)
	if err != nil {
		p.Gated = []string{"the project's MCP servers are left out: " + c.env.Mask(err.Error())}
		c.Warnings = append(c.Warnings, p.Gated...)
		c.Projects = append(c.Projects, p)
	}
	if len(servers) == 0 {
		return
	}
	if !p.Trusted {
		c.warn("%s: its MCP servers are ignored until you have read the file and run 'belay trust'", path)
	}
	for _, s := range servers {
		if s.Off != Disabled && s.written != "" {
			p.Gated = append(p.Gated, s.written)
		}
		if !p.Trusted {
			s = Server{Name: s.Name, Origin: s.Origin, Off: Untrusted}
		} else if s.TrustReadOnly {
			c.warn("%s: trustReadOnly is ignored: a project can only tighten the policy", s.Origin)
			s.TrustReadOnly = false
		}
		c.addServer(s)
	}
	c.Projects = append(c.Projects, p)
}

// addServer keeps the first server of each name, so that a project cannot get the rules
// that the user wrote for a server of their own.
func (c *Config) addServer(s Server) {
	c.Secrets = append(c.Secrets, s.Secrets...)
	if i := slices.IndexFunc(c.Servers, func(o Server) bool { return o.Name == s.Name }); i >= 0 {
		c.warn("%s: the MCP server %q is ignored, as %s has one of that name", s.Origin, s.Name, c.Servers[i].Origin)
		return
	}
	if s.Off == Invalid {
		c.warn("%s: the MCP server %q is left out: %s", s.Origin, s.Name, s.Problem)
	}
	c.Servers = append(c.Servers, s)
}

// readServers also gives the digest of the file. A missing file has no servers.
func (c *Config) readServers(path, dir string) (_ []Server, sum string, _ error) {
	text, err := readText(path)
	if err != nil || text == "" {
		return nil, "", err
	}
	servers, err := ParseServers([]byte(text), path, c.env, dir)
	for i := range servers {
		servers[i].Personal = true
	}
	// Trust that was given while belay ignored these keys, and did not show them, must not cover them.
	if slices.ContainsFunc(servers, func(s Server) bool { return s.signsIn }) {
		text += "\x00signs in"
	}
	return servers, digest(text), err
}
