package kit

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// These are the values of a permission. Only a default can be AllowReads.
const (
	Allow      = "allow"
	Ask        = "ask"
	Deny       = "deny"
	AllowReads = "allow_reads"
)

// Call is what [Permissions] judge.
type Call struct {
	Tool     string
	Via      string // Via names the tool that was called, if this is one part of its call.
	Input    json.RawMessage
	ReadOnly bool
}

// Verdict gives [Allow], [Ask] or [Deny]. With no default, what nothing else fits is allowed.
func (p Permissions) Verdict(c Call) string {
	var byTool, byServer, byRule string
	for name, permission := range p.Tools {
		if c.named(name) {
			byTool = stricter(byTool, permission)
		}
	}
	if rest, ok := strings.CutPrefix(c.Tool, serverPrefix); ok {
		server, _, _ := strings.Cut(rest, "__")
		byServer = p.Servers[server]
	}
	for _, rule := range p.Rules {
		if c.fits(rule.Pattern) {
			byRule = stricter(byRule, rule.Permission)
		}
	}
	for _, verdict := range []string{byTool, byServer, byRule, p.Default} {
		if verdict == AllowReads && !c.ReadOnly {
			return Ask
		}
		if verdict != "" && verdict != AllowReads {
			return verdict
		}
	}
	return Allow
}

func stricter(a, b string) string {
	if order := []string{Allow, Ask, Deny}; slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

func (c Call) named(name string) bool {
	builtin, ok := Builtin(name)
	return name == c.Tool || ok && (builtin == c.Tool || builtin == c.Via)
}

func (c Call) fits(pattern string) bool {
	name, prefix, narrow := strings.Cut(pattern, "(")
	if !narrow || !c.named(name) {
		return c.named(pattern)
	}
	prefix, wellFormed := strings.CutSuffix(prefix, ":*)")
	text, found := c.firstText()
	return wellFormed && found && strings.HasPrefix(text, prefix)
}

// firstText finds the first argument that is text. For a built-in tool that is the
// argument that the schema lists first, so that a model gains nothing by their order.
func (c Call) firstText() (text string, found bool) {
	main := map[string]string{
		"bash": "command", "read": "path", "write": "path", "edit": "path", "glob": "pattern", "grep": "pattern", "web_fetch": "url",
	}[c.Tool]
	args := json.NewDecoder(bytes.NewReader(c.Input))
	if open, _ := args.Token(); open != json.Delim('{') {
		return "", false
	}
	for args.More() {
		var value any
		key, err := args.Token()
		if err != nil || args.Decode(&value) != nil {
			break
		}
		if s, isText := value.(string); isText && (main == "" || key == main) {
			text, found, main = s, true, key.(string) // If a key is repeated, its last value counts.
		}
	}
	return text, found
}

// Builtin gives belay's name for a built-in tool, which may be named in any case, or as Pi or Claude Code names it.
func Builtin(name string) (string, bool) {
	switch name = strings.ToLower(name); name {
	case "find", "ls":
		return "glob", true
	case "web_fetch", "webfetch":
		return "web_fetch", true
	case "read", "write", "edit", "glob", "grep", "bash", "job", "task", "update_plan", "apply_patch":
		return name, true
	}
	return "", false
}

// Offers reports whether a session is offered a built-in tool.
func (k Kit) Offers(builtin string) bool {
	return k.Builtins == nil || slices.ContainsFunc(*k.Builtins, Call{Tool: builtin}.named)
}
