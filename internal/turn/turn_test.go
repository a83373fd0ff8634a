package turn_test

import (
	"context"
	"testing"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func TestACancelKeepsARunningCallsOutput(t *testing.T) {
	tell(t, calling("build", "write"), func(t *testing.T, s *story) {
		s.allowAll()
		s.addSlowTool("build", false)
		s.inAMinute(session.CancelRequested{By: "ann"})
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [build] [write]
			start build
			cancel.requested
			build cancelled: working tool_execution_cancelled: This call was aborted...
			write cancelled: tool_execution_cancelled: This call did not run...
			interrupted (cancelled)`)
	})
}

func TestATurnThatRunsOutOfTimeFails(t *testing.T) {
	tell(t, []belaytest.Reply{{Parts: belaytest.Say("Let me think.").Parts, Hang: true}}, func(t *testing.T, s *story) {
		s.Settings.TimeoutMS = time.Minute.Milliseconds()
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: Let me think. (aborted)
			failed (timeout)`)
	})
}

func TestSteeringWaitsForTheStepUnlessItIsForNow(t *testing.T) {
	for delivery, result := range map[session.Delivery]string{session.NextStep: "ok: working finished", session.Now: "cancelled: working ..."} {
		tell(t, calling("search"), func(t *testing.T, s *story) {
			s.addSlowTool("search", true)
			s.inAMinute(session.InputQueued{Text: "Hurry.", Delivery: delivery})
			s.Prompt("Go.")
			s.Want(`
				prompt: Go.
				reply: [search]
				start search
				queue: Hurry.
				search ` + result + `
				deliver: Hurry.
				reply: Done.
				completed (done)`)
		})
	}
}

func TestSteeringThatTheBudgetLeavesNoRoomForBecomesTheNextTurn(t *testing.T) {
	for _, delivery := range []session.Delivery{session.NextStep, session.Now} {
		tell(t, calling("search"), func(t *testing.T, s *story) {
			s.Settings.MaxSteps = 1
			s.addSlowTool("search", true)
			s.inAMinute(session.InputQueued{Text: "Hurry.", Delivery: delivery})
			s.Prompt("Go.")
			s.Want(`
				prompt: Go.
				reply: [search]
				start search
				queue: Hurry.
				search ...
				failed (max_steps)
				prompt: Hurry.
				reply: Done.
				completed (done)`)
		})
	}
}

func TestSteeringThatAbortsTheLastReplyOfABudgetBecomesTheNextTurn(t *testing.T) {
	replies := []belaytest.Reply{{Parts: belaytest.Say("Let me think.").Parts, Hang: true}, belaytest.Say("Done.")}
	tell(t, replies, func(t *testing.T, s *story) {
		s.Settings.MaxSteps = 1
		s.inAMinute(session.InputQueued{Text: "Hurry.", Delivery: session.Now})
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			queue: Hurry.
			reply: Let me think. (aborted)
			failed (max_steps)
			prompt: Hurry.
			reply: Done.
			completed (done)`)
	})
}

func TestAHookAtTheEndSendsTheAnswerBack(t *testing.T) {
	tell(t, []belaytest.Reply{belaytest.Say("Done."), belaytest.Say("Tested.")}, func(t *testing.T, s *story) {
		s.addHook(session.TurnEnd, func(in session.HookInput) (o session.HookOutcome) {
			if in.Output != "Tested." {
				o.Block = "Run the tests."
			}
			return o
		})
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: Done.
			hook turn_end
			reply: Tested.
			hook turn_end
			completed (done)`)
	})
}

func TestAfterACrashAWriteIsUnknownAndIsNotRepeated(t *testing.T) {
	tell(t, calling("write"), func(t *testing.T, s *story) {
		s.allowAll()
		s.crashBefore(t, session.CallFinished{})
		s.Resume()
		s.Want(`
			prompt: Go.
			reply: [write]
			start write
			write unknown: This call was aborted, because belay stopped unexpectedly...
			turn.resumed
			reply: Done.
			completed (done)`)
		equal(t, s.writes.Load(), 1)
	})
}

func TestAfterACrashAReadRunsAgain(t *testing.T) {
	tell(t, calling("read"), func(t *testing.T, s *story) {
		s.crashBefore(t, session.CallFinished{})
		s.Resume()
		s.Want(`
			prompt: Go.
			reply: [read]
			start read
			turn.resumed
			read ok: text
			reply: Done.
			completed (done)`)
	})
}

func TestACallWhoseStartCannotBeLoggedDoesNotRun(t *testing.T) {
	tell(t, calling("write"), func(t *testing.T, s *story) {
		s.allowAll()
		s.crashBefore(t, session.CallStarted{})
		equal(t, s.writes.Load(), 0)
		equal(t, s.Resume().Outcome, session.Completed)
		equal(t, s.writes.Load(), 1)
	})
}

func TestAShutdownLetsTheRunningCallFinishAndStartsNoOther(t *testing.T) {
	tell(t, calling("build", "write"), func(t *testing.T, s *story) {
		s.allowAll()
		s.addSlowTool("build", false)
		shutdown, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		s.Parts.Drain = shutdown
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [build] [write]
			start build
			build ok: working finished
			turn.parked`)

		s.Parts.Drain = nil
		equal(t, s.Resume().Outcome, session.Completed)
		equal(t, s.writes.Load(), 1)
	})
}

func TestASnapshotThatCannotBeSavedOrReadFailsNothing(t *testing.T) {
	tell(t, nil, func(t *testing.T, s *story) {
		refused := 0
		s.Store = faultyStore{s.Store, func(b store.Batch) bool {
			if b.Snapshot != nil {
				refused++
			}
			return b.Snapshot != nil
		}}
		s.Parts.Engine = loop(belaytest.Func(func(*model.Request) belaytest.Reply { return belaytest.Say("Fine.") }))
		s.Prompt("Go.")
		s.Do(session.CompactionRequested{})
		s.Prompt("Go on.")
		s.Want(`
			prompt: Go.
			reply: Fine.
			completed (done)
			prompt: Go on.
			compact (manual): Fine.
			reply: Fine.
			completed (done)`)
		equal(t, refused, 1)
	})
}
