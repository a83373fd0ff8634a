package local_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func TestBadCallsGetErrorsAndTheTurnGoesOn(t *testing.T) {
	t.Parallel()
	step := belaytest.Call("nope", args{}).Call("read", args{}).Call("read", args{"path": true}).Call("boom", args{}).
		Call("read", args{"path": "f", "limit": nil})
	step.Parts = append(step.Parts, model.Part{Kind: model.Call, Tool: "write", Text: `{"path":"x","cont`})
	boom := funcTool("boom", false, func(context.Context, tool.Call) (tool.Result, error) { panic("oops") })
	m := belaytest.Script(step, belaytest.Say("Done."))
	f := setUp(t, local.Options{Model: m, Tools: []tool.Tool{boom}})
	f.write("f", "content")

	wantEqual(t, f.run("Go.").Outcome, session.Completed)
	wantAll(t, transcript(last(m.Requests())), "tool:", `no tool named "nope"`, "bash", "missing", "path", "type", "panic: oops", "content", "cut off")
	wantEqual(t, string(last(last(m.Requests()).Messages[1].Parts).Input), "{}")
	wantEqual(t, len(bodies[session.CallStarted](f.events())), 2)
}

func TestReadsRunTogetherAndWritesInOrder(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var starts []string
		began := time.Now()
		slow := func(name string, readOnly bool) tool.Tool {
			return funcTool(name, readOnly, func(context.Context, tool.Call) (tool.Result, error) {
				mu.Lock()
				starts = append(starts, fmt.Sprint(name, "@", time.Since(began)))
				mu.Unlock()
				time.Sleep(time.Second)
				return tool.Result{}, nil
			})
		}
		var step belaytest.Reply
		for _, name := range strings.Fields("r r r w w r") {
			step = step.Call(name, args{})
		}
		setUp(t, local.Options{Model: belaytest.Script(step, belaytest.Say("Done.")), Tools: []tool.Tool{slow("r", true), slow("w", false)}}).run("Go.")
		wantEqual(t, strings.Join(starts, " "), "r@0s r@0s r@0s w@1s w@2s r@3s")
	})
}

func TestInterruptKeepsOutputAndLeavesAHungTool(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		hung := funcTool("hung", false, func(_ context.Context, c tool.Call) (tool.Result, error) {
			fmt.Fprint(c.Output, "halfway")
			<-release
			fmt.Fprint(c.Output, "too late")
			return tool.Result{}, nil
		})
		m := belaytest.Script(belaytest.Call("hung", args{}).Call("write", args{"path": "a", "content": "x"}), belaytest.Say("OK."))
		f := setUp(t, local.Options{Model: m, Tools: []tool.Tool{hung}})
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		wantEqual(t, f.runSeeing(ctx, "Go.", ignore).Reason, session.ReasonStopped)
		wantEqual(t, f.statuses(), "hung:cancelled write:cancelled")
		f.run("Next.")
		wantAll(t, transcript(last(m.Requests())), "halfway", "may have partly run", "did not run", "did not finish", "Next.")
	})
}

func TestFloodIsBoundedEverywhere(t *testing.T) {
	t.Parallel()
	flood := funcTool("flood", true, func(_ context.Context, c tool.Call) (tool.Result, error) {
		fmt.Fprintln(c.Output, "first")
		chunk := []byte(strings.Repeat("é", 20_001))
		for range 500 {
			fmt.Fprintf(c.Output, "%s", chunk[:len(chunk)-1]) // cuts a character
			fmt.Fprintf(c.Output, "%s", chunk[len(chunk)-1:])
		}
		fmt.Fprint(c.Output, "\nlast")
		return tool.Result{Text: strings.Repeat("y", 1<<20)}, nil
	})
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, local.Options{Model: belaytest.Script(belaytest.Call("flood", args{}), belaytest.Say("Done.")), Tools: []tool.Tool{flood}})
		live := 0
		f.runSeeing(t.Context(), "Go.", func(u session.Update) {
			if d, ok := u.(session.Delta); ok && d.Kind == session.DeltaOutput {
				live += len(d.Text)
			}
		})
		output := bodies[session.CallFinished](f.events())[0].Output
		wantAll(t, output, "first", "bytes omitted", "last", "yyy", "bytes omitted")
		if len(output) > 100<<10 || live == 0 || live > 40<<10 {
			t.Errorf("%d bytes were kept and %d shown", len(output), live)
		}
	})
}

func TestApprovalsOfOneStepWaitTogether(t *testing.T) {
	t.Parallel()
	m := belaytest.Script(
		belaytest.Call("write", args{"path": "a", "content": "one\n"}).
			Call("edit", args{"path": "a", "old_text": "one", "new_text": "two"}).
			Call("write", args{"path": "b", "content": "no\n"}),
		belaytest.Say("Done."))
	f := setUp(t, local.Options{Model: m})
	f.approve = "ask"
	asked := f.run("Go.").Approvals
	wantEqual(t, len(asked), 3)
	wantAll(t, asked[1].Preview, "-one", "+two") // as if the write had happened

	_, err := f.Run(t.Context(), f.prompt("Meanwhile."), ignore)
	if !errors.Is(err, session.ErrParked) || !strings.Contains(err.Error(), asked[0].Approval) {
		t.Fatalf("a prompt to a parked session gave %v", err)
	}
	f.answer(asked[2], session.Deny)
	f.answer(asked[1], session.Allow)
	wantEqual(t, f.resume().Parked, true)
	wantEqual(t, f.read("a"), "")

	f.another().answer(asked[0], session.Allow)
	_, err = f.Answer(t.Context(), session.Answer{Approval: asked[0].Approval, Decision: session.Deny})
	if !errors.Is(err, session.ErrAnswered) || !strings.Contains(err.Error(), "allow, by test") {
		t.Fatalf("a second answer gave %v", err)
	}
	wantEqual(t, f.another().resume().Outcome, session.Completed)
	wantEqual(t, f.statuses(), "write:ok edit:ok write:denied")
	wantEqual(t, f.read("a")+f.read("b"), "two\n")
	wantEqual(t, len(m.Requests()), 2)
}

func TestStaleApprovalAsksAgain(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: belaytest.Script(belaytest.Call("write", args{"path": "a", "content": "agent\n"}), belaytest.Say("Done."))})
	f.approve = "ask"
	f.write("a", "old\n")
	f.answer(f.run("Go.").Approvals[0], session.Allow)
	f.write("a", "mine\n")

	again := f.resume().Approvals[0]
	wantAll(t, again.Preview, "-mine", "+agent")
	wantEqual(t, f.read("a"), "mine\n")
	f.answer(again, session.Allow)
	f.resume()
	wantEqual(t, f.read("a"), "agent\n")
}

func TestWriteSparesWhatAPersonChangedSinceTheRead(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: belaytest.Script(
		belaytest.Call("read", args{"path": "a"}), belaytest.Say("Read."),
		belaytest.Call("write", args{"path": "a", "content": "agent\n"}), belaytest.Say("Hm."))})
	f.write("a", "old\n")
	f.run("Read.")
	f.write("a", "mine\n")
	f.another().run("Write.")
	wantEqual(t, f.statuses(), "read:ok write:error")
	wantEqual(t, f.read("a"), "mine\n")
}

func TestModeNoneDeniesWhatWouldAsk(t *testing.T) {
	t.Parallel()
	m := belaytest.Script(belaytest.Call("read", args{"path": "a"}).Call("read", args{"path": "../b"}).Call("write", args{"path": "c", "content": "x"}), belaytest.Say("Done."))
	f := setUp(t, local.Options{Model: m})
	f.approve = "none"
	f.write("a", "text")
	f.run("Go.")
	wantAll(t, transcript(last(m.Requests())), "text", "tool_not_allowed", "outside the workspace", "tool_not_allowed")
	wantEqual(t, f.read("c"), "")
}
