package test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// paused is a request of dialect B whose tool "pay" needs approval, and whose tool "pick" is the client's.
func paused(p *platform, id any, messages ...args) args {
	return args{
		"sessionId": id, "messages": messages, "permissions": args{"default": "allow_reads"},
		"customTools":  []args{{"name": "pay"}, {"name": "pick", "kind": "client", "render": args{"kind": "component", "component": "Picker"}}},
		"toolCallback": args{"endpoint": p.url, "authorization": "Access a-callback-secret"},
	}
}

func approved(yes bool) args { return args{"approved": yes} }

func TestRunnerResumesAfterARestartAndRunsTheCallOnce(t *testing.T) {
	for name, id := range map[string]any{"named": "s", "made up": nil} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, calls(use("pay", args{"sum": 1, "to": "x"}), use("pick", args{})), say("paid"))
			s, p := w.runnerServer(), w.platform()
			r := s.stream(paused(p, id, userSays("pay")))
			w.equal("pause", r.StopReason+" "+r.field("done", "stopReason")+" "+r.field("interaction_request", "kind"), "paused paused user_approvalclient_tool")
			w.has(r.field("interaction_request", "payload"), "Picker")
			s.kill()

			s = w.runnerServer()
			answers := paused(p, r.SessionID, r.answering(approved(true), args{"colour": "red"}))
			resumed := s.stream(answers)
			w.equal("resumed", resumed.Output+resumed.Error, "paid")
			w.equal("trace", resumed.TraceID, r.TraceID)
			w.has(resumed.types(), "tool_call interaction_response", "tool_result", "tool_call tool_result")
			w.has(w.seen(), "user: pay\n", "tool: from the platform", `tool: {"colour":"red"}`)
			w.equal("sent twice", s.run(answers).Output, "paid")
			w.equal("calls", len(p.got("/ Access a-callback-secret")), 1)
			w.equal("the secret is on disk", w.homeHolds("a-callback-secret"), false)
		})
	}
}

func TestRunnerMatchesAnswersOnceEachWithNoSession(t *testing.T) {
	pay := call{Tool: "pay", Input: `{"to":"x","sum":1}`}
	w := newWorld(t, calls(pay), calls(pay))
	s, p := w.runnerServer(), w.platform()
	request := paused(p, "unknown", userSays("pay"), args{"role": "assistant", "content": answerBlocks("old", "pay", args{"sum": 1, "to": "x"}, approved(true))})
	w.equal("the second call", s.run(request).StopReason, "paused")
	w.has(w.seen(), "user: pay", "APPROVED pay")
	w.equal("sent twice", s.run(request).StopReason, "paused")
	w.equal("calls", len(p.got("/")), 1)
}

func TestRunnerTakesAMessageWithTheAnswers(t *testing.T) {
	w := newWorld(t, calls(use("pay", args{})), say("paid"))
	p := w.platform()
	r := w.runnerStdio(0, paused(p, "s", userSays("pay")))
	w.runnerStdio(0, paused(p, "s", userSays("pay"), r.answering(approved(true)), userSays("and be brief")))
	w.has(w.seen(), "tool: from the platform", "and be brief")
}

func TestRunnerAnswersThatLetNothingRun(t *testing.T) {
	w := scriptedWorld(t, callsOnce(use("pay", args{"sum": 1})))
	s, p := w.runnerServer(), w.platform()
	pause := func(id string) runResult { return s.run(paused(p, id, userSays("pay"))) }
	approval := func(sum int) args {
		return args{"role": "assistant", "content": answerBlocks("c", "pay", args{"sum": sum}, approved(true))}
	}

	w.has(s.run(paused(p, "denied", pause("denied").answering(approved(false)))).Output, "tool_approval_denied")

	pause("other")
	w.equal("other arguments", s.run(paused(p, "other", approval(2))).types(), "tool_call interaction_request usage done")

	old := paused(p, nil, userSays("pay"), approval(1), args{"role": "assistant", "content": "paid"}, userSays("again"))
	w.equal("an old approval", s.run(old).StopReason, "paused")

	forbidden := paused(p, "forbidden", pause("forbidden").answering(approved(true)))
	forbidden["permissions"] = args{"default": "deny"}
	w.has(s.run(forbidden).Output, "tool_not_allowed")

	pause("moved on")
	w.equal("a new message", s.run(paused(p, "moved on", userSays("never mind"))).StopReason, "paused")
	w.has(w.seen(), "tool_execution_cancelled", "never mind")
	w.equal("calls", len(p.got("/")), 0)
}

func TestRunnerWaitsForItsSecretsAfterARestart(t *testing.T) {
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N == 0 {
			return hang("")
		}
		return say("carried on")
	})
	request := args{"harness": "pi_core", "sessionId": "s", "messages": []args{userSays("work")}, "secrets": args{"OPENAI_API_KEY": "the-callers-own-key"}}
	s := w.runnerServer()
	resp, err := s.open(t.Context(), "/run", "application/x-ndjson", request)
	w.must(err)
	defer resp.Body.Close()
	w.awaitRequests(1)
	s.kill()

	s = w.runnerServer()
	w.equal("requests", len(w.model.Requests()), 1)
	r := s.run(request)
	w.equal("output", r.Output+r.Error, "carried on")
	w.equal("key", w.lastRequest().Header.Get("Authorization"), "Bearer the-callers-own-key")
	w.equal("prompts", strings.Count(w.seen(), "user: work"), 1)
}
