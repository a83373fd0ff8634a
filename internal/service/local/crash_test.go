package local_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// scenario is a turn: the tools that each step calls.
type scenario struct {
	approve string
	steps   [][]string
	steer   bool // steering and a follow-up come in while it is parked
	window  int  // if set, results are large enough to overfill it
}

func scenarios() map[string]scenario {
	all := map[string]scenario{
		"effects":    {approve: "all", steps: [][]string{{"look"}, {"act"}, {"act", "look", "look", "act"}}},
		"approvals":  {approve: "ask", steps: [][]string{{"look", "act", "act"}, {"act"}}, steer: true},
		"compaction": {approve: "all", steps: [][]string{{"act"}, {"look"}, {"act"}, {"look"}}, window: 2400},
		"bad calls":  {approve: "all", steps: [][]string{{"missing", "act"}, {"cut", "look"}}},
	}
	seeds := 2
	if testing.Short() {
		seeds = 1
	}
	_, _ = fmt.Sscan(os.Getenv("BELAY_TEST_SEEDS"), &seeds)
	for seed := range seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		s := scenario{approve: []string{"all", "ask"}[seed%2], steer: r.IntN(2) == 0, steps: make([][]string, 2)}
		for i := range s.steps {
			for range 1 + r.IntN(3) {
				s.steps[i] = append(s.steps[i], []string{"look", "act", "act", "missing"}[r.IntN(4)])
			}
		}
		all[fmt.Sprint("seed ", seed)] = s
	}
	return all
}

// TestCrashAtEveryPoint runs each scenario once for every point at which its
// process could die: before and after each append, and before and after each
// effect. Each run then dies once more at a seeded point of its recovery.
func TestCrashAtEveryPoint(t *testing.T) {
	t.Parallel()
	for name, s := range scenarios() {
		for _, recovery := range []string{"resume", "prompt"} {
			t.Run(name+"/"+recovery, func(t *testing.T) {
				t.Parallel()
				db := openStoreInMemory(t)
				for point := 1; ; point++ {
					w := newWorld(t, db, s, fmt.Sprint("point-", point))
					crashed := w.live(point, recovery)
					if crashed && w.live(1+rand.New(rand.NewPCG(uint64(point), 2)).IntN(12), recovery) {
						w.live(0, recovery)
					}
					w.check(recovery)
					if t.Failed() {
						t.Fatalf("after a crash at point %d:\n%s", point, w.dump())
					}
					if !crashed {
						if point < 20 {
							t.Fatalf("only %d crash points were found", point)
						}
						return
					}
				}
			})
		}
	}
}

// openStoreInMemory opens a store on a tmpfs, if there is one. A test that only simulates
// its crashes gains nothing from a disk, and would spend half its time on syncs.
func openStoreInMemory(t *testing.T) *sqlite.Store {
	dir, err := os.MkdirTemp("/dev/shm", "belay-test-")
	if err != nil {
		return openStore(t)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	db, err := sqlite.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

var errDead = errors.New("this process has crashed")

// process is a store as one process sees it. Once the process has crashed,
// nothing that it does reaches the log or the world.
type process struct {
	store.Store
	w *world

	mu   sync.Mutex
	left int // points until the crash; never reached from 0
	dead bool
}

// survives passes a crash point.
func (p *process) survives() bool {
	p.left--
	p.dead = p.dead || p.left == 0
	return !p.dead
}

func (p *process) Append(ctx context.Context, b store.Batch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.survives() {
		return errDead
	}
	if err := p.Store.Append(ctx, b); err != nil {
		return err
	}
	if b.Sync {
		p.w.synced = b.Records[len(b.Records)-1].Event.Seq
	}
	if !p.survives() {
		return errDead
	}
	return nil
}

func (p *process) Close() error { return nil }

func (p *process) tool(name string, readOnly bool) tool.Tool {
	run := func(_ context.Context, call tool.Call) (tool.Result, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.survives() {
			return tool.Result{}, errDead
		}
		p.w.effect(call.ID, readOnly)
		if !p.survives() {
			return tool.Result{}, errDead
		}
		return tool.Result{Text: "done " + call.ID + strings.Repeat(" and so on", p.w.window/16)}, nil
	}
	return tool.Tool{
		Tool:     model.Tool{Name: name, Schema: json.RawMessage(`{"type":"object"}`)},
		ReadOnly: readOnly,
		Prepare: func(input json.RawMessage) (tool.Action, error) {
			if !strings.Contains(string(input), fieldSecret) {
				p.w.t.Errorf("a call got %s, and not its exact arguments", input)
			}
			return tool.Action{Run: run}, nil
		},
	}
}

// world is what outlasts the processes of one session.
type world struct {
	scenario
	t     *testing.T
	db    *sqlite.Store
	id    string
	dir   string
	model *modeltest.Server

	read     []session.Event // of the log so far, which only grows
	synced   int64           // the last seq that a power cut would leave
	effects  map[string]int  // by call
	accepted []string        // texts that were acknowledged
	answered []string        // likewise approvals
}

func newWorld(t *testing.T, db *sqlite.Store, s scenario, id string) *world {
	w := &world{scenario: s, t: t, db: db, id: id, dir: t.TempDir(), effects: map[string]int{}}
	w.model = modeltest.New(t, w.reply)
	return w
}

// reply plays the steps whatever the prompts, and then answers.
func (w *world) reply(req modeltest.Request) modeltest.Reply {
	step := 0
	for _, m := range req.Messages {
		_, _ = fmt.Sscanf(m.Content[max(0, strings.Index(m.Content, "Steps so far")):], "Steps so far: %d", &step)
		for _, call := range m.Calls {
			var n int
			_, _ = fmt.Sscanf(strings.ReplaceAll(call.Input, " ", ""), `{"step":%d`, &n)
			step = max(step, n+1)
		}
	}
	if summaryAsked(req) {
		return modeltest.Reply{Text: fmt.Sprint("Steps so far: ", step)}
	}
	if step >= len(w.steps) {
		return modeltest.Reply{Text: "Done <ok> \u2028."}
	}
	reply := modeltest.Reply{Reasoning: "Hm.", Text: fmt.Sprint("Step ", step)}
	for _, name := range w.steps[step] {
		// The same ID every time, JSON that does not survive re-encoding, and a secret.
		call := modeltest.Call{ID: "functions.x:0", Tool: name, Input: fmt.Sprintf(`{ "step": %d, "s": "<\u00e9&>", "password": %q }`, step, fieldSecret)}
		if name == "cut" {
			call.Tool, call.Input = "act", `{"step":`
		}
		reply.Calls = append(reply.Calls, call)
	}
	return reply
}

func summaryAsked(req modeltest.Request) bool {
	return strings.Contains(last(req.Messages).Content, "Write a summary")
}

// effect checks that the log knew of an effect first.
func (w *world) effect(call string, readOnly bool) {
	i := slices.IndexFunc(w.events(), func(e session.Event) bool {
		started, ok := e.Body.(session.CallStarted)
		return ok && started.Call == call
	})
	if i < 0 {
		w.t.Errorf("call %s ran before its start was recorded", call)
	} else if !readOnly && int64(i+1) > w.synced {
		w.t.Errorf("call %s ran before its start was synced", call)
	}
	w.effects[call]++
}

func (w *world) events() []session.Event {
	for e, err := range store.Events(w.t.Context(), w.db, w.id, int64(len(w.read))) {
		if err != nil {
			w.t.Error(err)
			break
		}
		w.read = append(w.read, e)
	}
	return w.read
}

// live is one process's life: it takes the session as far as it can, as a
// person would, and reports whether it crashed first.
func (w *world) live(crashAt int, recovery string) (crashed bool) {
	p := &process{Store: w.db, w: w, left: crashAt}
	c, err := local.Open(local.Options{
		Home: w.dir, Env: []string{}, Store: p, NoBuiltins: true,
		Tools: []tool.Tool{p.tool("look", true), p.tool("act", false)},
	})
	if err != nil {
		w.t.Fatal(err)
	}
	defer c.Close()

	ctx, state := w.t.Context(), replay(w.t, w.events())
	var result service.Result
	if state.Turn.Number == 0 || recovery == "prompt" && !state.Turn.Parked {
		asked := settings.Of(session.Settings{Dir: w.dir, Model: "openai/m", BaseURL: w.model.URL, Approve: w.approve, Sandbox: "none", ContextWindow: w.window})
		result, err = c.Run(ctx, service.Prompt{Session: w.id, Text: "Go.", Settings: asked}, ignore)
	} else {
		result, err = c.Resume(ctx, w.id, ignore)
	}
	for err == nil && result.Parked {
		if err = w.whileParked(c, result); err == nil {
			result, err = c.Resume(ctx, w.id, ignore)
		}
	}
	if !p.dead {
		if w.allSynced("the turn's end"); err != nil || result.Outcome != session.Completed {
			w.t.Errorf("got %+v, %v; want a completed turn", result, err)
		}
	} else if err == nil {
		w.t.Errorf("an append failed, and the run went on to %+v", result)
	}
	return p.dead
}

func (w *world) whileParked(c *local.Service, result service.Result) error {
	ctx := w.t.Context()
	w.allSynced("parking")
	if owned, err := w.db.Owned(ctx, w.id); owned || err != nil || slices.Contains(w.db.Followed(), w.id) {
		w.t.Errorf("a parked session holds a lock (%v, %v) or a subscription", owned, err)
	}
	if w.steer && len(w.accepted) == 0 {
		for _, delivery := range []session.Delivery{session.NextStep, session.NextTurn} {
			text := fmt.Sprint("said for ", delivery, " at ", w.synced)
			if _, err := c.Send(ctx, w.id, session.InputQueued{Text: text, Delivery: delivery}); err != nil {
				return err
			}
			w.allSynced("input")
			w.accepted = append(w.accepted, text)
		}
	}
	if len(result.Approvals) == 0 {
		w.t.Fatal("the turn is parked on nothing")
	}
	// The last first, one at a time: any order will do.
	last := result.Approvals[len(result.Approvals)-1]
	decision := session.Allow
	if len(result.Approvals) == 2 {
		decision = session.Deny
	}
	if _, err := c.Answer(ctx, session.Answer{Approval: last.Approval, Decision: decision, By: "test"}); err != nil {
		return err
	}
	w.allSynced("an answer")
	w.answered = append(w.answered, last.Approval)
	return nil
}

func (w *world) allSynced(what string) {
	if n := int64(len(w.events())); w.synced != n {
		w.t.Errorf("%s was acknowledged with %d of %d events synced", what, w.synced, n)
	}
}

func (w *world) check(recovery string) {
	t, events := w.t, w.events()
	checkLog(t, events)
	for _, f := range bodies[session.CallFinished](events) {
		switch ran := w.effects[f.Call]; {
		case f.Tool == "act" && ran > 1:
			t.Errorf("call %s had its effect %d times", f.Call, ran)
		case f.Status == session.OK && ran == 0:
			t.Errorf("call %s is ok and never ran", f.Call)
		case f.Status != session.OK && f.Status != session.Unknown && ran > 0:
			t.Errorf("call %s is %s and ran", f.Call, f.Status)
		case f.Tool == "look" && recovery == "resume" && f.Status != session.OK:
			t.Errorf("read-only call %s is %s, and should have been repeated", f.Call, f.Status)
		}
	}
	for _, id := range w.answered {
		if !slices.ContainsFunc(bodies[session.ApprovalResolved](events), func(r session.ApprovalResolved) bool { return r.Approval == id && r.By == "test" }) {
			t.Errorf("the answer to %s was lost", id)
		}
	}
	if drafts, err := w.db.Drafts(t.Context(), w.id); err != nil || len(drafts) > 0 {
		t.Errorf("drafts are left: %v, %v", drafts, err)
	}

	for _, f := range bodies[session.CallFinished](events) {
		if _, err := w.db.Arguments(t.Context(), w.id, f.Call); err == nil {
			t.Errorf("the exact arguments of %s are left", f.Call)
		}
	}

	requests, compactions := slices.DeleteFunc(w.model.Requests(), summaryAsked), len(bodies[session.ContextCompacted](events))
	lost := slices.ContainsFunc(bodies[session.CallFinished](events), func(f session.CallFinished) bool { return f.Status != session.OK })
	if w.window > 0 && compactions == 0 && !lost {
		t.Error("the context was never compacted")
	}
	for i := 1; i < len(requests); i++ {
		if err := requests[i].Extends(requests[i-1]); err != nil {
			if compactions--; compactions < 0 {
				t.Errorf("request %d: %v", i, err)
			}
		}
	}
	last := string(requests[len(requests)-1].Body)
	for _, text := range w.accepted {
		if n := strings.Count(last, text); n != 1 {
			t.Errorf("the model saw %q %d times", text, n)
		}
	}
	for _, f := range bodies[session.CallFinished](events) {
		want, matters := map[session.Status]string{session.OK: "done " + f.Call, session.Unknown: "may have partly run"}[f.Status]
		if matters && w.window == 0 && !strings.Contains(last, want) {
			t.Errorf("the last request lacks %q", want)
		}
	}
}

func (w *world) dump() string {
	var b strings.Builder
	for _, e := range w.events() {
		line, _ := json.Marshal(e)
		fmt.Fprintf(&b, "%.260s\n", line)
	}
	return b.String()
}
