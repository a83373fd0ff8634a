package runner

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

// fits reports whether an open turn, which keeps its settings, may go on with a request's secrets.
func (p plan) fits(s session.Settings) bool {
	was, _ := kit.Parse(s.Kit)
	now, _ := kit.Parse(p.settings.Kit)
	serversOwn := !was.Endpoint.Foreign && !now.Endpoint.Foreign
	deniesMore := slices.ContainsFunc(p.settings.Deny, func(rule string) bool { return !slices.Contains(s.Deny, rule) })
	hidesMore := p.kit.Trace.NoContent && !was.Trace.NoContent || p.kit.Trace.OwnCollector && !was.Trace.OwnCollector
	sameModel := s.Model == p.settings.Model && s.Agent == p.settings.Agent
	sameEndpoint := serversOwn || s.BaseURL == p.settings.BaseURL
	return sameModel && sameEndpoint && s.Sandbox == p.settings.Sandbox && !deniesMore && !hidesMore && powers(was) == powers(p.kit)
}

// powers is what a kit lets a turn do, and where it sends secrets. It leaves out what the model is only told.
func powers(k kit.Kit) string {
	tools, bound := map[string]kit.Tool{}, map[string]json.RawMessage{}
	for _, t := range k.Tools {
		t.Description, t.Schema = "", nil
		tools[t.Name] = t
		for _, from := range slices.AppendSeq(slices.Collect(maps.Values(t.Bindings)), maps.Values(cmp.Or(t.Direct, &kit.Direct{}).Context)) {
			// Every request has a trace of its own.
			if path := strings.Split(strings.TrimPrefix(from, kit.ContextPrefix), "."); path[0] != "trace" {
				bound[from] = valueAt(k.Context, path)
			}
		}
	}
	rest := kit.Kit{Servers: k.Servers, Builtins: k.Builtins, Permissions: k.Permissions, Secrets: k.Secrets, AgentFiles: k.AgentFiles}
	return canonical(encode([]any{tools, bound, rest}))
}

func valueAt(value json.RawMessage, path []string) json.RawMessage {
	for _, key := range path {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(value, &fields) // A value that is not an object has no fields.
		value = fields[key]
	}
	return value
}
