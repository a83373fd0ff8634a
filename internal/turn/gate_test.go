package turn_test

import (
	"context"
	"testing"
	"time"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/testkit/turntest"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func TestAReadRunsAndAWriteParksUntilItIsAllowed(t *testing.T) {
	tell(t, calling("read", "write"), func(t *testing.T, s *story) {
		equal(t, len(s.Prompt("Go.").Approvals), 1)
		s.Want(`
			prompt: Go.
			reply: [read] [write]
			start read
			read ok: text
			ask write
			turn.parked`)
		equal(t, s.writes.Load(), 0)

		s.Answer(session.Allow, "")
		s.Resume()
		s.Want(`
			allow by ann
			turn.resumed
			start write
			write ok: written
			reply: Done.
			completed (done)`)
	})
}

func TestAStepsApprovalsAreAskedTogetherAndRunInOrder(t *testing.T) {
	tell(t, calling("write", "write"), func(t *testing.T, s *story) {
		approvals := s.Prompt("Go.").Approvals
		s.Do(session.Answer{Approval: approvals[1].Approval, Decision: session.Allow, By: "ann"})
		s.Resume()
		s.Want(`
			prompt: Go.
			reply: [write] [write]
			ask write
			ask write
			turn.parked
			allow by ann
			turn.resumed
			turn.parked`)

		s.Answer(session.Deny, "Once is enough.")
		s.Resume()
		s.Want(`
			deny by ann
			turn.resumed
			write denied: tool_approval_denied: The user denied this call. Their reason: Once is enough.
			start write
			write ok: written
			reply: Done.
			completed (done)`)
	})
}

func TestAGrantAllowsTheCallsThatWaitBesideIt(t *testing.T) {
	tell(t, calling("write", "write"), func(t *testing.T, s *story) {
		s.Parts.Responder = func(context.Context, turn.Question) (session.Answer, error) {
			return session.Answer{Decision: session.AllowSession}, nil
		}
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [write] [write]
			ask write
			ask write
			allow_session by responder
			start write
			write ok: written
			allow by policy
			start write
			write ok: written
			reply: Done.
			completed (done)`)
	})
}

func TestADenyRuleWinsOverAnEarlierAnswer(t *testing.T) {
	tell(t, calling("write"), func(t *testing.T, s *story) {
		s.Prompt("Go.")
		s.Answer(session.Allow, "")
		rule, err := policy.ParseRule(policy.Deny, "write", "config")
		equal(t, err, nil)
		s.Parts.Policy.Rules = []policy.Rule{rule}
		s.Resume()
		s.Want(`
			prompt: Go.
			reply: [write]
			ask write
			turn.parked
			allow by ann
			turn.resumed
			write denied: tool_not_allowed: Policy does not allow this call: ...
			reply: Done.
			completed (done)`)
	})
}

func TestABadCallGetsAnErrorAndTheTurnGoesOn(t *testing.T) {
	tell(t, calling("fly", "panic"), func(t *testing.T, s *story) {
		s.addTool("panic", true, func(context.Context, tool.Call) (string, error) { panic("oops") })
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [fly] [panic]
			fly error: unknown_tool: There is no tool named "fly". The tools are: panic, read, write
			start panic
			panic error: panic: oops
			reply: Done.
			completed (done)`)
	})
}

func TestReadsRunTogetherAndWritesOneAtATime(t *testing.T) {
	tell(t, calling("search", "search", "build", "build", "search"), func(t *testing.T, s *story) {
		s.allowAll()
		s.addSlowTool("search", true)
		s.addSlowTool("build", false)
		equal(t, s.Prompt("Go.").Outcome, session.Completed)
		equal(t, time.Since(s.began), 4*time.Hour)
	})
}

func TestAnApprovalTimesOutWhileTheResponderIsSilent(t *testing.T) {
	tell(t, calling("write"), func(t *testing.T, s *story) {
		s.Settings.ApprovalTimeoutMS = time.Minute.Milliseconds()
		s.Parts.Responder = neverAnswers
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [write]
			ask write
			timeout by belay
			write denied: tool_approval_timeout: ...
			reply: Done.
			completed (done)`)
		equal(t, time.Since(s.began), time.Minute)
	})
}

func TestAnAnswerFromElsewhereWithdrawsTheQuestion(t *testing.T) {
	tell(t, calling("write"), func(t *testing.T, s *story) {
		s.Parts.Responder = neverAnswers
		time.AfterFunc(time.Minute, func() { s.Answer(session.Allow, "") })
		equal(t, s.Prompt("Go.").Outcome, session.Completed)
		equal(t, time.Since(s.began), time.Minute)
		equal(t, s.writes.Load(), 1)
	})
}

func TestAResponderIsNotAskedAgainAboutWhatItLeftToOthers(t *testing.T) {
	tell(t, calling("write", "write"), func(t *testing.T, s *story) {
		answers := []session.Answer{{}, {Decision: session.Allow}}
		asked := 0
		s.Parts.Responder = func(context.Context, turn.Question) (session.Answer, error) {
			asked++
			return answers[asked-1], nil
		}
		equal(t, len(s.Prompt("Go.").Approvals), 1)
		equal(t, asked, 2)
	})
}

func TestAHookBlocksACallBeforeAnyoneIsAsked(t *testing.T) {
	tell(t, calling("write"), func(t *testing.T, s *story) {
		s.addHook(session.BeforeCall, func(session.HookInput) session.HookOutcome { return session.HookOutcome{Block: "Not today."} })
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [write]
			hook before_call
			write denied: tool_blocked: A hook blocked this call: Not today.
			reply: Done.
			completed (done)`)
	})
}

func TestHooksAmendApproveAndRewriteACall(t *testing.T) {
	tell(t, calling("write"), func(t *testing.T, s *story) {
		s.Parts.Responder = neverAnswers // The hooks are asked first.
		s.addHook(session.BeforeCall, func(session.HookInput) session.HookOutcome { return session.HookOutcome{Input: []byte(`{"n":1}`)} })
		s.addHook(session.OnApproval, func(in session.HookInput) session.HookOutcome {
			return session.HookOutcome{Allow: string(in.Input) == `{"n":1}`}
		})
		s.addHook(session.AfterCall, func(in session.HookInput) session.HookOutcome {
			return session.HookOutcome{Output: "well " + in.Output}
		})
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [write]
			hook before_call
			ask write
			hook approval
			allow by hook
			start write
			hook after_call
			write ok: well written [A hook changed the arguments to: {"n":1}]
			reply: Done.
			completed (done)`)
	})
}

func TestAnImportedTurnIsAskedAboutAgainAndRunsNothing(t *testing.T) {
	tell(t, nil, func(t *testing.T, s *story) {
		calls := []model.Part{{Kind: model.Call, Call: "a", Tool: "read"}, {Kind: model.Call, Call: "b", Tool: "read"}, {Kind: model.Call, Call: "c", Tool: "write"}}
		s.Do(session.Configured{Settings: s.Settings})
		s.Do(state.Begin{Prompt: "Go."})
		s.Do(session.StepFinished{Parts: calls})
		s.Do(state.Suspend{})
		owner, err := turn.Own(t.Context(), s.Store, redact.New(), turntest.ID)
		equal(t, err, nil)
		equal(t, owner.AskAgain(t.Context(), s.Parts, map[string]string{"b": "ap_b"}), nil)
		_, err = owner.Release(t.Context())
		equal(t, err, nil)
		s.Want(`
			prompt: Go.
			reply: [read] [read] [write]
			turn.parked
			turn.resumed
			ask read
			ask write
			turn.parked`)
		equal(t, owner.State().Turn.Calls[1].Request.Approval, "ap_b")
	})
}
