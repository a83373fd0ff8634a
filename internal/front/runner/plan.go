package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// maxRun is B's limit on a run.
const maxRun = 11 * time.Hour

// plan is a request in belay's terms.
type plan struct {
	conversation
	replay      replay
	settings    session.Settings // Once the request is admitted, these are the settings that its turn would get.
	asked       settings.Layer
	kit         kit.Kit
	private     service.Private
	traceparent string
	turnKey     string // marks the turn that the request's message begins, if it has a turnId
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

// allSecrets adds, to those that the kit names, the ones that are only to be masked.
func (q *request) allSecrets(s secrets, trace service.Trace) secrets {
	values := slices.Concat(kit.Masked(s), slices.Collect(maps.Values(trace.Headers)))
	for _, variable := range q.keys() {
		if name, value, _ := strings.Cut(variable, "="); !isBaseURL(name) { // which is stored in the settings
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
		s[fmt.Sprint("masked ", i)] = value // no kit can name it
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

func (q *request) translator(stream bool) *translator {
	t := &translator{
		b: q.isB(), stream: stream, mask: newMasker(nil, nil), servers: q.MCPServers,
		renders: map[string]json.RawMessage{}, earlier: map[string]state.Call{},
	}
	for _, tool := range q.CustomTools {
		t.renders[tool.Name] = present(tool.Render)
	}
	return t
}
