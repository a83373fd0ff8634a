//go:build linux

package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
)

// profile says how to launch one agent. Its strings may hold {{placeholders}}.
type profile struct {
	Name  string                     `json:"name"`
	Note  string                     `json:"note"`
	Argv  []string                   `json:"argv"`
	Env   map[string]string          `json:"env"`
	Files map[string]json.RawMessage `json:"files"` // Files go under HOME. Each is a list of lines or a JSON object.
	Tools map[string][]toolMapping   `json:"tools"` // Tools lists the candidates for each kind of call, best first.
}

// toolMapping is an agent's own name and arguments for a tool. {{arg}} stands
// for the command, the path or the pattern.
type toolMapping struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

//go:embed profiles
var profiles embed.FS

func loadProfile(path string) (*profile, error) {
	data, err := profiles.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var p profile
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&p); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if p.Name == "" || len(p.Argv) == 0 {
		return nil, fmt.Errorf("%s: name and argv are required", path)
	}
	return &p, nil
}

// pick maps a neutral call onto the first matching tool that the agent offered.
func (p *profile) pick(c call, offered []string) (name, args string, err error) {
	for _, m := range p.Tools[c.kind] {
		if slices.Contains(offered, m.Name) {
			quoted := quote(c.arg)
			return m.Name, expand(string(m.Args), map[string]string{"arg": quoted[1 : len(quoted)-1]}), nil
		}
	}
	return "", "", fmt.Errorf("profile maps no %s tool among those offered: %v", c.kind, offered)
}

var placeholder = regexp.MustCompile(`\{\{([A-Za-z_]+)\}\}`)

// expand fills each {{name}} from vars, or else from the bench's environment.
func expand(s string, vars map[string]string) string {
	return placeholder.ReplaceAllStringFunc(s, func(m string) string {
		name := m[2 : len(m)-2]
		if v, ok := vars[name]; ok {
			return v
		}
		if v, ok := os.LookupEnv(name); ok {
			return v
		}
		return m
	})
}
