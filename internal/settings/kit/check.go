package kit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// These are the limits of a kit.
const (
	maxText       = 1 << 20 // This bounds instructions, a description, code, a skill's body and the context.
	maxSchema     = 128 << 10
	maxTools      = 1000
	maxSkills     = 1000
	maxFiles      = 5000 // This bounds the files of one skill.
	maxAgentFiles = 100
	maxRules      = 10_000
	maxSecrets    = 10_000
	maxName       = 64
	maxServerName = 32
	maxTimeoutMS  = 24 * 60 * 60 * 1000
)

// Check refuses, with [session.ErrInvalid], a kit that can never work.
func (k Kit) Check() error {
	err := cmp.Or(
		atMost(maxText, len(k.Instructions), "bytes of instructions"), atMost(maxText, len(k.System), "bytes of system"),
		atMost(maxText, len(k.Context), "bytes of context"), atMost(maxTools, len(k.Tools), "tools"),
		atMost(maxSkills, len(k.Skills), "skills"), atMost(maxSecrets, len(k.Secrets), "secrets"),
		atMost(maxRules, len(k.Permissions.Rules)+len(k.Permissions.Tools), "permissions"),
	)
	if err == nil {
		err = cmp.Or(k.checkNames(), k.checkAgentFiles(), object("context", k.Context), k.Permissions.check(),
			k.checkReferences("the endpoint's key", k.Endpoint.Key), k.checkHeaders(k.Endpoint.Headers),
			each("tool", k.Tools, func(t Tool) (string, error) { return t.Name, k.checkTool(t) }),
			each("skill", k.Skills, func(s Skill) (string, error) { return strings.ToLower(s.Name), s.check() }))
	}
	if err != nil {
		return fmt.Errorf("%w kit: %w", session.ErrInvalid, err)
	}
	standIns := map[string]string{}
	for _, name := range k.Secrets {
		standIns[name] = "0" // A digit fits anywhere in a URL but its scheme.
	}
	_, err = k.ParseServers(standIns, "/")
	return err
}

func (k Kit) checkAgentFiles() error {
	for name, content := range k.AgentFiles {
		if !filepath.IsLocal(name) || strings.ContainsRune(name, 0) {
			return fmt.Errorf("the agent's file %.200q must have a path inside its home", name)
		}
		if err := atMost(maxText, len(content), "bytes in a file of the agent's"); err != nil {
			return err
		}
	}
	return atMost(maxAgentFiles, len(k.AgentFiles), "files of the agent's")
}

func atMost(limit, n int, what string) error {
	if n > limit {
		return fmt.Errorf("it has over the limit of %d %s", limit, what)
	}
	return nil
}

// each checks things whose names must differ.
func each[T any](what string, things []T, check func(T) (name string, _ error)) error {
	taken := map[string]bool{}
	for _, thing := range things {
		name, err := check(thing)
		if taken[name] {
			err = errors.New("another has its name")
		}
		taken[name] = true
		if err != nil {
			return fmt.Errorf("%s %.80q: %w", what, name, err)
		}
	}
	return nil
}

func object(what string, data json.RawMessage) error {
	if len(data) > 0 && json.Unmarshal(data, new(map[string]json.RawMessage)) != nil {
		return fmt.Errorf("its %s must be a JSON object", what)
	}
	return nil
}

func plainName(name string, limit int) bool {
	return name != "" && len(name) <= limit && !strings.ContainsFunc(name, func(r rune) bool { return !isWord(r) && r != '-' })
}

func (k Kit) checkNames() error {
	for _, name := range *cmp.Or(k.Builtins, new([]string)) {
		if _, ok := Builtin(name); !ok {
			return fmt.Errorf("%.80q is not a built-in tool", name)
		}
	}
	for _, name := range k.Secrets {
		if !slices.Equal(references("${"+name+"}"), []string{name}) {
			return fmt.Errorf("a secret cannot be named %.80q: use letters, digits and _", name)
		}
	}
	return nil
}

func (k Kit) checkReferences(what, value string) error {
	for _, name := range references(value) {
		if !slices.Contains(k.Secrets, name) {
			return fmt.Errorf("%s has ${%.80s}, which is not among the secrets", what, name)
		}
	}
	return nil
}

func (k Kit) checkHeaders(headers map[string]string) error {
	return each("header", slices.Sorted(maps.Keys(headers)), func(name string) (string, error) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(headers[name]) {
			return name, errors.New("it has a character that no header can")
		}
		if strings.EqualFold(name, "Host") {
			return name, errors.New("only the URL names the host")
		}
		return strings.ToLower(name), k.checkReferences("it", headers[name])
	})
}

func (s Skill) check() error {
	if !plainName(strings.ReplaceAll(s.Name, ".", "-"), maxName) {
		return fmt.Errorf("its name must be 1 to %d letters, digits and ._-", maxName)
	}
	if err := cmp.Or(atMost(maxText, len(s.Body)+len(s.Description), "bytes of text"), atMost(maxFiles, len(s.Files), "files")); err != nil {
		return err
	}
	isFile := map[string]bool{}
	for _, f := range s.Files {
		isFile[path.Clean(f.Path)] = true
	}
	return each("file", s.Files, func(f File) (string, error) {
		const maxPath = 1024
		name := path.Clean(f.Path)
		if !fs.ValidPath(name) || name == "." || len(name) > maxPath || strings.ContainsAny(name, "\x00\\") {
			return f.Path, fmt.Errorf("its path must stay inside the skill, and have at most %d bytes", maxPath)
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if isFile[dir] {
				return name, errors.New("its folder is also a file")
			}
		}
		return name, nil
	})
}

func (p Permissions) check() error {
	given := slices.Concat(slices.Collect(maps.Values(p.Tools)), slices.Collect(maps.Values(p.Servers)))
	for _, rule := range p.Rules {
		if rule.Pattern == "" {
			return errors.New("a rule has no pattern")
		}
		open := strings.Index(rule.Pattern, "(")
		matchesNothing := open == 0 || open > 0 && !strings.HasSuffix(rule.Pattern, ":*)")
		if matchesNothing && rule.Permission != Allow { // Such a rule would forbid nothing.
			return fmt.Errorf("the rule %.80q must be Name or Name(prefix:*)", rule.Pattern)
		}
		given = append(given, rule.Permission)
	}
	if p.Default != "" && p.Default != AllowReads {
		given = append(given, p.Default)
	}
	for _, permission := range given {
		if permission != Allow && permission != Ask && permission != Deny {
			return fmt.Errorf("a permission is %.40q, not allow, ask or deny", permission)
		}
	}
	return nil
}

// ContextPrefix begins the value of a binding.
const ContextPrefix = "$ctx."

func (k Kit) checkTool(t Tool) error {
	var schema struct{ Type any }
	switch {
	case !plainName(t.Name, maxName) || strings.HasPrefix(t.Name, serverPrefix):
		return fmt.Errorf("its name must be 1 to %d letters, digits, _ and -, and not begin with %s", maxName, serverPrefix)
	case t.TimeoutMS < 0 || t.TimeoutMS > maxTimeoutMS:
		return fmt.Errorf("its timeout must be 0 to %d ms", maxTimeoutMS)
	case len(t.Schema) > 0 && json.Unmarshal(t.Schema, &schema) != nil, schema.Type != nil && schema.Type != "object":
		return errors.New("its schema must be that of an object")
	}
	err := cmp.Or(atMost(maxSchema, len(t.Schema), "bytes of schema"), atMost(maxText, len(t.Description)+len(t.Code), "bytes of text"))
	switch t.Kind {
	case Callback:
		return cmp.Or(err, t.checkCallback(), k.checkHeaders(t.Headers))
	case Code:
		return cmp.Or(err, k.checkCode(t))
	case Client:
		return err
	}
	return fmt.Errorf("its kind is %.40q, not callback, code or client", t.Kind)
}

func (k Kit) checkCode(t Tool) error {
	if !slices.Contains([]string{"", "python", "node"}, t.Runtime) {
		return fmt.Errorf("its runtime is %.40q, not python or node", t.Runtime)
	}
	if strings.TrimSpace(t.Code) == "" {
		return errors.New("it has no code")
	}
	return each("variable", slices.Sorted(maps.Keys(t.Env)), func(name string) (string, error) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(t.Env[name], 0) {
			return name, errors.New("no environment can hold it")
		}
		return name, k.checkReferences("it", t.Env[name])
	})
}

func (t Tool) checkCallback() error {
	u, err := url.Parse(t.URL)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("its url must begin with http:// or https:// and a host")
	case u.User != nil || references(t.URL) != nil:
		return errors.New("its url cannot hold a secret; put that in a header")
	case t.Direct == nil:
		return checkBindings(t.Bindings)
	case !slices.Contains([]string{"GET", "POST", "PUT", "DELETE"}, t.Direct.Method):
		return fmt.Errorf("its method is %.40q, not GET, POST, PUT or DELETE", t.Direct.Method)
	case t.Direct.ArgsInto != "" && !dotted(t.Direct.ArgsInto):
		return fmt.Errorf("%.80q is not a dotted path", t.Direct.ArgsInto)
	}
	_, err = t.DirectURL(t.Direct.Path)
	return cmp.Or(err, object("body", t.Direct.Body), checkBindings(t.Bindings), checkBindings(t.Direct.Context))
}

func checkBindings(bindings map[string]string) error {
	return each("binding", slices.Sorted(maps.Keys(bindings)), func(to string) (string, error) {
		if from, ok := strings.CutPrefix(bindings[to], ContextPrefix); !ok || !dotted(from) || !dotted(to) {
			return to, errors.New("it must lead from a dotted path to " + ContextPrefix + "PATH")
		}
		return to, nil
	})
}

func dotted(path string) bool {
	const deepest = 64
	return !strings.Contains("."+path+".", "..") && strings.Count(path, ".") < deepest
}

// DirectURL gives the URL of a path at a callback's origin. If the callback is
// at MOUNT/tools/call, the path must be under MOUNT: its headers are for that API.
func (t Tool) DirectURL(path string) (string, error) {
	base, err := url.Parse(t.URL)
	if err != nil {
		return "", err
	}
	u, err := url.Parse(path)
	isRooted := strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//")
	if err != nil || !isRooted || strings.Contains(path, " ") || strings.Contains(u.Path+"/", "/../") || strings.Contains(u.Path+"/", "/./") || strings.Contains(u.Path, `\`) {
		return "", fmt.Errorf("the path %.200q must begin with one / and have no dots for a folder, backslash or space", path)
	}
	if mount, ok := strings.CutSuffix(base.Path, "/tools/call"); ok && !strings.HasPrefix(u.Path+"/", mount+"/") {
		return "", fmt.Errorf("the path %.200q must be under %s, as the callback is", path, mount)
	}
	u.Scheme, u.Host = base.Scheme, base.Host
	return u.String(), nil
}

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
