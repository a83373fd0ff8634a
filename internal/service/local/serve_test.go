package local_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func (f *fixture) host() local.Host {
	root, _ := filepath.EvalSymlinks(f.dir)
	return local.Host{Roots: []string{root}, Settings: settings.Of(session.Settings{Model: local.CustomModel("m"), Approve: f.approve, Sandbox: "none"})}
}

func (f *fixture) submitServed(id, text string, asked session.Settings) error {
	settings, err := f.admit(f.host(), id, asked, nil)
	if err == nil {
		_, err = f.Submit(f.t.Context(), service.Prompt{Session: id, Text: text, Settings: settings}, session.NextTurn)
	}
	return err
}

// serveFor is for a bubble.
func (f *fixture) serveFor(d time.Duration) {
	ctx, stop := context.WithTimeout(f.t.Context(), d)
	defer stop()
	wantEqual(f.t, f.Worker.Run(ctx), nil)
	synctest.Wait()
}

func lasting(name string, d time.Duration) tool.Tool {
	return funcTool(name, false, func(ctx context.Context, _ tool.Call) (tool.Result, error) {
		select {
		case <-time.After(d):
			return tool.Result{Text: "finished"}, nil
		case <-ctx.Done():
			return tool.Result{}, ctx.Err()
		}
	})
}

func TestADrainedTurnGoesOnInTheNextProcess(t *testing.T) {
	t.Parallel()
	twice := belaytest.Call("work", args{}).Call("work", args{})
	for name, c := range map[string]struct {
		scripts map[string][]belaytest.Reply
		grace   time.Duration
		want    string
	}{
		"within the grace": {map[string][]belaytest.Reply{"top": {twice}}, time.Minute, "top(finished finished)"},
		"past it":          {map[string][]belaytest.Reply{"top": {twice}}, time.Second, "may have partly run"},
		"in subagents":     {map[string][]belaytest.Reply{"top": {tasks("a", "b")}, "a": {twice}, "b": {twice}}, time.Minute, "top(a(finished finished) b(finished finished))"},
		"theirs past it":   {map[string][]belaytest.Reply{"top": {tasks("a")}, "a": {twice}}, time.Second, "top(a(This call was aborted"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := setUp(t, local.Options{Model: family(c.scripts), Tools: []tool.Tool{lasting("work", 5*time.Second)}})
				wantEqual(t, f.submitServed("s", "top", session.Settings{}), nil)
				time.Sleep(time.Second)
				began := time.Now()
				ctx, stop := context.WithTimeout(t.Context(), c.grace)
				defer stop()
				f.Worker.Owner.Roster.Drain(ctx)
				wantEqual(t, time.Since(began), min(c.grace, 4*time.Second))
				wantEqual(t, f.child("top").Status, "parked")
				wantEqual(t, errors.Is(f.submitServed("other", "top", session.Settings{}), service.ErrDraining), true)

				f.another().serveFor(10 * time.Second)
				checkLog(t, f.events())
				wantAll(t, last(bodies[session.TurnFinished](f.events())).Output, c.want)
			})
		})
	}
}

func TestAServerKeepsDeadlinesAndItsLimitOfTurns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, local.Options{
			MaxTurns: 1, Tools: []tool.Tool{lasting("work", time.Second)},
			Model: family(map[string][]belaytest.Reply{"top": {belaytest.Call("work", args{})}}),
		})
		wantEqual(t, f.submitServed("busy", "top", session.Settings{}), nil)
		wantEqual(t, errors.Is(f.submitServed("s", "top", session.Settings{}), service.ErrOverloaded), true)
		wantEqual(t, f.submitServed("busy", "queued", session.Settings{}), nil)
		time.Sleep(2 * time.Second)

		wantEqual(t, f.submitServed("s", "top", session.Settings{Approve: "ask", ApprovalTimeoutMS: 5000}), nil)
		f.serveFor(6 * time.Second)
		wantAll(t, last(bodies[session.TurnFinished](f.events())).Output, "tool_approval_timeout")
		wantEqual(t, f.Worker.Owner.Roster.Running(), 0)

		// A session's own workspace goes with it.
		dir := f.child("top").Dir
		wantEqual(t, f.Remove(t.Context(), "s", "test"), nil)
		_, err := os.Stat(dir)
		wantEqual(t, errors.Is(err, os.ErrNotExist), true)
	})
}

func TestAStricterServerBoundsTheTurnsThatItCarriesOn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		work := belaytest.Call("work", args{})
		f := setUp(t, local.Options{Tools: []tool.Tool{lasting("work", time.Second)}, Model: family(map[string][]belaytest.Reply{"top": {work, work}})})
		wantEqual(t, f.submitServed("s", "top", session.Settings{}), nil)
		synctest.Wait()
		f.Worker.Owner.Roster.Drain(t.Context())
		f.opts.Host = &local.Host{Settings: settings.Of(session.Settings{Approve: "none", Sandbox: "none"})}
		f.another().serveFor(5 * time.Second)
		wantEqual(t, f.statuses(), "work:ok work:denied")
	})
}

func TestRemovingABusySessionRunsNoneOfItsQueue(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		m := belaytest.Func(func(*model.Request) belaytest.Reply { return belaytest.Reply{Hang: true} })
		f := setUp(t, local.Options{Model: m})
		for range 5 {
			wantEqual(t, f.submitServed("s", "Go.", session.Settings{}), nil)
		}
		synctest.Wait()
		wantEqual(t, f.Remove(t.Context(), "s", "test"), nil)
		wantEqual(t, len(m.Requests()), 1)
	})
}

func TestSecretsThatComeDuringATurnAreMaskedAtOnceAndUsedNext(t *testing.T) {
	t.Parallel()
	var f *fixture
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.N == 0 {
			f.supply(map[string]string{"K": "the-newer-key-0123"})
			_, _ = f.Send(t.Context(), "s", session.InputQueued{Text: "Again.", Delivery: session.NextTurn})
		}
		return modeltest.Reply{Text: "It is the-newer-key-0123."}
	})
	f = setUp(t, local.Options{})
	f.supply(map[string]string{"K": "the-older-key-0123"})
	settings, err := f.admit(f.host(), "s", session.Settings{Model: "openai/m", BaseURL: server.URL},
		&kit.Kit{Endpoint: kit.Endpoint{Key: "${K}"}, Secrets: []string{"K"}})
	wantEqual(t, err, nil)
	_, err = f.Run(t.Context(), service.Prompt{Session: "s", Text: "Go.", Settings: settings}, ignore)
	wantEqual(t, err, nil)
	wantEqual(t, server.Requests()[1].Header.Get("Authorization"), "Bearer the-newer-key-0123")
	wantAll(t, bodies[session.TurnFinished](f.events())[0].Output, "[secret:")
}

func TestARequestOnlyTightensItsServer(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{})
	f.approve = "ask"
	h := f.host()
	h.Settings.Model, h.Settings.BaseURL, h.Settings.MaxSteps, h.Settings.Deny = "openai/m", "http://ours", 10, []string{"bash"}
	wantEqual(t, os.Symlink("/", f.dir+"/out"), nil)
	admit := func(asked session.Settings) string {
		admitted, err := f.admit(h, "s", asked, nil)
		if errors.Is(err, service.ErrForbidden) {
			return "forbidden"
		}
		admitted.Dir = f.dir
		_, s, err := f.Home.Create(admitted)
		return fmt.Sprint(s.Approve, " ", s.MaxSteps, " ", s.Deny, " ", s.BaseURL, " ", string(s.Kit), err)
	}
	wantEqual(t, admit(session.Settings{Approve: "all", MaxSteps: 99}), "ask 10 [bash] http://ours {}<nil>")
	wantEqual(t, admit(session.Settings{Approve: "none", MaxSteps: 2, Deny: []string{"write"}, BaseURL: "http://theirs"}),
		`none 2 [bash write] http://theirs {"endpoint":{"foreign":true}}<nil>`)
	for _, asked := range []session.Settings{
		{Dir: "/"}, {Dir: ".."}, {Dir: "out/tmp"}, {Dir: f.dir + "-too"}, {Allow: []string{"bash"}}, {Model: "llama/x.gguf"}, {LlamaArgs: []string{"-c"}},
	} {
		wantEqual(t, admit(asked), "forbidden")
	}
}

func TestALateWatcherGetsTheReplySoFar(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		stalled := belaytest.Say("so far")
		stalled.Hang = true
		f := setUp(t, local.Options{Model: belaytest.Script(stalled)})
		wantEqual(t, f.submitServed("s", "Go.", session.Settings{}), nil)
		synctest.Wait()
		ctx, stop := context.WithCancel(t.Context())
		var seen string
		var wg sync.WaitGroup
		wg.Go(func() {
			for u := range f.Watch(ctx, "s", 3) {
				if d, ok := u.(session.Delta); ok {
					seen += fmt.Sprint(" ", d.Phase, ":", d.Text)
				} else if e, ok := u.(session.Event); ok {
					seen += e.Body.Type()
				}
			}
		})
		synctest.Wait()
		stop()
		wg.Wait()
		wantEqual(t, seen, "turn.started start: delta:so far end:")
	})
}
