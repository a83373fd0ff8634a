package native_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/engine/native"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/testkit/turntest"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// fakeTurn is a turn that keeps its state in memory, and gives every call the same result.
type fakeTurn struct {
	engine.Gate // The loop has no use for an external agent's way through the gate.
	t           *testing.T
	loop        *native.Loop
	state       state.State
	log         []session.Body
	result      func() string
}

// begin opens a turn on a fake clock. Its loop has the models "a" and "b", of which "b" is the fallback and may be left out.
func begin(t *testing.T, settings session.Settings, models []model.Model, test func(*fakeTurn)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeTurn{t: t, loop: &native.Loop{Retries: 2}}
		f.result = func() string { return fmt.Sprint("result ", f.state.Turn.Steps) }
		for i, m := range models {
			f.loop.Models = append(f.loop.Models, native.Choice{Name: string(rune('a' + i)), Model: m, Price: func(u model.Usage) model.Usage { return u }})
		}
		settings.Model = "a"
		f.do(session.Configured{Settings: settings})
		f.do(state.Begin{Prompt: "Go."})
		f.log = nil
		test(f)
	})
}

// inOrder is a model that gives one reply for each request, whatever the request holds.
func inOrder(replies ...belaytest.Reply) []model.Model {
	next := 0
	return []model.Model{belaytest.Func(func(*model.Request) belaytest.Reply {
		next++
		return replies[min(next, len(replies))-1]
	})}
}

func (f *fakeTurn) do(cmd state.Command) {
	if err := f.Record(cmd); err != nil {
		f.t.Fatal(err)
	}
}

// run runs the loop, and checks the reason that it gives for stopping and what it has recorded.
func (f *fakeTurn) run(want session.Reason, story string) {
	f.t.Helper()
	err := f.loop.Run(f.t.Context(), f)
	if failure, failed := errors.AsType[*engine.Failure](err); failed && failure.Reason != want || !failed && (err != nil || want != session.ReasonDone) {
		f.t.Errorf("the loop returned %v, and should have stopped with %s", err, want)
	}
	turntest.Want(f.t, f.log, story)
}

func (f *fakeTurn) Record(cmd state.Command) error {
	bodies, err := f.state.Decide(cmd, time.Now())
	for _, body := range bodies {
		err = errors.Join(err, f.state.Apply(session.Event{Seq: f.state.Seq + 1, Body: body}))
	}
	f.log = append(f.log, bodies...)
	return err
}

func (f *fakeTurn) Call(context.Context) error {
	for _, c := range f.state.Turn.Calls {
		f.do(session.CallFinished{Call: c.ID, Status: session.OK, Output: f.result()})
	}
	return nil
}

func (f *fakeTurn) State() state.State                        { return f.state }
func (f *fakeTurn) Budget() state.State                       { return f.state }
func (*fakeTurn) Session() string                             { return "s" }
func (*fakeTurn) Delta(session.Delta)                         {}
func (*fakeTurn) Offer(context.Context) ([]model.Tool, error) { return nil, nil }
func (*fakeTurn) Shown(int) []model.Tool                      { return nil }
func (*fakeTurn) BeforeCompaction(context.Context, session.Trigger) (session.HookOutcome, error) {
	return session.HookOutcome{}, nil
}

var (
	none  session.Settings
	work  = belaytest.Call("work", struct{}{})
	done  = belaytest.Say("Done.")
	down  = belaytest.Reply{Err: &model.Error{Class: model.Unavailable, Message: "down"}}
	full  = belaytest.Reply{Err: &model.Error{Class: model.Overflow, Message: "too long"}}
	steer = session.InputQueued{Text: "Also this.", Delivery: session.NextStep}
)

func TestTheLoopAsksAndCallsUntilTheModelAnswers(t *testing.T) {
	begin(t, none, inOrder(work, done), func(f *fakeTurn) {
		f.run(session.ReasonDone, `
			reply: [work]
			work ok: result 1
			reply: Done.`)
	})
}

func TestAResumedLoopSettlesItsOpenCallsBeforeItAsks(t *testing.T) {
	begin(t, none, inOrder(done), func(f *fakeTurn) {
		f.do(session.StepFinished{Parts: work.Parts})
		f.run(session.ReasonDone, `
			reply: [work]
			work ok: result 1
			reply: Done.`)
	})
}

func TestAPassingFailureIsRetriedNoSoonerThanTheProviderAsks(t *testing.T) {
	limited := belaytest.Reply{Err: &model.Error{Class: model.RateLimit, Message: "slow down", RetryAfter: time.Minute}}
	begin(t, none, inOrder(down, limited, done), func(f *fakeTurn) {
		began := time.Now()
		f.run(session.ReasonDone, `
			retry 1: down
			retry 2: slow down
			reply: Done.`)
		if took := time.Since(began); took < time.Minute || took > time.Minute+time.Second {
			f.t.Errorf("the retries took %v", took)
		}
	})
}

func TestAModelThatStaysDownFailsTheTurn(t *testing.T) {
	begin(t, none, inOrder(down), func(f *fakeTurn) {
		f.run(session.ReasonModelError, `
			retry 1: down
			retry 2: down`)
	})
}

func TestAFallbackTakesOverWithRetriesOfItsOwn(t *testing.T) {
	begin(t, none, append(inOrder(down), inOrder(down, done)...), func(f *fakeTurn) {
		f.run(session.ReasonDone, `
			retry 1: down
			retry 2: down
			switch to b
			retry 1: down
			reply: Done.`)
	})
}

func TestRefusedReasoningIsDroppedOnceTheRequestWorksWithoutIt(t *testing.T) {
	reasoned := belaytest.Reply{Parts: []model.Part{{Kind: model.Reasoning, Text: "Hm."}}}.Call("work", struct{}{})
	refused := belaytest.Reply{Err: &model.Error{Class: model.BadReasoning, Message: "bad signature"}}
	begin(t, none, inOrder(reasoned, refused, done), func(f *fakeTurn) {
		f.run(session.ReasonDone, `
			reply: [work]
			work ok: result 1
			`+session.ReasoningDropped{}.Type()+`
			reply: Done.`)
	})
}

func TestANearlyFullWindowIsCompactedBeforeTheNextRequest(t *testing.T) {
	begin(t, none, inOrder(work, work, belaytest.Say("So far, so good."), done), func(f *fakeTurn) {
		f.loop.Models[0].Window = 20_000
		f.result = func() string { return strings.Repeat("word ", 9000/f.state.Turn.Steps/f.state.Turn.Steps-500) }
		f.run(session.ReasonDone, `
			reply: [work]
			work ok: word ...
			reply: [work]
			work ok: word ...
			compact (threshold): So far, so good.
			reply: Done.`)
	})
}

func TestAnOverflowIsCompactedAndTheRequestIsSentAgain(t *testing.T) {
	begin(t, none, inOrder(work, full, belaytest.Say("So far, so good."), done), func(f *fakeTurn) {
		f.result = func() string { return strings.Repeat("word ", 5000) }
		f.run(session.ReasonDone, `
			reply: [work]
			work ok: word ...
			compact (overflow): So far, so good.
			reply: Done.`)
	})
}

func TestAnOverflowFailsTheTurnIfCompactionIsOff(t *testing.T) {
	begin(t, session.Settings{NoCompaction: true}, inOrder(work, full), func(f *fakeTurn) {
		f.run(session.ReasonContextFull, `
			reply: [work]
			work ok: result 1`)
	})
}

func TestABudgetStopsTheNextRequestButNeverAnAnswer(t *testing.T) {
	costing := func(r belaytest.Reply) belaytest.Reply {
		r.Usage = model.Usage{Input: 100, Cost: new(1.0)}
		return r
	}
	for reason, limit := range map[session.Reason]session.Settings{
		session.ReasonMaxSteps:  {MaxSteps: 1},
		session.ReasonMaxTokens: {MaxTokens: 100},
		session.ReasonMaxCost:   {MaxCost: 1},
	} {
		begin(t, limit, inOrder(costing(work)), func(f *fakeTurn) {
			f.run(reason, `
				reply: [work]
				work ok: result 1`)
		})
		begin(t, limit, inOrder(costing(done)), func(f *fakeTurn) { f.run(session.ReasonDone, `reply: Done.`) })
	}
}

func TestSteeringThatOvertakesAnAnswerIsAnsweredToo(t *testing.T) {
	begin(t, none, inOrder(belaytest.Say("That too.")), func(f *fakeTurn) {
		f.do(steer)
		f.do(session.StepFinished{Parts: done.Parts})
		f.run(session.ReasonDone, `
			queue: Also this.
			reply: Done.
			deliver: Also this.
			reply: That too.`)
	})
}

func TestSteeringStaysQueuedBehindAnAnswerThatUsedUpTheBudget(t *testing.T) {
	begin(t, session.Settings{MaxSteps: 1}, inOrder(done), func(f *fakeTurn) {
		f.do(steer)
		f.do(session.StepFinished{Parts: done.Parts})
		f.run(session.ReasonDone, `
			queue: Also this.
			reply: Done.`)
	})
}

func TestAModelThatFallsSilentIsNudgedTwice(t *testing.T) {
	begin(t, none, inOrder(work, belaytest.Reply{}), func(f *fakeTurn) {
		f.run(session.ReasonEmptyReply, `
			reply: [work]
			work ok: result 1
			reply:
			step.nudged
			reply:
			step.nudged
			reply:`)
	})
}

func TestTheSameCallWithTheSameResultIsALoop(t *testing.T) {
	begin(t, none, inOrder(work), func(f *fakeTurn) {
		f.result = func() string { return "same" }
		f.run(session.ReasonLoop, strings.Repeat("reply: [work]\nwork ok: same\n", 5))
	})
}

func TestAnAnswerThatMissesTheSchemaIsSentBackOnce(t *testing.T) {
	begin(t, none, inOrder(done), func(f *fakeTurn) {
		f.loop.Schema, _ = (&jsonschema.Schema{Type: "object"}).Resolve(nil)
		f.run(session.ReasonInvalidOutput, `
			reply: Done.
			answer.rejected
			reply: Done.`)
	})
}
