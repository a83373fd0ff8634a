package local_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// wired is a user of a model at a mock, whose tokens cost a dollar a million.
type wired struct {
	*fixture
	server   *modeltest.Server
	settings session.Settings // the model, its URL and its limits
}

func onWire(t *testing.T, name string, d modeltest.Dialect, opts local.Options, script func(modeltest.Request) modeltest.Reply) *wired {
	w := &wired{fixture: setUp(t, opts), server: modeltest.NewFor(t, d, script)}
	w.settings = session.Settings{Model: name, BaseURL: w.server.URL}
	w.adjust = func(s *session.Settings) {
		dir, approve := s.Dir, s.Approve
		*s = w.settings
		s.Dir, s.Approve, s.Sandbox = dir, approve, "none"
	}
	w.configure(fmt.Sprintf("[models.%q]\ninput = 1.0\noutput = 1.0\n", name))
	return w
}

func (w *wired) configure(toml string) {
	if err := os.WriteFile(w.opts.Home+"/config.toml", []byte(toml), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

// replies gives them in order, and then the last again.
func replies(list ...modeltest.Reply) func(modeltest.Request) modeltest.Reply {
	return func(r modeltest.Request) modeltest.Reply { return list[min(r.N, len(list)-1)] }
}

func globbing(id, pattern string) modeltest.Reply {
	return modeltest.Reply{Calls: []modeltest.Call{{ID: id, Tool: "glob", Input: fmt.Sprintf(`{"pattern":%q}`, pattern)}}}
}

func TestACutStreamIsCounted(t *testing.T) {
	t.Parallel()
	for name, d := range map[string]modeltest.Dialect{
		"openai/m": modeltest.Chat, "openai-responses/gpt-5": modeltest.Responses, "anthropic/claude-sonnet-4-6": modeltest.Anthropic, "gemini/gemini-3-pro": modeltest.Gemini,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cut := modeltest.Reply{Text: strings.Repeat("word ", 300), Fault: modeltest.Drop}
			w := onWire(t, name, d, local.Options{}, replies(cut, modeltest.Reply{Text: "Done."}))
			r := w.run("Go.")
			lost, step := bodies[session.UsageRecorded](w.events()), bodies[session.StepFinished](w.events())[0].Usage
			if len(lost) != 1 || lost[0].For != "attempt" || lost[0].Model != name {
				t.Fatalf("got %+v", lost)
			}
			u := lost[0].Usage
			if u.Input < step.Input/2 || u.Input > 2*step.Input || u.Output < 300 || u.Output > 600 || u.Cost == nil {
				t.Errorf("the cut request counts as %+v, and the whole one as %+v", u, step)
			}
			wantEqual(t, r.Usage.Input, u.Input+step.Input)
			wantEqual(t, *r.Usage.Cost, *u.Cost+*step.Cost)
		})
	}
}

func TestRetriesEndWithTheBudget(t *testing.T) {
	t.Parallel()
	w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, replies(modeltest.Reply{Text: "So far", Fault: modeltest.EOF}))
	w.settings.MaxCost = 0.0001
	r := w.run("Go.")
	wantEqual(t, r.Reason, session.ReasonMaxCost)
	wantEqual(t, len(w.server.Requests()), 1)
	wantAll(t, r.Error, "the stream ended")
}

func TestARefusedRequestIsFree(t *testing.T) {
	t.Parallel()
	failed := modeltest.Reply{Status: 400, Body: `{"error":{"code":"tool_use_failed","message":"Failed to call a function."}}`}
	w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, replies(failed, modeltest.Reply{Text: "Done."}))
	wantEqual(t, w.run("Go.").Output, "Done.")
	wantEqual(t, len(bodies[session.UsageRecorded](w.events())), 0)
}

func TestAnInterruptedReplyIsCounted(t *testing.T) {
	t.Parallel()
	w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, replies(modeltest.Reply{Text: "Stalling for a long while now", Fault: modeltest.Hang}))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r := w.runSeeing(ctx, "Go.", onDelta("Stalling", interrupt))
	if r.Outcome != session.Interrupted || r.Usage.Input == 0 || r.Usage.Output == 0 || r.Usage.Cost == nil {
		t.Errorf("got %+v", r)
	}
}

func TestAReplyThatLostItsUsageIsEstimated(t *testing.T) {
	t.Parallel()
	first := belaytest.Call("glob", args{"pattern": "a"})
	first.Usage = model.Usage{Input: 5000, Output: 10}
	f := setUp(t, local.Options{Model: inOrder(first, belaytest.Say("Done."))})
	if r := f.run("Go."); r.Usage.Input < 10_000 {
		t.Errorf("got %+v", r.Usage)
	}
}

func TestAnEmptyReplyIsNudged(t *testing.T) {
	t.Parallel()
	for name, list := range map[string][]modeltest.Reply{
		"after a result":           {globbing("", "a"), {}},
		"reasoning after a result": {globbing("", "a"), {Reasoning: "hm"}},
		"reasoning in tags":        {{Text: "<think>hm</think>"}},
		"twice, and twice again":   {globbing("", "a"), {}, {Text: " "}, globbing("", "b"), {}, {}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, replies(append(list, modeltest.Reply{Text: "Done."})...))
			r := w.run("Go.")
			wantEqual(t, r.Output, "Done.")
			sent := w.server.Requests()
			wantAll(t, last(last(sent).Messages).Content, "no text and no call")
			var input int64
			for i, req := range sent {
				input += int64(len(req.Body) / 4)
				wantEqual(t, req.Extends(sent[max(i-1, 0)]), nil)
			}
			wantEqual(t, r.Usage.Input, input)
			checkLog(t, w.events())
		})
	}
}

func TestKimiGetsItsOwnIDsBack(t *testing.T) {
	t.Parallel()
	const id = "functions.glob:0"
	for _, name := range []string{"openrouter/moonshotai/kimi-k2", "openai/an-alias"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onWire(t, name, modeltest.Chat, local.Options{}, replies(globbing(id, "a"), globbing(id, "b"), modeltest.Reply{Text: "Done."}))
			w.run("Go.")
			w.fixture = w.another()
			w.run("Again.")
			wantEqual(t, callIDs(last(w.server.Requests())), strings.Repeat(id+" ", 4))
			checkLog(t, w.events())
		})
	}
}

func TestKimiGetsAnotherModelsIDsInItsOwnForm(t *testing.T) {
	t.Parallel()
	w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, replies(globbing("", "a"), globbing("", "b"), modeltest.Reply{Text: "Done."}))
	w.run("Go.")
	w.settings.Model = "openai/kimi-k2"
	w.run("Again.")
	wantEqual(t, callIDs(last(w.server.Requests())), "functions.glob:0 functions.glob:0 functions.glob:1 functions.glob:1 ")
}

// callIDs lists the IDs of calls and of results.
func callIDs(r modeltest.Request) (list string) {
	for _, m := range r.Messages {
		for _, c := range m.Calls {
			list += c.ID + " "
		}
		if m.CallID != "" {
			list += m.CallID + " "
		}
	}
	return list
}

func TestASummaryFromAModelThatMustReason(t *testing.T) {
	t.Parallel()
	refusal := func(why string) modeltest.Reply {
		return modeltest.Reply{Status: 400, Body: `{"error":{"message":"` + why + `"}}`}
	}
	for name, c := range map[string]struct {
		whenOff, otherwise modeltest.Reply
		warning            string
	}{
		"it says so":      {whenOff: refusal("Reasoning is mandatory for this endpoint and cannot be disabled."), otherwise: summaries(1)},
		"in unknown word": {whenOff: refusal("no"), otherwise: summaries(1)},
		"it reasons on":   {whenOff: modeltest.Reply{Reasoning: "hm", Finish: "length"}, otherwise: summaries(1)},
		"nothing helps":   {whenOff: refusal("no"), otherwise: refusal("still no"), warning: "still no"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, func(r modeltest.Request) modeltest.Reply {
				switch {
				case r.N == 0:
					return modeltest.Reply{Text: strings.Repeat("word ", 3000)}
				case r.N == 1:
					return refusal("prompt is too long")
				case len(r.Tools) > 0:
					return modeltest.Reply{Text: "Done."}
				case strings.Contains(string(r.Body), "reasoning_effort"):
					return c.whenOff
				}
				return c.otherwise
			})
			w.run("Go.")
			wantEqual(t, w.run("Again.").Output, "Done.")
			warnings := slices.DeleteFunc(bodies[session.Warned](w.events()), func(b session.Warned) bool { return b.Topic != "summary" })
			if c.warning == "" {
				wantAll(t, last(w.server.Requests()).Messages[1].Content, "SUMMARY-1.")
				wantEqual(t, len(warnings), 0)
			} else {
				wantAll(t, fmt.Sprint(warnings), "no summary could be written", c.warning)
			}
		})
	}
}

func TestAPromptThatLeavesNoRoomIsCompacted(t *testing.T) {
	t.Parallel()
	full := belaytest.Reply{Stop: model.StopLength, Usage: model.Usage{Input: 100_000}}
	f := setUp(t, local.Options{Model: inOrder(belaytest.Say("First."), full, belaytest.Say("Done."))})
	f.adjust = func(s *session.Settings) { s.ContextWindow = 100_000 }
	f.run("Go.")
	r := f.run("Again.")
	wantEqual(t, r.Output, "Done.")
	wantEqual(t, len(bodies[session.ContextCompacted](f.events())), 1)
	if r.Usage.Input < 100_000 {
		t.Errorf("the request that was cut is not in %+v", r.Usage)
	}
}

func TestACutRequestIsOneSpanWithItsUsage(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	w := onWire(t, "openai/m", modeltest.Chat, local.Options{Env: c.env()}, replies(modeltest.Reply{Text: "So far", Fault: modeltest.Drop}, modeltest.Reply{Text: "Done."}))
	w.run("Go.")
	lost := bodies[session.UsageRecorded](w.events())[0].Usage
	w.Close()
	chats := c.want(1)[0].named("chat m")
	wantEqual(t, len(chats), 2)
	wantAttributes(t, chats[0], "error.type=unavailable", fmt.Sprint("gen_ai.usage.input_tokens=", lost.Input))
}
