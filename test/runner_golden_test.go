package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// goldenRequest points every host that a fixture names at the mocks.
func (w *world) goldenRequest(name string, p *platform) string {
	text := strings.ReplaceAll(w.agentaGolden(name), "https://api.openai.com/v1", w.model.URL)
	return regexp.MustCompile(`https://[^/"]+`).ReplaceAllString(text, p.url)
}

// sameShape checks that got has want's fields with the same types, and that its events do too.
func (w *world) sameShape(what string, got, want any) {
	w.Helper()
	switch want := want.(type) {
	case args:
		got, _ := got.(args)
		w.equal(what, asText(slices.Sorted(maps.Keys(got))), asText(slices.Sorted(maps.Keys(want))))
		for key := range want {
			w.sameShape(what+"."+key, got[key], want[key])
		}
	case []any:
		got, _ := got.([]any)
		for _, element := range want {
			typ := element.(args)["type"]
			if i := slices.IndexFunc(got, func(e any) bool { return e.(args)["type"] == typ }); i >= 0 {
				w.sameShape(what+"."+asText(typ), got[i], element)
			} else if typ != nil { // The fixtures hold one event with no type, for clients to drop.
				w.Errorf("%s lacks %v", what, typ)
			}
		}
	default:
		w.equal(what, fmt.Sprintf("%T", got), fmt.Sprintf("%T", want))
	}
}

func (w *world) object(text string) (v args) {
	w.Helper()
	w.must(json.Unmarshal([]byte(text), &v))
	return v
}

func TestRunnerGoldenRequests(t *testing.T) {
	for _, c := range []struct{ dir, harness, tools, sent string }{
		{"a-2026-06", "pi", "get_user read write", `"arguments":{}`},
		{"b-v0.113.0", "pi_core", "bash edit get_user get_weather glob grep job read write", `"workflow_variant_id":"var_abc"`},
	} {
		t.Run(c.harness, func(t *testing.T) {
			w := newWorld(t, calls(use("get_user", args{})), say("Hello!"), reply{Status: 404, Body: `{"error":{"message":"model\nexploded"}}`})
			if c.harness == "pi_core" {
				needSandbox(t)
			}
			p := w.platform()
			request := w.goldenRequest(c.dir+"/run_request."+c.harness+".json", p)
			r := w.runnerStdio(0, request)
			w.sameShape("result", w.object(r.raw), w.object(w.agentaGolden(c.dir+"/run_result.ok.json")))
			w.equal("result", r.Output+" "+r.SessionID+" "+r.TraceID, "Hello! sess-1 0af7651916cd43dd8448eb211c80319c")
			w.equal("events", r.types(), "tool_call tool_result message usage done")

			asked := w.lastRequest()
			w.equal("key", asked.Header.Get("Authorization"), "Bearer sk-test")
			w.equal("tools", strings.Join(asked.Tools, " "), c.tools)
			w.has(asked.Messages[0].Content, "You are Pi.", "Be terse.", "You are a helpful assistant.")
			w.has(w.seen(), "user: hi\n", "tool: from the platform")
			w.has(asText(p.got("/tools/call")), "Access tok-123", "GET_THE_AUTHENTICATED_USER")
			w.has(strings.Join(p.got("/tools/call"), ""), c.sent)
			w.equal("batches", len(p.got("/v1/traces Access tok-123")), 1)
			w.has(strings.Join(p.got("/v1/traces"), ""), "gen_ai.agent.name", c.harness, "session.id", "sess-1")

			r = w.runnerStdio(1, request)
			w.sameShape("failure", w.object(r.raw), w.object(w.agentaGolden(c.dir+"/run_result.error.json")))
			w.has(r.Error, "model exploded")
		})
	}
}

func TestRunnerRefusesTheGoldenAttachment(t *testing.T) {
	w := newWorld(t)
	w.has(w.runnerStdio(1, w.goldenRequest("b-v0.113.0/run_request.attachment.json", w.platform())).Error, "attachment")
}

func TestRunnerGoldenRedaction(t *testing.T) {
	var golden struct {
		KnownSecrets    []string
		Input, Expected json.RawMessage
	}
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N == 0 {
			return calls(call{Tool: "ping", Input: asText(args{"value": golden.Input})})
		}
		return say(asText(golden.Input))
	})
	w.must(json.Unmarshal([]byte(w.agentaGolden("b-v0.113.0/redaction.known_value.json")), &golden))
	r := w.runnerStdio(0, args{
		"permissions": args{"default": "allow"}, "messages": []args{userSays("leak")},
		"customTools":  []args{{"name": "ping"}},
		"secrets":      args{"A_KEY": golden.KnownSecrets[0], "DATABASE": golden.KnownSecrets[1]},
		"toolCallback": args{"endpoint": w.platform().url, "authorization": golden.KnownSecrets[2]},
	}, "--stream")
	want := asText(w.object(string(golden.Expected)))
	w.equal("output", asText(w.object(r.Output)), want)
	w.equal("deltas", r.field("message_delta", "delta"), r.Output)
	w.lacks(r.field("tool_call", "input"), "9f8e7d6c5b4a", "hunter2")
}

func TestRunnerGoldenPermissions(t *testing.T) {
	w := scriptedWorld(t, callsOnce(use("fetch", args{})))
	var golden struct {
		Cases []struct {
			Name     string
			Gate     struct{ ReadOnlyHint, SpecPermission any }
			Plan     args
			Expected struct{ Verdict string }
			Python   bool // Such a case needs only a tool's spec and the plan.
		}
	}
	w.must(json.Unmarshal([]byte(w.agentaGolden("b-v0.113.0/permission_decisions.json")), &golden))
	s, p, ran := w.runnerServer(), w.platform(), 0
	for _, c := range golden.Cases {
		if !c.Python {
			continue
		}
		before := len(p.got("/"))
		r := s.run(args{
			"permissions": c.Plan, "messages": []args{userSays("go")}, "toolCallback": args{"endpoint": p.url},
			"customTools": []args{{"name": "fetch", "readOnly": c.Gate.ReadOnlyHint, "permission": c.Gate.SpecPermission}},
		})
		got := asText([]any{len(p.got("/")) - before, r.StopReason, r.field("tool_result", "denied")})
		w.equal(c.Name, got, map[string]string{"allow": `[1,"end_turn",""]`, "deny": `[0,"end_turn","true"]`, "pendingApproval": `[0,"paused",""]`}[c.Expected.Verdict])
		ran++
	}
	w.equal("some cases ran", ran > 0, true)
}

// callsOnce is a model that makes these calls after each prompt, and then says what came of the last.
func callsOnce(cs ...call) func(modeltest.Request) reply {
	return func(r modeltest.Request) reply {
		if last := r.Messages[len(r.Messages)-1]; last.Role == "tool" {
			return say("Got: " + last.Content)
		}
		return calls(cs...)
	}
}
