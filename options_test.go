package belay_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func mustRun(t *testing.T, rt *belay.Runtime, p belay.Prompt) belay.Result {
	t.Helper()
	r, err := rt.Run(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAnExpiredKeyIsReplacedAndRetried(t *testing.T) {
	server := modeltest.NewFor(t, modeltest.Anthropic, func(r modeltest.Request) modeltest.Reply {
		if r.N == 0 {
			return modeltest.Reply{Status: 401}
		}
		return modeltest.Reply{Text: "Your key is " + r.Header.Get("X-Api-Key")}
	})
	var seen []string
	generation := 1
	r := mustRun(t, open(t, belay.Options{
		Model: "anthropic/m", BaseURL: server.URL,
		Key: func(_ context.Context, provider string) (string, error) {
			return fmt.Sprint(provider, "-short-lived-", generation), nil
		},
		Retry: func(attempt int, err *model.Error) (time.Duration, bool) {
			generation++
			return 0, attempt == 1 && err.Class == model.Auth
		},
		OnRequest: func(_ context.Context, name string, req *model.Request) {
			seen = append(seen, name+" for "+req.Session)
		},
		OnResponse: func(_ context.Context, _ *model.Request, reply session.StepFinished, err error) {
			seen = append(seen, fmt.Sprint(err != nil, " ", reply.Text()))
		},
	}), belay.Prompt{Session: "s", Text: "Go."})

	if want := []string{"anthropic/m for s", "true ", "anthropic/m for s", "false Your key is anthropic-short-lived-2"}; !slices.Equal(seen, want) {
		t.Errorf("the observers saw %q", seen)
	}
	if r.Outcome != session.Completed || strings.Contains(r.Output, "short-lived") {
		t.Errorf("got %+v, want a completed turn with the key masked", r)
	}
}

func TestAKeyFunctionsFailureEndsTheTurn(t *testing.T) {
	server := modeltest.New(t, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "Hello."} })
	sealed := func(context.Context, string) (string, error) { return "", errors.New("the vault is sealed") }
	r := mustRun(t, open(t, belay.Options{Model: "openai/m", BaseURL: server.URL, Key: sealed}), belay.Prompt{Text: "Go."})
	if r.Reason != session.ReasonModelError || !strings.Contains(r.Error, "sealed") || len(server.Requests()) > 0 {
		t.Errorf("got %+v", r)
	}
}

func TestAProgramsOwnCompactionAndBudget(t *testing.T) {
	type note struct{ Text string }
	steps := 0
	m := belaytest.Func(func(*model.Request) belaytest.Reply {
		steps++
		return belaytest.Call("echo", note{strings.Repeat(fmt.Sprint(steps, " "), 500)})
	})
	r := mustRun(t, open(t, belay.Options{
		CustomModel: m, NoBuiltinTools: true, Tools: []belay.Tool{echo[note]("echo")}, Budget: belay.Budget{Steps: 20},
		Thinking: model.ThinkingLow, MaxOutputTokens: 77,
		Compaction: belay.Compaction{
			Due:       func(tokens, _ int64) bool { return tokens > 4000 },
			Summarize: func(context.Context, []*model.Message) (string, error) { return "MINE", nil },
		},
	}), belay.Prompt{Text: "Go."})

	requests := m.Requests()
	req := requests[len(requests)-1]
	if r.Reason != session.ReasonMaxSteps || len(requests) != 20 || req.Thinking != model.ThinkingLow || req.MaxOutput != 77 {
		t.Errorf("got %+v after %d requests", r, len(requests))
	}
	if first := req.Messages[0].Parts[0].Text; len(req.Messages) > 12 || !strings.Contains(first, "MINE") {
		t.Errorf("the last request has %d messages, and begins %q", len(req.Messages), first)
	}
}

func TestAPromptsSchemaAndImages(t *testing.T) {
	rt := open(t, belay.Options{CustomModel: belaytest.Script(belaytest.Say("many"), belaytest.Say("3"))})
	if r := mustRun(t, rt, belay.Prompt{Text: "Count.", OutputSchema: `{"type":"integer"}`}); r.Output != "3" {
		t.Errorf("got %+v", r)
	}
	if _, err := rt.Run(t.Context(), belay.Prompt{Text: "Look.", Images: [][]byte{[]byte("<svg/>")}}); !errors.Is(err, session.ErrInvalid) {
		t.Errorf("got %v for an image that is none", err)
	}
}

func TestAPromptsTraceparentOverridesTheVariable(t *testing.T) {
	const inherited, own = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	rt := open(t, belay.Options{CustomModel: belaytest.Script(belaytest.Say("Done.")), Env: []string{"TRACEPARENT=" + inherited}})
	for given, want := range map[string]string{"": inherited, own: own} {
		got := ""
		for update, err := range rt.Watch(t.Context(), mustRun(t, rt, belay.Prompt{Text: "Go.", Traceparent: given}).Session, 0) {
			e, _ := update.(session.Event)
			if started, ok := e.Body.(session.TurnStarted); ok || err != nil {
				got = started.Traceparent
				break
			}
		}
		if got != want {
			t.Errorf("given %q, the turn is under %q", given, got)
		}
	}
}
