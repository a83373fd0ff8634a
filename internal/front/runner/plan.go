package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// maxRun is the limit that dialect B puts on a run.
const maxRun = 11 * time.Hour

// plan is a request in belay's terms.
type plan struct {
	conversation
	replay      replay
	settings    session.Settings // Once the request is admitted, these are the settings that its turn would get.
	kit         kit.Kit
	private     service.Private
	traceparent string
	turnKey     string // If the request has a turnId, this key marks the turn that its message begins.
}

func (q *request) plan(server session.Settings, env config.Env) (p plan, err error) {
	s := secrets{}
	tools, err := q.customTools(s)
	if err = cmp.Or(err, q.supported()); err != nil {
		return p, err
	}
	p.kit = kit.Kit{
		System: q.SystemPrompt, Instructions: strings.TrimSpace(q.AppendSystemPrompt + "\n\n" + q.AgentsMd),
		Builtins: new(q.builtins()), Tools: tools, Skills: q.skills(),
	}
	if q.RunContext != nil {
		p.kit.Context = encode(q.RunContext)
	}
	agent, serverModel := q.agent(server, env)
	var errs [5]error
	p.conversation, errs[0] = q.conversation()
	p.settings, p.kit.Endpoint, errs[1] = q.endpoint(serverModel, env)
	p.kit.Servers, errs[2] = q.servers(s)
	p.kit.Permissions, errs[3] = q.permissions(env)
	p.settings.Agent, errs[4] = agent, q.equipAgent(agent, &p.kit)
	if q.Sandbox == "daytona" {
		p.settings.Sandbox = q.Sandbox
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return p, err
	}
	if err := q.SandboxPermission.apply(&p.settings); err != nil {
		return p, err
	}
	p.kit.Endpoint.Key, p.kit.Endpoint.Headers = s.literal(p.kit.Endpoint.Key), s.literals(p.kit.Endpoint.Headers)
	p.kit.Conceal(s)
	p.private.Trace, p.traceparent = q.tracing()
	p.kit.Trace = kit.Trace{OwnCollector: p.private.Trace.Endpoint != "", NoContent: p.private.Trace.NoContent}
	p.private.Secrets = q.allSecrets(s, p.private.Trace)

	p.turnKey = turnKey(q.TurnID, p.text)
	p.replay = replay{history: 24_000}
	if q.isB() {
		p.replay, p.settings.TimeoutMS = replay{history: 100_000, result: 4000}, maxRun.Milliseconds()
	}
	if n, err := strconv.Atoi(env.Get("AGENTA_AGENT_HISTORY_MAX_CHARS")); err == nil && n > 0 {
		p.replay.history = n
	}
	return p, p.kit.Check()
}

// allSecrets returns the secrets that the kit names, and the values that are only to be masked.
func (q *request) allSecrets(s secrets, trace service.Trace) secrets {
	values := slices.Concat(kit.Masked(s), slices.Collect(maps.Values(trace.Headers)))
	for _, variable := range q.keys() {
		if name, value, _ := strings.Cut(variable, "="); !isBaseURL(name) { // A base URL is stored in the settings, so it is no secret.
			values = append(values, value)
		}
	}
	for _, server := range q.MCPServers {
		for _, c := range server.Connection.Credentials {
			values = append(values, c.Value)
		}
	}
	values = withParts(append(values, q.ToolCallback.Authorization))
	slices.Sort(values)
	for i, value := range slices.Compact(values) {
		s[fmt.Sprint("masked ", i)] = value // No kit can name a secret with a space in its name.
	}
	return s
}

func (q *request) tracing() (t service.Trace, traceparent string) {
	t = service.Trace{Agent: q.harness(), Endpoint: q.Trace.Endpoint}
	capture := q.Trace.CaptureContent
	if traceparent = q.Trace.Traceparent; q.Context != nil {
		traceparent = q.Context.Propagation.Traceparent
	}
	if q.Trace.Authorization != "" {
		t.Headers = map[string]string{"Authorization": q.Trace.Authorization}
	}
	if q.Telemetry != nil {
		otlp := q.Telemetry.Exporters.OTLP
		t.Endpoint, t.Headers, capture = otlp.Endpoint, otlp.Headers, q.Telemetry.Capture.Content.Enabled
		maps.DeleteFunc(t.Headers, func(_, value string) bool { return value == "" })
	}
	t.NoContent = capture != nil && !*capture
	return t, traceparent
}

func (q *request) translator(stream bool, emit func(event)) *translator {
	t := &translator{
		b: q.isB(), stream: stream, emit: emit, mask: newMasker(nil, nil), servers: q.MCPServers,
		renders: map[string]json.RawMessage{}, earlier: map[string]state.Call{},
	}
	for _, tool := range q.CustomTools {
		t.renders[tool.Name] = present(tool.Render)
	}
	return t
}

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
		names = append(names, "job") // That tool manages the commands that bash leaves running.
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
