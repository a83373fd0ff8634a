package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings/kit"
)

type toolSpec struct {
	Name, Description, Kind, Permission string
	InputSchema, Render                 json.RawMessage
	ReadOnly                            bool
	TimeoutMS                           int64

	CallRef         string
	Call            *kit.Direct
	EphemeralArgs   []string
	ContextBindings map[string]string

	Runtime, Code string
	Env           map[string]string
}

type serverSpec struct {
	Name string

	Transport, Command, URL string
	Args, Tools             []string
	Env                     map[string]string

	Connection struct {
		Type, URL   string
		Headers     map[string]string
		Credentials []credential
	}
	Policy struct {
		Permission string
		Tools      struct {
			Mode  string
			Names []string
		}
	}
}

// secrets holds a run's secrets, by their names in its kit.
type secrets map[string]string

// literal keeps a value from being read as a kit's ${NAME}, which the contract does not have.
func (s secrets) literal(value string) string {
	if !strings.Contains(value, "${") {
		return value
	}
	name := fmt.Sprint("LITERAL_", len(s))
	s[name] = value
	return "${" + name + "}"
}

func (s secrets) literals(values map[string]string) map[string]string {
	kept := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) { // The order gives a request that is sent again the same names.
		kept[name] = s.literal(values[name])
	}
	return kept
}

// present takes null as absent.
func present(value json.RawMessage) json.RawMessage {
	if string(value) == "null" {
		return nil
	}
	return value
}

func (q *request) customTools(s secrets) (tools []kit.Tool, _ error) {
	for _, spec := range q.CustomTools {
		t := kit.Tool{
			Name: spec.Name, Description: spec.Description, Schema: present(spec.InputSchema),
			Kind: cmp.Or(spec.Kind, kit.Callback), ReadOnly: spec.ReadOnly, TimeoutMS: spec.TimeoutMS,
		}
		switch t.Kind {
		case kit.Code:
			t.Runtime, t.Code, t.Env = spec.Runtime, spec.Code, s.literals(spec.Env)
		case kit.Callback:
			t.URL, t.Ref, t.Direct, t.Ephemeral, t.Bindings = q.ToolCallback.Endpoint, spec.CallRef, spec.Call, spec.EphemeralArgs, spec.ContextBindings
			if value := q.ToolCallback.Authorization; value != "" {
				t.Headers = map[string]string{"Authorization": s.literal(value)}
			}
			if t.Direct != nil {
				t.Direct.Body = present(t.Direct.Body)
			}
			if t.URL == "" && t.Name != "" {
				return nil, fmt.Errorf("%w: customTools: %.80q is a callback, and toolCallback has no endpoint", errMalformed, t.Name)
			}
		}
		if err := oneOf("permission", spec.Permission, kit.Allow, kit.Ask, kit.Deny); err != nil {
			return nil, fmt.Errorf("%w: customTools: %w", errMalformed, err)
		}
		tools = append(tools, t)
	}
	alone := kit.Kit{Tools: tools}
	alone.Conceal(maps.Clone(s))
	if err := alone.Check(); err != nil {
		return nil, fmt.Errorf("%w: customTools: %s", errMalformed, strings.TrimPrefix(err.Error(), "invalid kit: "))
	}
	// Dialect A cannot pause for a client's tool.
	return slices.DeleteFunc(tools, func(t kit.Tool) bool { return t.Kind == kit.Client && !q.isB() }), nil
}

// servers gives entries in the form of mcpServers.
func (q *request) servers(s secrets) (map[string]json.RawMessage, error) {
	servers := map[string]json.RawMessage{}
	for _, spec := range q.MCPServers {
		kind, allowed := cmp.Or(spec.Connection.Type, spec.Transport, "stdio"), spec.Policy.Tools
		if err := cmp.Or(oneOf("an MCP transport", kind, "stdio", "http"), oneOf("an MCP tools mode", allowed.Mode, "all", "include")); err != nil {
			return nil, err
		}
		if servers[spec.Name] != nil {
			return nil, errors.New("two MCP servers have one name")
		}
		entry := spec.entry(kind, s)
		switch {
		case allowed.Mode == "include" && len(allowed.Names) == 0:
			entry["excludeTools"] = []string{"*"}
		case allowed.Mode == "include":
			entry["includeTools"] = allowed.Names
		case len(spec.Tools) > 0:
			entry["includeTools"] = spec.Tools
		}
		servers[spec.Name] = encode(entry)
	}
	return servers, nil
}

func (spec serverSpec) entry(kind string, s secrets) map[string]any {
	if kind == "stdio" {
		args := []string{}
		for _, arg := range spec.Args {
			args = append(args, s.literal(arg))
		}
		return map[string]any{"command": spec.Command, "args": args, "env": s.literals(spec.Env)}
	}
	headers := s.literals(spec.Connection.Headers)
	for _, c := range spec.Connection.Credentials {
		headers[c.Binding.Name] = s.literal(c.Value)
	}
	return map[string]any{"type": kind, "url": cmp.Or(spec.Connection.URL, spec.URL), "headers": headers}
}

// skillSpec is a whole skill or, in dialect A, only its place.
type skillSpec struct {
	place string

	Name, Description, Body                      string
	Files                                        []kit.File
	DisableModelInvocation, AllowExecutableFiles bool
}

// UnmarshalJSON takes a string as a place.
func (s *skillSpec) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &s.place)
	}
	type fields skillSpec
	return json.Unmarshal(data, (*fields)(s))
}

func (q *request) skills() (skills []kit.Skill) {
	for _, s := range q.Skills {
		if s.place != "" {
			continue
		}
		skill := kit.Skill{Name: s.Name, Description: s.Description, Body: s.Body, Manual: s.DisableModelInvocation}
		for _, f := range s.Files {
			f.Executable = f.Executable && s.AllowExecutableFiles
			skill.Files = append(skill.Files, f)
		}
		skills = append(skills, skill)
	}
	return skills
}

// findSkills adds the skills that are given by path. A name needs nothing: the server's own skills are always on offer.
func (n *run) findSkills(specs []skillSpec) error {
	for _, s := range specs {
		if !filepath.IsAbs(s.place) {
			continue
		}
		skill, err := n.sessions.SkillAt(s.place)
		if _, statErr := os.Stat(s.place); errors.Is(err, fs.ErrNotExist) || errors.Is(statErr, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		n.kit.Skills = append(n.kit.Skills, skill)
	}
	return nil
}
