package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/session"
)

// Server is an MCP server, with its variables filled in.
type Server struct {
	Name   string
	Origin string // the file and line that define it

	Command []string // a program and its arguments, unless it has a URL
	Env     []string // KEY=value
	Dir     string   // where the command runs

	// Confined starts the command in the session's sandbox. No file can set it.
	Confined bool

	// Personal marks one from the person's own file, or from a project's that they trust.
	// Only such a server has the use of their sign-ins, or runs a HeadersHelper.
	Personal bool

	URL           string
	Header        map[string]string
	HeadersHelper string // a shell command that prints more headers
	OAuth         OAuth
	SSE           bool // it speaks the transport that came before Streamable HTTP

	Include, Exclude []string // patterns for the tools to offer; a nil Include is all
	TrustReadOnly    bool     // its word that a tool changes nothing counts
	AlwaysLoad       bool     // its tools are never left to be loaded on demand

	StartTimeout, CallTimeout time.Duration // zero for the default

	Secrets []string
	Off     string   // why it is not to be started: [Disabled], [Untrusted] or [Invalid]
	Problem string   // what makes it invalid
	Ignored []string // the keys that other agents act on, and belay does not

	written string // what it would run or reach, for a person to judge
	signsIn bool   // it has a headersHelper or settings for OAuth
}

// The reasons that a server is off.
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
	p := Project{Path: path, digest: sum, record: filepath.Join(paths.Home, "trusted", digest(path))}
	if err != nil {
		p.Gated = []string{"the project's MCP servers are left out: " + c.env.Mask(err.Error())}
		c.Warnings, c.Projects = append(c.Warnings, p.Gated...), append(c.Projects, p)
	}
	if len(servers) == 0 {
		return
	}
	trusted, _ := os.ReadFile(p.record) // what cannot be read is not trust
	if p.Trusted = string(trusted) == p.digest; !p.Trusted {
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

// addServer keeps the first of a name, so that a project cannot come by the rules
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

// readServers also gives the digest of the file. One that is missing is empty.
func (c *Config) readServers(path, dir string) (_ []Server, sum string, _ error) {
	// A project's file may be a link to a pipe, which would never end.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, "", fmt.Errorf("%w config: %s is not a file", session.ErrInvalid, path)
	}
	r, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer r.Close()
	text, cut, err := textfile.Read(r, maxFile)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, err)
	} else if cut {
		return nil, "", fmt.Errorf("%w config: %s is over the limit of %d MiB", session.ErrInvalid, path, maxFile>>20)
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
