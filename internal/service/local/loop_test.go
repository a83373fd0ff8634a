package local_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// inOrder answers each request with the next reply, and repeats the last.
func inOrder(replies ...belaytest.Reply) *belaytest.Model {
	n := -1
	return belaytest.Func(func(*model.Request) belaytest.Reply {
		n = min(n+1, len(replies)-1)
		return replies[n]
	})
}

func failing(class model.Class, retryAfter time.Duration) belaytest.Reply {
	return belaytest.Reply{Err: &model.Error{Class: class, Message: "it is " + string(class), RetryAfter: retryAfter}}
}

func TestEndings(t *testing.T) {
	t.Parallel()
	cut := belaytest.Say("Half").Call("write", args{"path": "a", "content": "x"})
	cut.Stop = model.StopLength
	a, b := belaytest.Call("glob", args{"pattern": "a"}), belaytest.Call("glob", args{"pattern": "b"})
	for name, c := range map[string]struct {
		model    *belaytest.Model
		reason   session.Reason
		requests int
	}{
		"output limit":       {inOrder(cut), session.ReasonOutputLimit, 1},
		"refusal":            {inOrder(belaytest.Reply{Stop: model.StopRefusal}), session.ReasonRefusal, 1},
		"empty reply":        {inOrder(belaytest.Say(" \n")), session.ReasonEmptyReply, 1},
		"empty after a call": {inOrder(a, belaytest.Reply{}), session.ReasonEmptyReply, 4},
		"endless reply":      {inOrder(belaytest.Say(strings.Repeat("x", 8<<20+1))), session.ReasonOutputLimit, 1},
		"loop":               {inOrder(a), session.ReasonLoop, 5},
		"loop of two":        {inOrder(slices.Repeat([]belaytest.Reply{a, b}, 9)...), session.ReasonLoop, 10},
		"auth":               {inOrder(failing(model.Auth, 0)), session.ReasonModelError, 1},
		"quota":              {inOrder(failing(model.Quota, time.Second)), session.ReasonModelError, 1},
		"wait of days":       {inOrder(failing(model.RateLimit, 48*time.Hour)), session.ReasonModelError, 1},
		"bad image, no img":  {inOrder(failing(model.BadImage, 0)), session.ReasonModelError, 1},
		"unclassified error": {inOrder(belaytest.Reply{Err: errors.New("boom")}), session.ReasonModelError, 1},
		"panic":              {belaytest.Func(func(*model.Request) belaytest.Reply { panic("boom") }), session.ReasonError, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, local.Options{Model: c.model})
			r := f.run("Go.")
			if r.Outcome != session.Failed || r.Reason != c.reason || r.Error == "" {
				t.Errorf("got %s (%s): %q, want failed (%s)", r.Outcome, r.Reason, r.Error, c.reason)
			}
			wantEqual(t, len(c.model.Requests()), c.requests)
			wantEqual(t, f.read("a"), "")
			checkLog(t, f.events())
		})
	}
}

func TestSameCallWithNewResultsIsNoLoop(t *testing.T) {
	t.Parallel()
	n := 0
	count := funcTool("count", true, func(context.Context, tool.Call) (tool.Result, error) {
		n++
		return tool.Result{Text: fmt.Sprint(n)}, nil
	})
	m := belaytest.Script(append(slices.Repeat([]belaytest.Reply{belaytest.Call("count", args{})}, 12), belaytest.Say("Twelve."))...)
	wantEqual(t, setUp(t, local.Options{Model: m, Tools: []tool.Tool{count}}).run("Go.").Output, "Twelve.")
}

func TestRetryBacksOffAndGivesUp(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		partial := failing(model.Unavailable, 0)
		partial.Parts = belaytest.Say("So far").Parts
		m := inOrder(partial, failing(model.RateLimit, 90*time.Second), failing(model.Unavailable, 0))
		f := setUp(t, local.Options{Model: m})
		began := time.Now()
		r := f.run("Go.")

		var waited time.Duration
		retries := bodies[session.StepRetried](f.events())
		wantEqual(t, len(retries), 6)
		for i, retry := range retries {
			wait, most := time.Duration(retry.WaitMS)*time.Millisecond, 500*time.Millisecond<<i
			least := most / 2
			if i == 1 {
				least, most = 90*time.Second, 91*time.Second
			}
			if wait < least || wait > most {
				t.Errorf("wait %d is %v, want %v to %v", i+1, wait, least, most)
			}
			waited += wait
		}
		if took := time.Since(began); took < waited {
			t.Errorf("took %v, less than the %v of waits", took, waited)
		}
		// Later attempts gave nothing, so the first one's text is what there is.
		wantEqual(t, r.Outcome, session.Failed)
		wantEqual(t, r.Output, "So far")
		f.run("Again.")
		wantAll(t, transcript(last(m.Requests())), "user: Go.", "assistant: So far", "did not finish", "Again.")
	})
}

func TestRetryDropsTheCutText(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cut := failing(model.Unavailable, 0)
		cut.Parts = belaytest.Say("First try").Call("write", args{"path": "a", "content": "x"}).Parts
		hang := belaytest.Say("Second try")
		hang.Hang = true
		f := setUp(t, local.Options{Model: inOrder(cut, hang)})
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		wantEqual(t, f.runSeeing(ctx, "Go.", ignore).Output, "Second try")
		wantEqual(t, f.statuses(), "")
	})
}

func TestRetryWaitIsCancellable(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, local.Options{Model: inOrder(failing(model.RateLimit, time.Minute))})
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		began := time.Now()
		wantEqual(t, f.runSeeing(ctx, "Go.", ignore).Outcome, session.Interrupted)
		wantEqual(t, time.Since(began), time.Second)
	})
}

func TestRefusedImageIsSwappedForANote(t *testing.T) {
	t.Parallel()
	look := funcTool("look", true, func(context.Context, tool.Call) (tool.Result, error) {
		return tool.Result{Text: "a cat", Images: []model.Image{{MediaType: "image/png", Data: []byte("pixels")}}}, nil
	})
	m := inOrder(belaytest.Call("look", args{}), belaytest.Say("Seen."), failing(model.BadImage, 0), belaytest.Say("Fine."))
	f := setUp(t, local.Options{Model: m, Tools: []tool.Tool{look}})
	f.run("Look.")
	wantEqual(t, f.another().run("Again.").Output, "Fine.")

	requests := m.Requests()
	wantEqual(t, string(requests[2].Messages[2].Results[0].Images[0].Data), "pixels") // read back from the store
	wantEqual(t, len(requests[3].Messages[2].Results[0].Images), 0)
	wantAll(t, transcript(requests[3]), "a cat", "image is not shown")
}

func TestUsageAddsUp(t *testing.T) {
	t.Parallel()
	first, second := belaytest.Call("glob", args{"pattern": "*"}), belaytest.Say("Done.")
	first.Usage = model.Usage{Input: 10, Output: 2, CacheWrite: 5, Cost: new(0.25)}
	second.Usage = model.Usage{Input: 1, Output: 3, CacheRead: 15, Cost: new(0.5)}
	u := setUp(t, local.Options{Model: belaytest.Script(first, second)}).run("Go.").Usage
	wantEqual(t, *u.Cost, 0.75)
	u.Cost = nil
	wantEqual(t, u, model.Usage{Input: 11, Output: 5, CacheRead: 15, CacheWrite: 5})

	second.Usage.Cost = nil
	wantEqual(t, setUp(t, local.Options{Model: belaytest.Script(first, second)}).run("Go.").Usage.Cost, nil)
}
