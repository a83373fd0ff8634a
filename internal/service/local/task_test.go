package local_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// family has a script for each first prompt. At its end it answers with the last results.
func family(scripts map[string][]belaytest.Reply) *belaytest.Model {
	return belaytest.Func(func(r *model.Request) belaytest.Reply {
		steps, results := 0, ""
		for _, m := range r.Messages {
			if m.Role == model.RoleTool {
				steps, results = steps+1, ""
			}
			for _, result := range m.Results {
				results += " " + result.Output
			}
		}
		name := r.Messages[0].Parts[0].Text
		reply := belaytest.Say(name + "(" + strings.TrimSpace(results) + ")")
		if steps < len(scripts[name]) {
			reply = scripts[name][steps]
		}
		reply.Usage = model.Usage{Input: 10, Output: 1, Cost: new(0.5)}
		return reply
	})
}

func tasks(prompts ...string) (r belaytest.Reply) {
	for _, prompt := range prompts {
		r = r.Call("task", args{"prompt": prompt})
	}
	return r
}

func writing(path string) []belaytest.Reply {
	return []belaytest.Reply{belaytest.Call("write", args{"path": path, "content": "x"})}
}

func (f *fixture) child(prompt string) service.Summary {
	list, err := f.Sessions(f.t.Context(), 0)
	wantEqual(f.t, err, nil)
	return list[slices.IndexFunc(list, func(s service.Summary) bool { return s.Title == prompt })]
}

func (f *fixture) waiting() int {
	events, err := f.Approvals(f.t.Context())
	wantEqual(f.t, err, nil)
	return len(events)
}

func TestSubagentsRunAtOnceToADepthAndShareUsageAndUndo(t *testing.T) {
	t.Parallel()
	var both sync.WaitGroup
	both.Add(2)
	meet := funcTool("meet", false, func(context.Context, tool.Call) (tool.Result, error) {
		both.Done()
		both.Wait()
		return tool.Result{}, nil
	})
	m := family(map[string][]belaytest.Reply{
		"top": {tasks("a", "b")}, "a": {belaytest.Call("meet", args{}), belaytest.Call("bash", args{"command": "echo > a"})},
		"b": {belaytest.Call("meet", args{}), tasks("c")}, "c": {writing("c")[0], tasks("d")},
	})
	f := setUp(t, local.Options{Model: m, Tools: []tool.Tool{meet}})
	r := f.run("top")
	wantAll(t, r.Output, "top(a(", "b(c(unknown_tool")
	wantEqual(t, r.Usage.Output, int64(len(m.Requests())))
	wantEqual(t, *r.Usage.Cost, float64(len(m.Requests()))/2)
	wantEqual(t, f.read("a")+f.read("c"), "\nx")

	// The scan that follows one subagent's Go tool may find the other's write first, which is then inferred.
	_, err := f.Undo(t.Context(), "s", service.Undo{Yes: true})
	wantEqual(t, err, nil)
	wantEqual(t, f.read("a")+f.read("c"), "")
	latest, _ := f.Latest(t.Context(), f.dir)
	wantEqual(t, latest, "s")
	wantEqual(t, errors.Is(f.Delete(t.Context(), f.child("c").ID), session.ErrInvalid), true)
	wantEqual(t, f.Delete(t.Context(), "s"), nil)
	left, _ := f.Sessions(t.Context(), 0)
	wantEqual(t, len(left), 0)
}

func TestASubagentSpendsItsParentsBudget(t *testing.T) {
	t.Parallel()
	var many []belaytest.Reply
	for i := range 20 {
		many = append(many, belaytest.Call("glob", args{"pattern": fmt.Sprint(i)}))
	}
	for reason, adjust := range map[session.Reason]func(*session.Settings){
		session.ReasonMaxSteps: func(s *session.Settings) { s.MaxSteps = 5 },
		session.ReasonMaxCost:  func(s *session.Settings) { s.MaxCost = 2.5 },
	} {
		m := family(map[string][]belaytest.Reply{"top": {tasks("a")}, "a": {tasks("b")}, "b": many})
		f := setUp(t, local.Options{Model: m})
		f.adjust = adjust
		wantEqual(t, f.run("top").Reason, reason)
		wantEqual(t, len(m.Requests()), 5)
	}
}

func TestASubagentOnlyTightensPolicy(t *testing.T) {
	t.Parallel()
	tries := belaytest.Call("write", args{"path": "a", "content": "x"}).Call("bash", args{"command": "touch b"}).Call("bash", args{"command": "echo seen"})
	f := setUp(t, local.Options{Model: family(map[string][]belaytest.Reply{
		"top":    {belaytest.Call("task", args{"prompt": "reader", "read_only": true}).Call("task", args{"prompt": "writer"})},
		"reader": {tasks("its own")}, "its own": {tries}, "writer": writing("denied"),
	})})
	f.adjust = func(s *session.Settings) {
		s.Allow, s.Deny = []string{"bash(touch)", "write"}, []string{"write(denied)"}
	}
	wantAll(t, f.run("top").Output, "its own(tool_not_allowed", "tool_not_allowed", "seen", "writer(tool_not_allowed")
	wantEqual(t, len(photograph(t, f.dir)), 0)
}

func parkedFamily(t *testing.T) (*fixture, service.Result) {
	f := setUp(t, local.Options{Model: family(map[string][]belaytest.Reply{
		"top": {tasks("a", "b", "quick").Call("write", args{"path": "last", "content": "x"})}, "a": writing("a"), "b": {tasks("c")}, "c": writing("c"),
	})})
	f.approve, f.adjust = "ask", func(s *session.Settings) { s.Allow = []string{"write(last)"} }
	r := f.run("top")
	wantEqual(t, len(r.Approvals), 2)
	wantEqual(t, f.waiting(), 2)
	wantEqual(t, f.child("top").Status+f.child("b").Status+f.child("quick").Status+f.read("last"), "parkedparkedcompleted")
	return f.another(), r
}

func TestASubagentsApprovalParksItsParent(t *testing.T) {
	t.Parallel()
	f, r := parkedFamily(t)
	wantEqual(t, f.resume().Idle, true)
	receipt, err := f.Answer(t.Context(), session.Answer{Approval: r.Approvals[1].Approval, Decision: session.Allow})
	wantEqual(t, err, nil)
	wantEqual(t, fmt.Sprint(receipt.Session, receipt.Pending), "s1")
	wantEqual(t, len(f.resume().Approvals), 1)
	wantEqual(t, f.read("a")+f.read("c"), "x")

	// Cancelling one leaves the rest to go on.
	_, err = f.Cancel(t.Context(), f.child("a").ID, "test")
	wantEqual(t, err, nil)
	wantAll(t, f.resume().Output, "did not finish (cancelled)", "b(c(", "quick()")
	wantEqual(t, f.statuses(), "task:ok task:ok task:error write:ok")
}

func TestCancellingOrRedirectingAParentCancelsItsSubagents(t *testing.T) {
	t.Parallel()
	for _, end := range []func(*fixture) error{
		func(f *fixture) error { _, err := f.Cancel(t.Context(), "s", "test"); return err },
		func(f *fixture) error {
			_, err := f.Send(t.Context(), "s", session.InputQueued{Text: "Stop.", Delivery: session.Now})
			f.resume()
			return err
		},
	} {
		f, r := parkedFamily(t)
		wantEqual(t, end(f), nil)
		wantEqual(t, f.waiting(), 0)
		wantEqual(t, f.child("a").Status+f.child("c").Status, "interruptedinterrupted")
		_, err := f.Answer(t.Context(), session.Answer{Approval: r.Approvals[0].Approval, Decision: session.Allow})
		wantEqual(t, errors.Is(err, session.ErrAnswered), true)
	}
}

func TestRunningSubagentsAreCancelledApartOrTogether(t *testing.T) {
	t.Parallel()
	began, release := make(chan string, 2), make(chan struct{})
	wait := funcTool("wait", true, func(ctx context.Context, _ tool.Call) (tool.Result, error) {
		began <- ""
		select {
		case <-release:
			return tool.Result{Text: "released"}, nil
		case <-ctx.Done():
			return tool.Result{}, ctx.Err()
		}
	})
	waits := []belaytest.Reply{belaytest.Call("wait", args{})}
	for _, c := range []struct{ cancel, want string }{{"top", "interruptedinterruptedinterrupted"}, {"a", "completedinterruptedcompleted"}} {
		f := setUp(t, local.Options{Tools: []tool.Tool{wait}, Model: family(map[string][]belaytest.Reply{"top": {tasks("a", "b")}, "a": waits, "b": waits})})
		var wg sync.WaitGroup
		wg.Go(func() { f.run("top") })
		<-began
		<-began
		_, err := f.another().Cancel(t.Context(), f.child(c.cancel).ID, "test")
		wantEqual(t, err, nil)
		if c.cancel == "a" {
			close(release)
		}
		wg.Wait()
		wantEqual(t, f.child("top").Status+f.child("a").Status+f.child("b").Status, c.want)
	}
}

// TestCrashAtEveryPointOfSubagentsAndHooks is TestCrashAtEveryPoint for a turn with several logs.
func TestCrashAtEveryPointOfSubagentsAndHooks(t *testing.T) {
	t.Parallel()
	acts := []belaytest.Reply{belaytest.Call("act", args{})}
	scripts := map[string][]belaytest.Reply{"top": {tasks("a", "b")}, "a": acts, "b": acts}
	db, home, dir := openStoreInMemory(t), t.TempDir(), t.TempDir()
	log := func(id string) (events []session.Event) {
		for e := range store.Events(t.Context(), db, id, 0) {
			events = append(events, e)
		}
		return events
	}
	for point := 1; ; point++ {
		top, effects := fmt.Sprint("point-", point), map[string]int{}
		live := func(crashAt int) (crashed bool) {
			p := &process{Store: db, w: &world{}, left: crashAt}
			act := tool.Tool{Tool: model.Tool{Name: "act", Schema: json.RawMessage(`{}`)}, Prepare: func(input json.RawMessage) (tool.Action, error) {
				return tool.Action{Run: func(context.Context, tool.Call) (tool.Result, error) {
					p.mu.Lock()
					defer p.mu.Unlock()
					if p.survives() {
						effects[string(input)]++
					}
					return tool.Result{}, nil
				}}, nil
			}}
			opts := local.Options{Home: home, Env: []string{}, Store: p, Model: family(scripts), Tools: []tool.Tool{act}}
			for _, on := range []session.HookPoint{session.BeforeCall, session.OnApproval, session.AfterCall, session.TurnEnd} {
				opts.Hooks = append(opts.Hooks, hook.Hook{Name: "h", On: on, Run: func(_ context.Context, in session.HookInput) (o session.HookOutcome, _ error) {
					p.mu.Lock()
					defer p.mu.Unlock()
					for _, f := range bodies[session.HookFinished](log(in.Session)) {
						if f.On == on && f.Call == in.Call && !p.dead {
							t.Errorf("point %d: the hook on %s ran again", point, on)
						}
					}
					if on == session.BeforeCall && in.Tool == "act" {
						o.Input = fmt.Appendf(nil, `{"by":%q,"password":%q}`, in.Session, fieldSecret)
					}
					return o, nil
				}})
			}
			c, err := local.Open(opts)
			wantEqual(t, err, nil)
			defer c.Close()
			var r service.Result
			if replay(t, log(top)).Turn.Number == 0 {
				r, err = c.Run(t.Context(), service.Prompt{Session: top, Text: "top", Settings: settings.Of(session.Settings{Dir: dir, Model: local.CustomModel("m"), Approve: "ask", Sandbox: "none", NoCheckpoints: true})}, ignore)
			} else {
				r, err = c.Resume(t.Context(), top, ignore)
			}
			for err == nil && r.Parked {
				if _, err = c.Answer(t.Context(), session.Answer{Approval: r.Approvals[0].Approval, Decision: session.Allow}); err == nil {
					r, err = c.Resume(t.Context(), top, ignore)
				}
			}
			if !p.dead && (err != nil || !strings.HasPrefix(r.Output, "top(a(") || r.Usage.Output != 6) {
				t.Fatalf("point %d: got %+v, %v", point, r, err)
			}
			return p.dead
		}
		crashed := live(point)
		if crashed && live(1+rand.New(rand.NewPCG(uint64(point), 3)).IntN(12)) {
			live(0)
		}
		children, _ := db.Sessions(t.Context(), store.Filter{TasksOf: top})
		wantEqual(t, len(children), 2)
		for _, id := range []string{top, children[0].ID, children[1].ID} {
			events := log(id)
			checkLog(t, events)
			for _, f := range bodies[session.CallFinished](events) {
				if ran := effects[fmt.Sprintf(`{"by":%q,"password":%q}`, id, fieldSecret)]; f.Tool == "act" && (ran > 1 || f.Status == session.OK && ran == 0) {
					t.Errorf("point %d: a call is %s, and ran %d times", point, f.Status, ran)
				}
			}
		}
		if !crashed || t.Failed() {
			wantEqual(t, point > 80, true)
			return
		}
	}
}

func TestSiblingsKeepEachOthersEdits(t *testing.T) {
	t.Parallel()
	scripts, want := map[string][]belaytest.Reply{}, ""
	for _, name := range strings.Split("abcdefgh", "") {
		scripts[name] = []belaytest.Reply{belaytest.Call("edit", args{"path": "f", "old_text": name, "new_text": strings.ToUpper(name)})}
		want += strings.ToUpper(name) + strings.Repeat("\n", 2000)
	}
	scripts["top"] = []belaytest.Reply{tasks(strings.Split("abcdefgh", "")...).Call("grep", args{"pattern": "[a-h]"})}
	f := setUp(t, local.Options{Model: family(scripts)})
	f.write("f", strings.ToLower(want))
	wantAll(t, f.run("top").Output, "No match")
	wantEqual(t, f.read("f") == want, true)
}
