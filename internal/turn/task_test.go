package turn_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/testkit/turntest"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/delegate"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// delegating tells a story in which the model starts a subagent for each prompt.
// A subagent calls the tool that its prompt names, except that "deep" starts a subagent of its own that writes.
func delegating(t *testing.T, prompts []string, test func(*testing.T, *story)) {
	task := func(r belaytest.Reply, prompt string) belaytest.Reply {
		return r.Call("task", map[string]string{"prompt": prompt})
	}
	var reply belaytest.Reply
	for _, prompt := range prompts {
		reply = task(reply, prompt)
	}
	subagent := belaytest.Func(func(req *model.Request) belaytest.Reply {
		switch prompt := req.Messages[0].Parts[0].Text; {
		case len(req.Messages) > 1:
			return belaytest.Say(req.Messages[2].Results[0].Output)
		case prompt == "deep":
			return task(belaytest.Reply{}, "write")
		default:
			time.Sleep(time.Second) // On the fake clock, this lets all the subagents start first.
			return belaytest.Call(prompt, struct{}{})
		}
	})
	tell(t, []belaytest.Reply{reply, belaytest.Say("Done.")}, func(t *testing.T, s *story) {
		s.addSlowTool("search", true)
		s.Parts.Tools = append(s.Parts.Tools, delegate.Task())
		s.Parts.Spawn = func(session.Settings) (turn.Parts, error) {
			parts := s.Parts
			parts.Engine = loop(subagent)
			return parts, nil
		}
		test(t, s)
	})
}

// answerSubagent allows the first approval that any subagent waits for.
func (s *story) answerSubagent(t *testing.T) {
	pending, err := s.Store.Pending(t.Context(), store.PendingFilter{})
	equal(t, err, nil)
	pending = slices.DeleteFunc(pending, func(e session.Event) bool { return e.Session == turntest.ID })
	answer := session.Answer{Approval: pending[0].Body.(session.ApprovalRequested).Approval, Decision: session.Allow, By: "ann"}
	equal(t, s.Log(pending[0].Session).Do(t.Context(), answer), nil)
}

func TestASubagentsApprovalParksItsParent(t *testing.T) {
	delegating(t, []string{"deep"}, func(t *testing.T, s *story) {
		equal(t, s.Prompt("Go.").Approvals[0].Tool, "write")
		s.answerSubagent(t)
		s.Resume()
		s.Want(`
			prompt: Go.
			reply: [task]
			start task
			turn.parked
			turn.resumed
			task ok: written
			reply: Done.
			completed (done)`)
	})
}

func TestAParkedSubagentGoesOnTheMomentItIsAnswered(t *testing.T) {
	for _, prompt := range []string{"write", "deep"} {
		delegating(t, []string{prompt, "search"}, func(t *testing.T, s *story) {
			time.AfterFunc(time.Minute+time.Millisecond, func() {
				s.answerSubagent(t)
				time.Sleep(time.Nanosecond) // The fake clock moves only once all else is blocked.
				equal(t, s.writes.Load(), 1)
			})
			s.Prompt("Go.")
			s.Want(`
				prompt: Go.
				reply: [task] [task]
				start task
				start task
				warn: the subagent task-...
				task ok: written
				task ok: working finished
				reply: Done.
				completed (done)`)
		})
	}
}

func TestAParkedSubagentsApprovalTimesOutWhileItsSiblingRuns(t *testing.T) {
	delegating(t, []string{"write", "search"}, func(t *testing.T, s *story) {
		s.Settings.ApprovalTimeoutMS = time.Minute.Milliseconds()
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [task] [task]
			start task
			start task
			warn: the subagent task-...
			task ok: tool_approval_timeout: ...
			task ok: working finished
			reply: Done.
			completed (done)`)
	})
}

func TestTheParentParksOnceTheOtherSubagentsHaveEnded(t *testing.T) {
	delegating(t, []string{"write", "search"}, func(t *testing.T, s *story) {
		equal(t, len(s.Prompt("Go.").Approvals), 1)
		equal(t, time.Since(s.began), time.Second+time.Hour)
	})
}

func TestCancellingAParentWithdrawsItsSubagentsApprovals(t *testing.T) {
	delegating(t, []string{"deep"}, func(t *testing.T, s *story) {
		s.Prompt("Go.")
		s.Do(session.CancelRequested{By: "ann"})
		equal(t, s.Resume().Reason, session.ReasonCancelled)
		pending, err := s.Store.Pending(t.Context(), store.PendingFilter{})
		equal(t, err, nil)
		equal(t, len(pending), 0)
	})
}

func TestASubagentThatIsCancelledWhileParkedReportsAtOnce(t *testing.T) {
	delegating(t, []string{"write", "search"}, func(t *testing.T, s *story) {
		time.AfterFunc(time.Minute, func() {
			pending, err := s.Store.Pending(t.Context(), store.PendingFilter{})
			equal(t, err, nil)
			child, err := turn.Own(t.Context(), s.Store, redact.New(), pending[0].Session)
			equal(t, err, nil)
			equal(t, child.Do(t.Context(), session.CancelRequested{By: "ann"}), nil)
			equal(t, child.Abandon(t.Context()), nil)
			_, err = child.Release(t.Context())
			equal(t, err, nil)
		})
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [task] [task]
			start task
			start task
			warn: the subagent task-...
			task error: the subagent did not finish (cancelled)...
			task ok: working finished
			reply: Done.
			completed (done)`)
		equal(t, s.writes.Load(), 0)
	})
}

func TestAParkedSubagentGoesOnWhenAnotherProcessAnswersIt(t *testing.T) {
	delegating(t, []string{"write", "pause"}, func(t *testing.T, s *story) {
		home := t.TempDir()
		open := func() store.Store {
			db, err := sqlite.Open(home)
			equal(t, err, nil)
			t.Cleanup(func() { equal(t, db.Close(), nil) })
			return db
		}
		s.Store = open()
		other := &story{Session: turntest.New(t)}
		other.Store = open()
		s.addTool("pause", true, func(context.Context, tool.Call) (string, error) {
			time.Sleep(time.Second)
			other.answerSubagent(t)
			time.Sleep(100 * time.Millisecond)
			equal(t, s.writes.Load(), 1)
			return "paused", nil
		})
		equal(t, s.Prompt("Go.").Outcome, session.Completed)
	})
}

// beforeParking calls f once, after the turn has decided to park and before that is in its log.
func (s *story) beforeParking(f func()) {
	var once sync.Once
	s.Store = faultyStore{s.Store, func(b store.Batch) bool {
		parks := func(r store.Record) bool { return r.Event.Body.Type() == session.TurnParked{}.Type() }
		if b.Session == turntest.ID && slices.ContainsFunc(b.Records, parks) {
			once.Do(f)
		}
		return false
	}}
}

func TestAnAnswerThatRacesWithParkingKeepsTheTurnGoing(t *testing.T) {
	tell(t, calling("write"), func(t *testing.T, s *story) {
		s.beforeParking(func() { s.Answer(session.Allow, "") })
		s.Prompt("Go.")
		s.Want(`
			prompt: Go.
			reply: [write]
			ask write
			allow by ann
			start write
			write ok: written
			reply: Done.
			completed (done)`)
	})
}

func TestASubagentsAnswerThatRacesWithParkingLeavesTheParentWork(t *testing.T) {
	delegating(t, []string{"deep"}, func(t *testing.T, s *story) {
		s.beforeParking(func() { s.answerSubagent(t) })
		s.Prompt("Go.")
		_, runnable, err := s.Log(turntest.ID).Standing(t.Context())
		equal(t, err, nil)
		equal(t, runnable, true)
		equal(t, s.Resume().Outcome, session.Completed)
		equal(t, s.writes.Load(), 1)
	})
}

func TestAParkedSubagentGoesOnWhileItsParentsQuestionIsOpen(t *testing.T) {
	delegating(t, []string{"write"}, func(t *testing.T, s *story) {
		reply := belaytest.Call("task", map[string]string{"prompt": "write"}).Call("write", struct{}{})
		s.Parts.Engine = loop(belaytest.Script(reply, belaytest.Say("Done.")))
		s.Parts.Responder = func(ctx context.Context, q turn.Question) (session.Answer, error) {
			if q.Session != turntest.ID {
				return session.Answer{}, nil
			}
			return neverAnswers(ctx, q)
		}
		time.AfterFunc(time.Minute, func() {
			s.answerSubagent(t)
			time.Sleep(time.Nanosecond) // The fake clock moves only once all else is blocked.
			equal(t, s.writes.Load(), 1)
			s.Answer(session.Allow, "")
		})
		equal(t, s.Prompt("Go.").Outcome, session.Completed)
		equal(t, s.writes.Load(), 2)
	})
}
