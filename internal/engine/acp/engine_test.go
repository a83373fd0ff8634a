package acp_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/engine/acp"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/testkit/turntest"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/session"
)

func (s *story) respond(decision session.Decision, reason string) {
	s.Parts.Responder = func(context.Context, turn.Question) (session.Answer, error) {
		return session.Answer{Decision: decision, Reason: reason}, nil
	}
}

func TestAnAllowedCallIsLoggedAsStartedBeforeTheAgentRunsIt(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.respond(session.Allow, "")
		s.onPrompt(func(a *fakeAgent) string {
			if !a.mayRun("deploy") || s.Log(turntest.ID).State().Turn.Calls[0].Started == nil {
				t.Error("the call was refused, or allowed before its start was logged")
			}
			a.reportRun("deploy")
			return a.answer("Deployed.")
		})
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [bash]
			ask bash
			allow by responder
			start bash
			bash ok: ran
			reply: Deployed.
			completed (done)`)
	})
}

func TestAPlainDenialLetsThePromptGoOn(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.respond(session.Deny, "")
		s.onPrompt(deploy)
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [bash]
			ask bash
			deny by responder
			bash denied: tool_approval_denied: The user denied this call.
			reply: I may not.
			completed (done)`)
	})
}

func TestTheReasonForARefusalGetsAPromptOfItsOwn(t *testing.T) {
	blocks := func(context.Context, session.HookInput) (session.HookOutcome, error) {
		return session.HookOutcome{Block: "It is Friday."}, nil
	}
	for _, hooks := range []turn.Hooks{nil, {{Name: "h", On: session.BeforeCall, Run: blocks}}} {
		host(t, func(t *testing.T, s *story) {
			s.Parts.Hooks = hooks
			s.respond(session.Deny, "It is Friday.")
			s.onPrompt(deploy)
			s.thenAnswer()
			s.Prompt("Go.")
			s.wantLastPrompt("It is Friday.")
		})
	}
}

func TestARefusalsWordsDoNotDecideWhetherThePromptEnds(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		rule, err := policy.ParseRule(policy.Deny, "bash", "Their reason: ")
		if err != nil {
			t.Fatal(err)
		}
		s.Parts.Policy.Rules = []policy.Rule{rule}
		s.onPrompt(deploy)
		s.thenAnswer()
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [bash]
			bash denied: tool_not_allowed: ...
			reply: I may not.
			completed (done)`)
	})
}

func TestACallThatTheAgentRunsUnaskedIsObserved(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.onPrompt(func(a *fakeAgent) string {
			a.reportRun("deploy")
			return a.answer("Deployed.")
		})
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [bash]
			warn: the agent used bash without asking, where the policy says ask: ...
			observe bash
			bash ok: ran
			reply: Deployed.
			completed (done)`)
	})
}

func TestAStoredAnswerHoldsWhenTheAgentIssuesItsCallAgain(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.onPrompt(deploy)
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [bash]
			ask bash
			turn.parked`)

		s.Answer(session.Allow, "")
		s.onPrompt(deploy)
		s.Resume()
		s.wantLastPrompt("issue it again")
		s.Want(`
			allow by ann
			turn.resumed
			start bash
			bash ok: ran
			reply: Deployed.
			completed (done)`)
	})
}

func TestAnAgentIsKeptAliveForAnAnswerFromElsewhere(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.Parts.Patience.Lingers = true
		time.AfterFunc(9*time.Minute, func() { s.Answer(session.Allow, "") })
		s.onPrompt(deploy)
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [bash]
			ask bash
			allow by ann
			start bash
			bash ok: ran
			reply: Deployed.
			completed (done)`)
	})
}

func TestTheTurnParksWhenItsPatienceRunsOut(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.Parts.Patience.Lingers = true
		s.onPrompt(deploy)
		began := time.Now()
		if rest := s.Prompt("Go."); len(rest.Approvals) != 1 || time.Since(began).Truncate(time.Minute) != 10*time.Minute {
			t.Errorf("after %v, the turn came to %+v", time.Since(began), rest)
		}
	})
}

func TestAnApprovalTimesOutWhileTheAgentWaits(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.Parts.Patience.Lingers = true
		s.Settings.ApprovalTimeoutMS = time.Minute.Milliseconds()
		s.onPrompt(deploy)
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [bash]
			ask bash
			timeout by belay
			bash denied: tool_approval_timeout: ...
			reply: I may not.
			completed (done)`)
	})
}

func TestAnApprovalThatExpiredWhileParkedTimesOutOnResume(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.Settings.ApprovalTimeoutMS = time.Minute.Milliseconds()
		s.onPrompt(deploy)
		s.Prompt("Go.")
		time.Sleep(time.Hour)
		s.thenAnswer()
		s.Resume()
		s.Want(`
			prompt: Go.
			reply: [bash]
			ask bash
			turn.parked
			turn.resumed
			timeout by belay
			bash denied: tool_approval_timeout: ...
			reply: Done.
			completed (done)`)
	})
}

func TestACancelKeepsWhatTheAgentHasSaid(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.onPrompt(func(a *fakeAgent) string {
			a.say("Let me think.")
			s.Do(session.CancelRequested{By: "ann"})
			return a.hang()
		})
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			cancel.requested
			reply: Let me think. (aborted)
			interrupted (cancelled)`)
	})
}

// steerAndStop has the agent be steered during its prompt, and then stop for a reason.
func (s *story) steerAndStop(stopReason string) {
	s.onPrompt(func(a *fakeAgent) string {
		s.Do(session.InputQueued{Text: "Also this.", Delivery: session.NextStep})
		synctest.Wait()
		a.say("Well.")
		return stopReason
	})
	s.thenAnswer()
}

func TestSteeringArrivesOnceTheAgentHasAnswered(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.steerAndStop("end_turn")
		s.Prompt("Go.")
		s.wantLastPrompt("Also this.")
		s.Want(`
			prompt: Go.
			queue: Also this.
			reply: Well.
			deliver: Also this.
			reply: Done.
			completed (done)`)
	})
}

func TestSteeringThatTheTurnCannotAnswerStaysQueued(t *testing.T) {
	for _, c := range []struct {
		stopReason string
		maxSteps   int
		ending     string
	}{
		{"max_tokens", 0, "failed (output_limit)"},
		{"refusal", 0, "failed (refusal)"},
		{"max_turn_requests", 0, "failed (max_steps)"},
		{"cancelled", 0, "failed (agent_error)"},
		{"unheard_of", 0, "failed (agent_error)"},
		{"end_turn", 1, "completed (done)"},
	} {
		t.Run(c.stopReason, func(t *testing.T) {
			host(t, func(t *testing.T, s *story) {
				s.Settings.MaxSteps = c.maxSteps
				s.steerAndStop(c.stopReason)
				s.Prompt("Go.")
				s.wantLastPrompt("Also this.")
				s.Want(`
					prompt: Go.
					queue: Also this.
					reply: Well....
					` + c.ending + `
					prompt: Also this.
					reply: Done.
					completed (done)`)
			})
		})
	}
}

func TestSteeringStaysQueuedIfTheAgentCannotStartAgain(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.onPrompt(deploy)
		s.Prompt("Go.")
		s.Answer(session.Deny, "")
		s.Do(session.InputQueued{Text: "Also this.", Delivery: session.NextStep})
		hosted := s.Parts.Engine.(*acp.Engine)
		hosted.Prepare = func() error {
			hosted.Prepare = func() error { return nil }
			return errors.New("the disk is full")
		}
		s.thenAnswer()
		s.Resume()
		s.Want(`
			prompt: Go.
			reply: [bash]
			ask bash
			turn.parked
			deny by ann
			queue: Also this.
			turn.resumed
			bash denied: ...
			failed (...
			prompt: Also this.
			reply: Done.
			completed (done)`)
	})
}

func TestAnAgentThatExitsOrStaysSilentFailsItsTurn(t *testing.T) {
	exits := func(a *fakeAgent) string {
		a.exit()
		return a.hang()
	}
	for want, act := range map[string]func(*fakeAgent) string{
		"the agent fake exited with code 0":         exits,
		"the agent fake has said nothing for 10m0s": (*fakeAgent).hang,
	} {
		host(t, func(t *testing.T, s *story) {
			s.onPrompt(func(a *fakeAgent) string {
				act(a)
				<-a.conn.Done() // A process that has ended sends no response.
				return ""
			})
			if rest := s.Prompt("Go."); rest.Reason != session.ReasonAgentError || rest.Error != want {
				t.Errorf("the turn ended with %s: %s", rest.Reason, rest.Error)
			}
		})
	}
}

func TestABudgetStopsTheAgentAtItsNextStep(t *testing.T) {
	host(t, func(t *testing.T, s *story) {
		s.Parts.Policy.Mode = policy.ModeAll
		s.Settings.MaxSteps = 1
		s.onPrompt(func(a *fakeAgent) string {
			a.reportRun("build")
			return deploy(a)
		})
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [bash]
			observe bash
			bash ok: ran
			reply: [bash]
			bash cancelled: tool_execution_cancelled: This call did not run...
			failed (max_steps)`)
	})
}
