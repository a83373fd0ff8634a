package local_test

import (
	"context"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

type args = map[string]any

func ignore(session.Update) {}

func openStore(t *testing.T) *sqlite.Store {
	db, err := sqlite.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

// fixture is a service with a home and a workspace, for a session named "s".
type fixture struct {
	*local.Service
	t       *testing.T
	opts    local.Options
	dir     string
	approve string
	adjust  func(*session.Settings)
	timeout time.Duration // of approvals
}

func setUp(t *testing.T, opts local.Options) *fixture {
	opts.Home, opts.Env = t.TempDir(), append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, opts.Env...)
	return (&fixture{t: t, opts: opts, dir: t.TempDir(), approve: "all"}).another()
}

// another opens the same home again, as a second process would.
func (f *fixture) another() *fixture {
	c, err := local.Open(f.opts)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { c.Close() })
	g := *f
	g.Service = c
	return &g
}

// admit makes the fixture a server, and gives what that admits of a request.
func (f *fixture) admit(h local.Host, id string, asked session.Settings, k *kit.Kit) (settings.Layer, error) {
	if !reflect.DeepEqual(f.Home.Host, &h) {
		f.Home.Host = &h
	}
	server := *f
	server.opts.Host = &h
	return admit.New(server.another().Service).Admit(f.t.Context(), id, service.ServedAPI, settings.Of(asked), k)
}

func (f *fixture) supply(secrets map[string]string) {
	f.t.Helper()
	wantEqual(f.t, f.Worker.Owner.Registry.Vault.Keep(f.t.Context(), "s", secrets), nil)
}

func (f *fixture) prompt(text string) service.Prompt {
	p := service.Prompt{Session: "s", Text: text, Settings: settings.Of(session.Settings{Dir: f.dir, Model: local.CustomModel("m"), Approve: f.approve, ApprovalTimeoutMS: f.timeout.Milliseconds()})}
	if f.adjust != nil {
		f.adjust(&p.Settings.Settings)
	}
	return p
}

func (f *fixture) run(text string) service.Result {
	f.t.Helper()
	return f.runSeeing(f.t.Context(), text, ignore)
}

func (f *fixture) runSeeing(ctx context.Context, text string, see func(session.Update)) service.Result {
	f.t.Helper()
	result, err := f.Run(ctx, f.prompt(text), see)
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f *fixture) resume() service.Result {
	f.t.Helper()
	result, err := f.Resume(f.t.Context(), "s", ignore)
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f *fixture) answer(a session.ApprovalRequested, d session.Decision) {
	f.t.Helper()
	if _, err := f.Answer(f.t.Context(), session.Answer{Approval: a.Approval, Decision: d, By: "test"}); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) events() []session.Event {
	f.t.Helper()
	var events []session.Event
	for e, err := range f.Log(f.t.Context(), "s") {
		if err != nil {
			f.t.Fatal(err)
		}
		events = append(events, e)
	}
	return events
}

// statuses checks the log's invariants and lists its calls' results in order.
func (f *fixture) statuses() string {
	f.t.Helper()
	events := f.events()
	checkLog(f.t, events)
	var list []string
	for _, c := range bodies[session.CallFinished](events) {
		list = append(list, c.Tool+":"+string(c.Status))
	}
	return strings.Join(list, " ")
}

func (f *fixture) write(name, text string) {
	if err := os.WriteFile(f.dir+"/"+name, []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) read(name string) string {
	data, _ := os.ReadFile(f.dir + "/" + name)
	return string(data)
}

func funcTool(name string, readOnly bool, run func(context.Context, tool.Call) (tool.Result, error)) tool.Tool {
	return tool.Tool{
		Tool:     model.Tool{Name: name, Schema: json.RawMessage(`{"type":"object"}`)},
		ReadOnly: readOnly,
		Prepare:  func(json.RawMessage) (tool.Action, error) { return tool.Action{Run: run}, nil },
	}
}

func replay(t *testing.T, events []session.Event) state.State {
	var s state.State
	for _, e := range events {
		if err := s.Apply(e); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func bodies[B session.Body](events []session.Event) []B {
	var found []B
	for _, e := range events {
		if b, ok := e.Body.(B); ok {
			found = append(found, b)
		}
	}
	return found
}

// checkLog checks a log at rest without the help of state.State: no gaps, one
// ending for each turn, and within it one result for each call and approval.
func checkLog(t *testing.T, events []session.Event) {
	t.Helper()
	open, waiting, once := false, map[string]bool{}, map[string]bool{}
	first := func(key string) {
		if once[key] {
			t.Errorf("%s happens twice", key)
		}
		once[key] = true
	}
	settle := func(id string) {
		if !waiting[id] {
			t.Errorf("%s is settled and was not open", id)
		}
		delete(waiting, id)
	}
	for i, e := range events {
		if e.Seq != int64(i+1) {
			t.Errorf("event %d has seq %d", i+1, e.Seq)
		}
		switch b := e.Body.(type) {
		case session.TurnStarted:
			if open {
				t.Errorf("turn %d starts inside another", b.Turn)
			}
			open = true
		case session.TurnFinished:
			if !open || len(waiting) > 0 {
				t.Errorf("turn %d ends: open %v, unsettled %v", b.Turn, open, waiting)
			}
			open = false
		case session.StepFinished:
			for _, p := range b.Parts {
				if p.Kind == model.Call {
					first("call " + p.Call)
					waiting[p.Call] = true
				}
			}
		case session.ApprovalRequested:
			waiting[b.Approval] = true
		case session.ApprovalResolved:
			settle(b.Approval)
		case session.CallStarted:
			first("start of " + b.Call)
		case session.CallFinished:
			settle(b.Call)
		}
	}
	if open {
		t.Error("the last turn never ends")
	}
}

// transcript renders a request's conversation, a message to a line.
func transcript(req *model.Request) string {
	var b strings.Builder
	for _, m := range req.Messages {
		b.WriteString(string(m.Role) + ":")
		for _, p := range m.Parts {
			b.WriteString(" " + p.Tool + p.Text)
		}
		for _, r := range m.Results {
			b.WriteString(" " + r.Output)
		}
		b.WriteString("\n")
	}
	return b.String()
}

func last[T any](list []T) T { return list[len(list)-1] }

func wantAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	rest := text
	for _, want := range wants {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("missing or out of order: %q in\n%s", want, text)
		}
	}
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
