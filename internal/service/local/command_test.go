package local_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// minute is a tool that prints and then takes a minute.
var minute = funcTool("minute", false, func(ctx context.Context, c tool.Call) (tool.Result, error) {
	fmt.Fprint(c.Output, "tick")
	select {
	case <-time.After(time.Minute):
		return tool.Result{Text: "tock"}, nil
	case <-ctx.Done():
		return tool.Result{}, ctx.Err()
	}
})

func hanging(text string) belaytest.Reply {
	r := belaytest.Say(text)
	r.Hang = true
	return r
}

// after has another process act while a turn runs.
func (f *fixture) after(d time.Duration, act func(*fixture) error) {
	other := f.another()
	done := make(chan struct{})
	f.t.Cleanup(func() { <-done })
	time.AfterFunc(d, func() {
		defer close(done)
		if err := act(other); err != nil {
			f.t.Error(err)
		}
	})
}

func send(text string, delivery session.Delivery) func(*fixture) error {
	return func(f *fixture) error {
		r, err := f.Send(context.Background(), "s", session.InputQueued{Text: text, Delivery: delivery})
		if err == nil && !r.Live {
			err = errors.New("the receipt misses the owner")
		}
		return err
	}
}

func (f *fixture) cancel() error {
	_, err := f.Cancel(context.Background(), "s", "test")
	return err
}

func TestCancelWithdrawsSteeringAndThenTheQueue(t *testing.T) {
	t.Parallel()
	m := belaytest.Script(belaytest.Call("write", args{"path": "a", "content": "x"}), belaytest.Say("Done."))
	f := setUp(t, local.Options{Model: m})
	f.approve = "ask"
	f.run("Go.")
	for _, delivery := range []session.Delivery{session.NextStep, session.NextTurn} {
		if _, err := f.Send(t.Context(), "s", session.InputQueued{Text: "Withdrawn.", Delivery: delivery}); err != nil {
			t.Fatal(err)
		}
	}
	for _, left := range []int{1, 0} {
		if r, err := f.Cancel(t.Context(), "s", "test"); err != nil || r.Queued != left {
			t.Fatalf("got %+v, %v; want %d queued", r, err, left)
		}
	}
	f.run("New.")
	wantEqual(t, strings.Contains(transcript(last(m.Requests())), "Withdrawn."), false)
}

func TestSessionIsFreeOnceItsTurnIsSeenToEnd(t *testing.T) {
	t.Parallel()
	server := belaytest.Call("bash", args{"command": "trap 'sleep 0.2; exit' TERM; touch up; sleep 60", "background": true})
	up := belaytest.Call("bash", args{"command": "until [ -e up ]; do sleep 0.01; done"})
	f := setUp(t, local.Options{Model: belaytest.Script(server, up, belaytest.Say("One."), belaytest.Say("Two."))})
	if _, err := f.Submit(t.Context(), f.prompt("Go."), session.NextTurn); err != nil {
		t.Fatal(err)
	}
	for u := range f.Watch(t.Context(), "s", 0) {
		if e, ok := u.(session.Event); ok && e.Body.Type() == "turn.finished" {
			break
		}
	}
	wantEqual(t, f.run("Again.").Output, "Two.")
	wantEqual(t, len(bodies[session.BackgroundEnded](f.events())), 1)
}

func TestSteering(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first    belaytest.Reply
		delivery session.Delivery
		turns    int
		within   time.Duration
		want     []string
	}{
		"next step":       {belaytest.Call("minute", args{}), session.NextStep, 1, time.Minute, []string{"tock", "user: Left."}},
		"now, in a call":  {belaytest.Call("minute", args{}), session.Now, 1, 1100 * time.Millisecond, []string{"tick", "aborted", "user: Left."}},
		"now, in a reply": {hanging("I was saying"), session.Now, 1, 1100 * time.Millisecond, []string{"assistant: I was saying\nuser: Left."}},
		"next turn":       {belaytest.Call("minute", args{}), session.NextTurn, 2, time.Minute, []string{"tock", "assistant: Done.\nuser: Left."}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := inOrder(c.first, belaytest.Say("Done."))
				f := setUp(t, local.Options{Model: m, Tools: []tool.Tool{minute}})
				f.after(time.Second, send("Left.", c.delivery))
				began := time.Now()
				r := f.run("Go.")
				wantEqual(t, r.Outcome, session.Completed)
				wantEqual(t, r.Turn, c.turns)
				wantEqual(t, time.Since(began) <= c.within, true)
				wantAll(t, transcript(last(m.Requests())), c.want...)
				checkLog(t, f.events())
			})
		})
	}
}

func TestCancelFromAnotherProcessLeavesTheQueueToRun(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		m := inOrder(hanging("Partial"), belaytest.Say("Done."))
		f := setUp(t, local.Options{Model: m})
		f.after(time.Second, send("Then this.", session.NextTurn))
		f.after(2*time.Second, (*fixture).cancel)
		began := time.Now()
		r := f.run("Go.")
		wantEqual(t, r.Reason, session.ReasonCancelled)
		wantEqual(t, time.Since(began) <= 2100*time.Millisecond, true)
		wantAll(t, transcript(last(m.Requests())), "assistant: Partial", "did not finish", "Then this.")
	})
}

func TestQueueOutlastsAnInterruptAndGoesFirst(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		m := inOrder(belaytest.Call("minute", args{}), belaytest.Say("Done."))
		f := setUp(t, local.Options{Model: m, Tools: []tool.Tool{minute}})
		f.after(time.Second, send("Missed steering.", session.NextStep))
		ctx, stop := context.WithTimeout(t.Context(), 2*time.Second)
		defer stop()
		f.runSeeing(ctx, "Go.", ignore)
		wantEqual(t, len(m.Requests()), 1)
		wantEqual(t, f.another().run("New.").Turn, 3)
		wantAll(t, transcript(last(m.Requests())), "Missed steering.", "Done.", "user: New.")
	})
}

func TestCancelBeatsALateAllow(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: belaytest.Script(belaytest.Call("write", args{"path": "a", "content": "x"}))})
	f.approve = "ask"
	asked := f.run("Go.").Approvals[0]
	if err := f.cancel(); err != nil {
		t.Fatal(err)
	}
	_, err := f.Answer(t.Context(), session.Answer{Approval: asked.Approval, Decision: session.Allow})
	wantEqual(t, errors.Is(err, session.ErrAnswered), true)
	wantEqual(t, f.resume().Idle, true)
	wantEqual(t, f.statuses(), "write:cancelled")
	wantEqual(t, errors.Is(f.cancel(), session.ErrNoTurn), true)
}

// lateAnswer has an approval answered in the instant before its owner lets go.
type lateAnswer struct {
	store.Store
	answer func()
}

func (s lateAnswer) Own(ctx context.Context, id string) (func(), error) {
	release, err := s.Store.Own(ctx, id)
	return func() { s.answer(); release() }, err
}

func TestOwnerLooksOnceMoreAfterLettingGo(t *testing.T) {
	t.Parallel()
	other := setUp(t, local.Options{Model: belaytest.Script(belaytest.Call("write", args{"path": "a", "content": "x"}), belaytest.Say("Done."))})
	other.approve = "ask"
	db, err := sqlite.Open(other.opts.Home)
	if err != nil {
		t.Fatal(err)
	}
	other.opts.Store = lateAnswer{db, sync.OnceFunc(func() {
		asked := bodies[session.ApprovalRequested](other.events())[0]
		if _, err := other.Answer(t.Context(), session.Answer{Approval: asked.Approval, Decision: session.Allow}); err != nil {
			t.Error(err)
		}
	})}
	wantEqual(t, other.another().run("Go.").Outcome, session.Completed)
	wantEqual(t, other.read("a"), "x")
}

func TestConcurrentSubmitsEachGetATurn(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: belaytest.Func(func(*model.Request) belaytest.Reply { return belaytest.Say("Done.") })})
	const n = 24
	clients := []*fixture{f, f.another(), f.another()}
	var submits sync.WaitGroup
	for i := range n {
		submits.Go(func() {
			if _, err := clients[i%3].Submit(t.Context(), f.prompt(fmt.Sprint("Prompt ", i)), session.NextTurn); err != nil {
				t.Error(err)
			}
		})
	}
	var seen []session.Event
	for u, err := range f.Watch(t.Context(), "s", 0) {
		if err != nil {
			t.Fatal(err)
		}
		if e, ok := u.(session.Event); ok {
			if seen = append(seen, e); len(bodies[session.TurnFinished](seen)) == n {
				break
			}
		}
	}
	submits.Wait()
	checkLog(t, seen)
	prompts := map[string]bool{}
	for _, started := range bodies[session.TurnStarted](seen) {
		prompts[started.Prompt] = true
	}
	wantEqual(t, len(prompts), n)
}

func TestBusySession(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, local.Options{Model: inOrder(hanging("Working"))})
		if _, err := f.Submit(t.Context(), f.prompt("Go."), session.NextTurn); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		other := f.another()
		_, err := other.Run(t.Context(), f.prompt("Me too."), ignore)
		wantEqual(t, errors.Is(err, session.ErrBusy), true)
		wantEqual(t, errors.Is(other.Delete(t.Context(), "s"), session.ErrBusy), true)

		f.Close()
		end := bodies[session.TurnFinished](other.events())[0]
		wantEqual(t, end.Outcome, session.Interrupted)
		wantEqual(t, end.Output, "Working")

		f.after(time.Second, func(*fixture) error { return other.another().Delete(context.Background(), "s") })
		for _, err = range other.Watch(t.Context(), "s", 0) {
		}
		wantEqual(t, errors.Is(err, session.ErrNotFound), true)
	})
}

func TestSlowReaderLosesDeltasAndNoEvents(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var script []belaytest.Reply
		for i := range 300 {
			script = append(script, belaytest.Say("Step").Call("update_plan", args{"plan": []args{{"step": fmt.Sprint(i), "status": "pending"}}}))
		}
		f := setUp(t, local.Options{Model: belaytest.Script(append(script, belaytest.Say("Done."))...)})
		var seen []session.Event
		texts := 0
		f.runSeeing(t.Context(), "Go.", func(u session.Update) {
			time.Sleep(time.Second)
			if e, ok := u.(session.Event); ok {
				seen = append(seen, e)
			} else if u.(session.Delta).Text == "Step" {
				texts++
			}
		})
		checkLog(t, seen)
		wantEqual(t, last(seen).Time, seen[0].Time) // the turn never waited for us
		wantEqual(t, texts > 0 && texts < 300, true)
	})
}

// metered counts what is written of drafts.
type metered struct {
	store.Store
	mu    sync.Mutex
	bytes int
}

func (m *metered) Append(ctx context.Context, b store.Batch) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, d := range b.Save {
		m.bytes += len(d.Text)
	}
	return m.Store.Append(ctx, b)
}

// drip streams a word every 10 ms until it is interrupted.
type drip struct{ sent func(words int) }

func (d drip) Stream(ctx context.Context, _ *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		yield(model.Start{Kind: model.Text}, nil)
		for n := 1; ctx.Err() == nil && yield(model.Delta{Text: "word "}, nil); n++ {
			d.sent(n)
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func TestStreamedTextIsSavedOftenAndOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		db := &metered{Store: openStore(t)}
		ctx, stop := context.WithCancel(t.Context())
		f := setUp(t, local.Options{Store: db, Model: drip{func(words int) {
			drafts, err := db.Drafts(ctx, "s")
			if saved := strings.Count(drafts["text"], "word"); err != nil || saved < words-25 {
				t.Errorf("%d of %d words are saved: %v", saved, words, err)
			}
			if words == 500 {
				stop()
			}
		}}})
		wantEqual(t, f.runSeeing(ctx, "Go.", ignore).Output, strings.Repeat("word ", 500))
		wantEqual(t, db.bytes <= 500*len("word "), true)
	})
}
