package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/session"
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
	return append([]string{"HOME", "PATH", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"}, sandbox.NetworkVariables()...)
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

const (
	maxServers = 200

	// maxBrackets bounds nesting, on which the parser has no limit.
	maxBrackets = 50_000
)

// ParseServers reads an mcpServers object, or a document that holds one. Messages call it by
// the name origin. Variables come from env, and dir is where commands run. A server that is
// wrong in itself comes back as [Invalid], and causes no error.
func ParseServers(data []byte, origin string, env Env, dir string) ([]Server, error) {
	place := func(v hujson.Value) string {
		return fmt.Sprint(origin, ":", 1+bytes.Count(data[:v.StartOffset], []byte("\n")))
	}
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxBrackets {
		return nil, fmt.Errorf("%w config: %s has over the limit of %d lists and objects", session.ErrInvalid, origin, maxBrackets)
	}
	text := slices.Concat(data, []byte("\n")) // The newline ends a comment on the last line.
	root, err := hujson.Parse(text)
	if err != nil {
		if _, blank := hujson.Parse(append(text, '0')); blank == nil && !bytes.ContainsAny(data, "{[") {
			return nil, nil
		}
		return nil, fmt.Errorf("%w config: %s:%s", session.ErrInvalid, origin, jsonSyntax(data, err))
	}
	members, ok := serverMembers(root)
	if !ok {
		return nil, fmt.Errorf(`%w config: %s: write it as {"mcpServers": {"NAME": {"command": "..."}}}`, session.ErrInvalid, place(root))
	}
	if len(members) > maxServers {
		return nil, fmt.Errorf("%w config: %s has over the limit of %d servers", session.ErrInvalid, origin, maxServers)
	}
	var servers []Server
	for _, m := range members {
		var s Server
		e, err := decodeEntry(m.Value)
		if err == nil {
			s, err = e.server(env, dir)
			s.written = memberName(m) + ": " + e.describe()
			s.signsIn, s.Ignored = e.HeadersHelper != "" || e.oauth() != nil, ignoredKeys(m.Value)
		}
		s.Name, s.Origin = memberName(m), place(m.Name)
		if e.Disabled || e.Enabled != nil && !*e.Enabled {
			s.Off = Disabled
		} else if err != nil {
			s.Off, s.Problem = Invalid, err.Error()
		}
		servers = append(servers, s)
	}
	return servers, nil
}

// jsonSyntax words a syntax error as "LINE: what".
func jsonSyntax(data []byte, err error) string {
	line, column, lines := 1, 0, strings.Split(string(data), "\n")
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
	line = max(1, min(line, len(lines)))
	what := err.Error()
	if cause := errors.Unwrap(err); cause != nil {
		what = cause.Error()
	}
	switch text := lines[line-1]; {
	case strings.ContainsAny(text, "“”"):
		what = `text must be in straight quotes, as in "text"`
	case strings.ContainsRune(text, '\u00a0'):
		what = "the line has a no-break space, as text from a web page may"
	case strings.HasPrefix(what, `invalid literal: "`): // The message would quote the text, which may be a secret.
		what = `this text in quotes is not valid; write a backslash as \\, and keep it on one line`
	}
	return fmt.Sprintf("%d: %.200s", line, what)
}

func memberName(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

// serverMembers finds the servers under the keys that agents use, or else at the top.
func serverMembers(root hujson.Value) (members []hujson.ObjectMember, ok bool) {
	top, isObject := root.Value.(*hujson.Object)
	if !isObject {
		return nil, false
	}
	for _, m := range top.Members {
		if name := memberName(m); name == "mcpServers" || name == "servers" {
			inner, isObject := m.Value.Value.(*hujson.Object)
			if !isObject {
				return nil, m.Value.Value.Kind() == 'n'
			}
			members, ok = append(members, inner.Members...), true
		}
	}
	if ok {
		return members, true
	}
	isServer := func(m hujson.ObjectMember) bool {
		return m.Value.Find("/command") != nil || m.Value.Find("/url") != nil
	}
	return top.Members, len(top.Members) == 0 || slices.ContainsFunc(top.Members, isServer)
}

// serverEntry is a server as it is written. Keys that only other agents know are passed over.
type serverEntry struct {
	Type, Command, Cwd      string
	URL, ServerURL, HTTPURL string
	Args                    []scalar
	Env, Headers            map[string]scalar
	HeadersHelper           string
	OAuth, Auth             *oauthEntry
	Disabled                bool
	Enabled                 *bool

	IncludeTools, ExcludeTools, DisabledTools []string
	TrustReadOnly, AlwaysLoad                 bool
	StartTimeout, CallTimeout                 scalar
}

// ignoredKeys finds the keys that choose a server's tools or credentials in another agent.
func ignoredKeys(entry hujson.Value) (found []string) {
	for _, key := range []string{
		"envFile", "env_vars", "http_headers", "env_http_headers", "bearer_token_env_var", "bearerToken", "authProviderType",
		"allowedTools", "enabledTools", "enabled_tools", "disabled_tools",
	} {
		if entry.Find("/"+key) != nil {
			found = append(found, key)
		}
	}
	return found
}

func decodeEntry(v hujson.Value) (e serverEntry, err error) {
	v = v.Clone()
	v.Standardize()
	err = json.Unmarshal(v.Pack(), &e)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return e, errors.New(`write it as {"command": "..."} or {"url": "..."}`)
		}
		err = fmt.Errorf("%s has a JSON %s where none belongs", strings.ToLower(wrong.Field[:1])+wrong.Field[1:], wrong.Value)
	}
	return e, err
}

// scalar is text, or a number or truth value that was left out of its quotes.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if strings.ContainsRune(`"{[n`, rune(data[0])) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}
