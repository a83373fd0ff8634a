package belay_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/belay/belay"
	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func echo[T any](name string) belay.Tool {
	return belay.NewTool(belay.ToolOptions{Name: name, ReadOnly: true}, func(_ context.Context, in T) (T, error) { return in, nil })
}

func open(t *testing.T, opts belay.Options) *belay.Runtime {
	opts.Home, opts.Dir, opts.Env = t.TempDir(), t.TempDir(), append([]string{}, opts.Env...)
	rt, err := belay.Open(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rt.Close() })
	return rt
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	for want, opts := range map[string]belay.Options{
		`"a.b"`:           {Tools: []belay.Tool{echo[struct{}]("a.b")}},
		"given twice":     {Tools: []belay.Tool{echo[struct{}]("a"), echo[struct{}]("a")}},
		"struct or a map": {Tools: []belay.Tool{echo[int]("a")}},
		"PROVIDER/ID":     {Model: "gpt"},
		`"always"`:        {Approve: "always"},
		"needs Model":     {APIKey: "key"},
	} {
		opts.Home = t.TempDir()
		if _, err := belay.Open(opts); !errors.Is(err, session.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

func TestTypedToolChecksAndEncodes(t *testing.T) {
	type point struct {
		X    int    `json:"x"`
		Note string `json:"note,omitempty"`
	}
	m := belaytest.Script(belaytest.Call("echo", point{X: 3}).Call("echo", map[string]string{"x": "three"}), belaytest.Say("Done."))
	if _, err := open(t, belay.Options{CustomModel: m, Tools: []belay.Tool{echo[point]("echo")}}).Run(t.Context(), belay.Prompt{Text: "Go."}); err != nil {
		t.Fatal(err)
	}
	r := m.Requests()[1].Messages[2].Results
	if r[0].Output != `{"x":3}` || !r[1].Failed || !strings.Contains(r[1].Output, "integer") {
		t.Errorf("got %+v", r)
	}
}

func TestScriptedOutageIsRetriedAndListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outage := belaytest.Reply{Err: &model.Error{Class: model.Unavailable, Message: "down"}}
		rt := open(t, belay.Options{CustomModel: belaytest.Script(outage, outage, belaytest.Say("Up."))})
		result, err := rt.Run(t.Context(), belay.Prompt{Text: "Go."})
		list, _ := rt.Sessions(t.Context())
		if err != nil || result.Output != "Up." || len(list) != 1 || list[0].ID != result.Session || list[0].Status != "completed" {
			t.Fatalf("got %+v, %v, listed as %+v", result, err, list)
		}
		retries := 0
		for e := range rt.Log(t.Context(), result.Session) {
			if _, ok := e.Body.(session.StepRetried); ok {
				retries++
			}
		}
		if retries != 2 {
			t.Errorf("the log has %d retries, want 2", retries)
		}
	})
}

type transfer struct {
	Cents int `json:"cents"`
}

func (t transfer) Need() belay.Need {
	if t.Cents < 100 {
		return belay.NeedNever
	}
	return belay.NeedAlways
}

func TestNeedMayDependOnTheArguments(t *testing.T) {
	var asked []string
	pay := belay.NewTool(belay.ToolOptions{Name: "pay"}, func(context.Context, transfer) (string, error) { return "paid", nil })
	result, err := open(t, belay.Options{
		CustomModel: belaytest.Script(belaytest.Call("pay", transfer{5}).Call("pay", transfer{500}).Call("echo", struct{}{}), belaytest.Say("Done.")),
		Tools:       []belay.Tool{pay, echo[struct{}]("echo")}, Approve: "ask", Allow: []string{"pay"},
		Responder: func(_ context.Context, a belay.Approval) (session.Answer, error) {
			asked = append(asked, a.Request.Preview)
			return session.Answer{Decision: session.Allow}, nil
		},
	}).Run(t.Context(), belay.Prompt{Text: "Go."})
	if err != nil || result.Outcome != session.Completed || strings.Join(asked, ", ") != `pay {"cents":500}` {
		t.Errorf("got %+v, %v, after asking about %q", result, err, asked)
	}
}

func TestKeyGoesToTheProviderAndNotToCommands(t *testing.T) {
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.N == 0 {
			return modeltest.Reply{Calls: []modeltest.Call{{Tool: "bash", Input: `{"command":"echo \"[$OPENAI_API_KEY] [$MINE]\""}`}}}
		}
		return modeltest.Reply{Text: r.Messages[len(r.Messages)-1].Content}
	})
	result, err := open(t, belay.Options{
		Model: "openai/m", BaseURL: server.URL, APIKey: "given", Approve: "all",
		Env: []string{"PATH=/usr/bin:/bin", "OPENAI_API_KEY=ambient", "MINE=kept"},
	}).Run(t.Context(), belay.Prompt{Text: "Go."})
	if err != nil || strings.TrimSpace(result.Output) != "[] [kept]" {
		t.Errorf("got %+v, %v", result, err)
	}
	if got := server.Requests()[0].Header.Get("Authorization"); got != "Bearer given" {
		t.Errorf("the provider got %q", got)
	}
}
