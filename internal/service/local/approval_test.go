package local_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

func writeThenAnswer() *belaytest.Model {
	return belaytest.Script(belaytest.Call("write", args{"path": "a", "content": "x"}), belaytest.Say("Done."))
}

func (f *fixture) decisions() (list string) {
	for _, r := range bodies[session.ApprovalResolved](f.events()) {
		list += fmt.Sprintf("[%s by %s]", r.Decision, r.By)
	}
	return list
}

func TestResponders(t *testing.T) {
	t.Parallel()
	allow := session.Answer{Decision: session.Allow}
	for name, c := range map[string]struct {
		respond   func(done <-chan struct{}) (session.Answer, error)
		decisions string
		took      time.Duration
	}{
		"allows": {func(<-chan struct{}) (session.Answer, error) { return allow, nil }, "[allow by responder]", 0},
		"denies": {func(<-chan struct{}) (session.Answer, error) {
			return session.Answer{Decision: session.Deny, By: "bot"}, nil
		}, "[deny by bot]", 0},
		"abstains":          {func(<-chan struct{}) (session.Answer, error) { return session.Answer{}, nil }, "", 0},
		"fails, with allow": {func(<-chan struct{}) (session.Answer, error) { return allow, errors.New("down") }, "", 0},
		"panics":            {func(<-chan struct{}) (session.Answer, error) { panic("oops") }, "", 0},
		"talks nonsense":    {func(<-chan struct{}) (session.Answer, error) { return session.Answer{Decision: "ok"}, nil }, "", 0},
		"hangs":             {func(done <-chan struct{}) (session.Answer, error) { <-done; return allow, nil }, "[timeout by belay]", time.Hour},
		"allows on the dot": {func(<-chan struct{}) (session.Answer, error) { time.Sleep(time.Hour); return allow, nil }, "[timeout by belay]", time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := writeThenAnswer()
				f := setUp(t, local.Options{Model: m, Responder: func(context.Context, service.Question) (session.Answer, error) {
					return c.respond(t.Context().Done()) // deaf to its own context
				}})
				f.approve, f.timeout = "ask", time.Hour
				began := time.Now()
				wantEqual(t, f.run("Go.").Parked, c.decisions == "")
				wantEqual(t, time.Since(began), c.took)
				wantEqual(t, f.decisions(), c.decisions)
				wantEqual(t, f.read("a") == "x", name == "allows")
				if c.took > 0 {
					wantAll(t, transcript(last(m.Requests())), "tool_approval_timeout")
				}
			})
		})
	}
}

func TestHungResponderDoesNotEscapeACancel(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, local.Options{Model: writeThenAnswer(), Responder: func(context.Context, service.Question) (session.Answer, error) {
			<-t.Context().Done()
			return session.Answer{Decision: session.Allow}, nil
		}})
		f.approve = "ask"
		f.after(time.Minute, (*fixture).cancel)
		wantEqual(t, f.run("Go.").Reason, session.ReasonCancelled)
		wantEqual(t, f.decisions(), "[cancelled by test]")
		wantAll(t, bodies[session.CallFinished](f.events())[0].Output, "tool_execution_cancelled")
	})
}

func TestDeadlineHoldsWhileParked(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	for wait, want := range map[time.Duration]string{2 * day: "write:ok", 4 * day: "write:denied"} {
		synctest.Test(t, func(t *testing.T) {
			f := setUp(t, local.Options{Model: writeThenAnswer()})
			f.approve, f.timeout = "ask", 3*day
			asked := f.run("Go.").Approvals[0]
			f.Close()
			time.Sleep(wait)

			f = f.another()
			listed, _ := f.Approvals(t.Context())
			_, err := f.Answer(t.Context(), session.Answer{Approval: asked.Approval, Decision: session.Allow})
			wantEqual(t, errors.Is(err, session.ErrAnswered), wait > f.timeout)
			wantEqual(t, len(listed) == 0, wait > f.timeout)
			time.Sleep(30 * day) // an answer that came in time stays good
			wantEqual(t, f.resume().Outcome, session.Completed)
			wantEqual(t, f.statuses(), want)
		})
	}
}

func TestResumeTimesOutWhatNobodyAnswered(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, local.Options{Model: writeThenAnswer()})
		f.approve, f.timeout = "ask", time.Minute
		f.run("Go.")
		time.Sleep(time.Minute)
		wantEqual(t, f.another().resume().Outcome, session.Completed)
		wantEqual(t, f.decisions(), "[timeout by belay]")
	})
}

func TestCancelSettlesOnlyItsOwnRequests(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: writeThenAnswer()})
	f.approve = "ask"
	f.run("Go.")
	sibling := f.prompt("Go.")
	sibling.Session = "sibling"
	if _, err := f.Run(t.Context(), sibling, ignore); err != nil || f.cancel() != nil {
		t.Fatal(err)
	}
	left, _ := f.Approvals(t.Context())
	wantEqual(t, len(left) == 1 && left[0].Session == "sibling", true)
}

func TestUndecidedReadHoldsNothingUp(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: belaytest.Script(
		belaytest.Call("read", args{"path": ".env"}).Call("read", args{"path": "a"}).
			Call("write", args{"path": "b", "content": "x"}).Call("read", args{"path": "a"}))})
	f.approve = "ask"
	f.write("a", "text")
	wantEqual(t, len(f.run("Go.").Approvals), 2)
	wantEqual(t, len(bodies[session.CallFinished](f.events())), 1)
}

func TestApprovedLinkThatIsSwappedAsksAgain(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: belaytest.Script(belaytest.Call("read", args{"path": "link"}), belaytest.Say("Done."))})
	f.approve = "ask"
	outside := t.TempDir()
	if err := os.Symlink(outside+"/shown", f.dir+"/link"); err != nil {
		t.Fatal(err)
	}
	f.answer(f.run("Go.").Approvals[0], session.Allow)
	if err := errors.Join(os.Remove(f.dir+"/link"), os.Symlink(outside+"/other", f.dir+"/link")); err != nil {
		t.Fatal(err)
	}
	wantAll(t, f.resume().Approvals[0].Preview, "/other")
}

func TestApprovedCommandWhosePathIsSwappedAsksAgain(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: belaytest.Script(belaytest.Call("bash", args{"command": "echo hi > out"}))})
	f.approve = "ask"
	f.write("precious", "mine")
	f.answer(f.run("Go.").Approvals[0], session.Allow)
	wantEqual(t, os.Symlink("precious", f.dir+"/out"), nil)
	wantAll(t, f.resume().Approvals[0].Preview, "precious")
}

func TestAnswerFromElsewhereLetsItsCallPassAWaitingRead(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, local.Options{
			Model: belaytest.Script(belaytest.Call("read", args{"path": ".env"}).Call("write", args{"path": "a", "content": "x"}), belaytest.Say("Done.")),
			Responder: func(ctx context.Context, _ service.Question) (session.Answer, error) {
				<-ctx.Done()
				return session.Answer{}, nil
			}})
		f.approve, f.timeout = "ask", time.Hour
		f.after(time.Minute, func(f *fixture) error {
			f.answer(bodies[session.ApprovalRequested](f.events())[1], session.Allow)
			return nil
		})
		f.run("Go.")
		wantEqual(t, f.statuses(), "write:ok read:denied")
	})
}

func TestGrantCoversTheSameAndNoMore(t *testing.T) {
	t.Parallel()
	rm := func(target string) belaytest.Reply {
		return belaytest.Call("bash", args{"command": "rm -rf " + target})
	}
	f := setUp(t, local.Options{Model: belaytest.Script(
		rm("build").Call("bash", args{"command": "rm -rf build"}), rm("build"), rm("build src"), rm("build"))})
	f.approve = "ask"
	asked := f.run("Go.").Approvals
	wantAll(t, asked[0].Grants[0], "rm -rf build")
	f.answer(asked[0], session.AllowSession)

	wider := f.another().resume().Approvals[0]
	wantAll(t, wider.Preview, "rm -rf build src")
	wantEqual(t, f.decisions(), "[allow_session by test][allow by policy]")
	wantEqual(t, len(bodies[session.CallStarted](f.events())), 3)

	grants, _ := f.Grants(t.Context(), "s")
	wantEqual(t, len(grants), 1)
	wantEqual(t, f.Revoke(t.Context(), grants[0].Approval, "test"), nil)
	wantEqual(t, errors.Is(f.Revoke(t.Context(), grants[0].Approval, "test"), session.ErrNotFound), true)
	f.answer(wider, session.Deny)
	wantEqual(t, f.resume().Approvals[0].Preview, "rm -rf build")
}

func TestGrantDoesNotExcuseAStalePreview(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: writeThenAnswer()})
	f.approve = "ask"
	f.answer(f.run("Go.").Approvals[0], session.AllowSession)
	f.write("a", "mine")
	wantEqual(t, f.resume().Parked, true)
	wantEqual(t, f.read("a"), "mine")
}

// TestRacingAnswers lets two allows, a denial, a cancellation, the deadline, a
// responder and a second owner race for each approval, in real time.
func TestRacingAnswers(t *testing.T) {
	t.Parallel()
	var runs sync.Map // by call
	act := funcTool("act", false, func(_ context.Context, c tool.Call) (tool.Result, error) {
		n, _ := runs.LoadOrStore(c.ID, new(atomic.Int64))
		n.(*atomic.Int64).Add(1)
		return tool.Result{}, nil
	})
	jitter := func(r *rand.Rand) time.Duration { return time.Duration(r.IntN(8000)) * time.Microsecond }
	for seed := range uint64(40) {
		runs.Clear()
		r := rand.New(rand.NewPCG(seed, 3))
		opts := local.Options{Model: belaytest.Script(belaytest.Call("act", args{"n": 1}).Call("act", args{"n": 2}), belaytest.Say("Done.")), Tools: []tool.Tool{act}}
		if wait := jitter(r); seed%2 == 0 {
			opts.Responder = func(context.Context, service.Question) (session.Answer, error) {
				time.Sleep(wait)
				return session.Answer{Decision: session.Allow}, nil
			}
		}
		f := setUp(t, opts)
		f.approve, f.timeout = "ask", 5*time.Millisecond+4*jitter(r)
		others := []*fixture{f, f.another(), f.another()}

		var racers sync.WaitGroup
		var won sync.Map // by approval
		race := func(act func(*fixture) error) {
			wait, other := jitter(r), others[r.IntN(3)]
			racers.Go(func() {
				time.Sleep(wait)
				err := act(other)
				if err != nil && !errors.Is(err, session.ErrAnswered) && !errors.Is(err, session.ErrBusy) && !errors.Is(err, session.ErrNoTurn) {
					t.Errorf("seed %d: %v", seed, err)
				}
			})
		}
		f.runSeeing(t.Context(), "Go.", func(u session.Update) {
			e, _ := u.(session.Event)
			asked, ok := e.Body.(session.ApprovalRequested)
			if !ok {
				return
			}
			for _, d := range []session.Decision{session.Allow, session.Allow, session.Deny} {
				race(func(f *fixture) error {
					_, err := f.Answer(t.Context(), session.Answer{Approval: asked.Approval, Decision: d, By: "racer"})
					if err == nil {
						if _, twice := won.Swap(asked.Approval, d); twice {
							t.Errorf("seed %d: two answers won", seed)
						}
						_, err = f.Resume(t.Context(), "s", ignore)
					}
					return err
				})
			}
			if r.IntN(3) == 0 {
				race((*fixture).cancel)
			}
		})
		racers.Wait()
		f.resume()
		checkRace(t, f.events(), &runs, &won)
		if t.Failed() {
			t.Fatalf("seed %d: %s", seed, f.decisions())
		}
	}
}

func checkRace(t *testing.T, events []session.Event, runs, won *sync.Map) {
	checkLog(t, events)
	allowed, cancelled, started := map[string]bool{}, false, map[string]bool{}
	for _, e := range events {
		switch b := e.Body.(type) {
		case session.ApprovalResolved:
			allowed[b.Call] = b.Decision.Allows()
			if d, ok := won.Load(b.Approval); ok != (b.By == "racer") || ok && d != b.Decision {
				t.Errorf("%v was acknowledged, and the log has %+v", d, b)
			}
		case session.CancelRequested:
			cancelled = true
		case session.CallStarted:
			if started[b.Call] = true; cancelled || !allowed[b.Call] {
				t.Errorf("call %s started; cancelled %v, allowed %v", b.Call, cancelled, allowed[b.Call])
			}
		}
	}
	for call, n := range runs.Range {
		if n := n.(*atomic.Int64).Load(); n != 1 || !started[call.(string)] {
			t.Errorf("call %s ran %d times", call, n)
		}
	}
}
