package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

const (
	maxName        = 64
	maxServerName  = 32
	maxDescription = 8000
	maxSchema      = 128 << 10
)

// offering is what belay makes of a listing.
type offering struct {
	tools        []tool.Tool
	instructions string
	problems     []string
	needTasks    []string // These tools are left out because they run only as tasks, which is nobody's mistake.
}

// offer makes tools of those in a list that the config chooses, and says why any cannot be offered.
func (s *server) offer(list listing) offering {
	o := offering{instructions: strings.TrimSpace(s.opts.Mask(list.Instructions)), problems: s.unmatched(list.Tools)}
	taken := map[string]bool{}
	for _, t := range list.Tools {
		isIncluded := s.def.Include == nil || matches(s.def.Include, t.Name)
		if !isIncluded || matches(s.def.Exclude, t.Name) {
			continue
		}
		if t.needsTasks() {
			o.needTasks = append(o.needTasks, t.Name)
			continue
		}
		offered, err := s.adapt(t)
		if err == nil && taken[offered.Name] {
			err = errors.New("another has its name")
		}
		if err != nil {
			o.problems = append(o.problems, fmt.Sprintf("has a tool %.100q that is left out: %v", t.Name, err))
			continue
		}
		o.tools = append(o.tools, offered)
		taken[offered.Name] = true
	}
	return o
}

func matches(patterns []string, name string) bool {
	flat := strings.NewReplacer("/", "\x00").Replace // To a pattern, a slash is like any character.
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(flat(pattern), flat(name))
		return ok
	})
}

func (s *server) adapt(t listedTool) (tool.Tool, error) {
	// The schema's keys are sorted, since some servers give them in another order at each start.
	schema := []byte(`{"type":"object"}`)
	if decoded, _ := tool.DecodeJSON(t.InputSchema); decoded != nil {
		schema = tool.EncodeJSON(decoded)
	}
	schema = []byte(s.opts.Mask(string(schema)))
	args, err := readArguments(schema)
	if err != nil {
		return tool.Tool{}, err
	}
	schema, originals := args.portable(schema)
	return tool.Tool{
		Tool: model.Tool{
			Name:        toolName(s.def.Name, t.Name),
			Description: fmt.Sprintf("%.*s", maxDescription, s.opts.Mask(cmp.Or(t.Description, t.Title))),
			Schema:      schema,
		},
		ReadOnly:  s.def.TrustReadOnly && t.Annotations != nil && t.Annotations.ReadOnlyHint,
		Unchecked: !tool.Checkable(schema),
		OnDemand:  !s.def.AlwaysLoad,
		Styled:    true,
		Prepare: tool.Typed(func(input map[string]json.RawMessage) (tool.Action, error) {
			maps.DeleteFunc(input, args.omitted)
			for alias, name := range originals {
				if value, given := input[alias]; given {
					input[name] = value
					delete(input, alias)
				}
			}
			return tool.Action{Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
				return s.call(ctx, t.Name, input, call.Progress)
			}}, nil
		}),
	}, nil
}

// toolName depends on nothing but the two names, so it stays as other tools come and go.
func toolName(server, name string) string {
	prefix := toolPrefix(server)
	return prefix + fit(name, provider.ToolName(name), maxName-len(prefix))
}

// toolPrefix never has "__" in the server's part, so a rule for one server cannot match another's tools.
func toolPrefix(server string) string {
	plain := provider.ToolName(server)
	plain = strings.Join(strings.FieldsFunc(plain, func(r rune) bool { return r == '_' }), "_")
	return tool.ServerPrefix + fit(server, cmp.Or(plain, "unnamed"), maxServerName) + "__"
}

// fit marks a name that had to be changed or cut with a hash of the original.
func fit(original, plain string, room int) string {
	if plain == original && len(plain) <= room {
		return plain
	}
	sum := sha256.Sum256([]byte(original))
	suffix := fmt.Sprintf("-%x", sum[:4])
	return plain[:min(len(plain), room-len(suffix))] + suffix
}

// arguments is the top of a tool's schema.
type arguments struct {
	Type       any                        `json:"type"`
	Properties map[string]json.RawMessage `json:"properties"`
	Required   []string                   `json:"required"`
}

// readArguments refuses a schema for which a provider would refuse the whole request.
func readArguments(schema []byte) (args arguments, err error) {
	if len(schema) > maxSchema {
		return args, fmt.Errorf("its schema is over the limit of %d KiB", maxSchema>>10)
	}
	err = json.Unmarshal(schema, &args)
	if kind, named := args.Type.(string); err != nil || named && kind != "object" {
		return args, errors.New("its schema is not that of an object")
	}
	if bytes.Count(schema, []byte(`"$ref":"`)) > bytes.Count(schema, []byte(`"$ref":"#`)) {
		return args, errors.New("its schema refers to another document")
	}
	return args, nil
}

// portable renames the arguments that not every provider takes, such as "$filter". It also gives the names that they stand for.
func (a *arguments) portable(schema []byte) (_ []byte, originals map[string]string) {
	originals = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(a.Properties)) {
		if dotless := strings.ReplaceAll(name, ".", "_"); provider.ToolName(dotless) != dotless {
			alias := fit(name, provider.ToolName(name), maxName)
			originals[alias] = name
			a.Properties[alias] = a.Properties[name]
			delete(a.Properties, name)
			if i := slices.Index(a.Required, name); i >= 0 {
				a.Required[i] = alias
			}
		}
	}
	decoded, _ := tool.DecodeJSON(schema)
	top, isObject := decoded.(map[string]any)
	if len(originals) == 0 || !isObject {
		return schema, nil
	}
	top["properties"] = a.Properties
	if a.Required != nil {
		top["required"] = a.Required
	}
	schema, _ = json.Marshal(top) // The schema has just been decoded.
	return schema, originals
}

// omitted reports a null that a model wrote for an argument that it meant to leave out.
func (a arguments) omitted(name string, value json.RawMessage) bool {
	property, known := a.Properties[name]
	return known && string(value) == "null" && !slices.Contains(a.Required, name) && !bytes.Contains(property, []byte(`"null"`))
}

// unmatched reports the entries that choose no tool, such as a misspelt one that was to keep a tool from the model.
func (s *server) unmatched(tools []listedTool) (problems []string) {
	if len(tools) == 0 {
		return nil
	}
	check := func(key string, patterns []string) {
		for _, pattern := range patterns {
			if !slices.ContainsFunc(tools, func(t listedTool) bool { return matches([]string{pattern}, t.Name) }) {
				problems = append(problems, fmt.Sprintf("has no tool that matches %.100q in its %s, which goes by the server's own names, such as %.100q",
					pattern, key, tools[0].Name))
			}
		}
	}
	check("includeTools", s.def.Include)
	check("excludeTools", s.def.Exclude)
	return problems
}

// mistakes reports what a server's config asks for, and does not get.
func (s *server) mistakes() (problems []string) {
	for _, key := range s.def.Ignored {
		problems = append(problems, fmt.Sprintf("has the key %q, which belay ignores", key))
	}
	if s.def.HeadersHelper != "" && !s.def.Personal {
		problems = append(problems, "has a headersHelper, which is ignored: one runs only from mcp.json or a trusted .mcp.json")
	}
	// A command names a variable as in "docker run -e NAME", or as "$NAME" in a script.
	for _, name := range s.withheldIn(strings.Join(append(slices.Clone(s.def.Command), s.def.HeadersHelper), " ")) {
		problems = append(problems, "names a variable that it does not get: "+withheldAdvice(name))
	}
	return problems
}

// withheldIn gives the variables with credentials that a text names without setting, and that the server lacks.
func (s *server) withheldIn(text string) (names []string) {
	if !s.def.Personal {
		return nil
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, name := range s.opts.Withheld {
		isNamed := slices.Contains(words, name) || strings.Contains(text+" ", " -e"+name+" ")
		isGiven := slices.ContainsFunc(s.def.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		if isNamed && !isGiven && !strings.Contains(text, name+"=") {
			names = append(names, name)
		}
	}
	return names
}

func withheldAdvice(name string) string {
	return fmt.Sprintf(`%[1]s is withheld as a credential; to pass it on, add "env": {"%[1]s": "${%[1]s}"}`, name)
}
