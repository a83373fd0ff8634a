package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// layer reads flags, such as "model=openai/a max-steps=0".
func layer(t *testing.T, flags string) (l settings.Layer) {
	t.Helper()
	for flag := range strings.FieldsSeq(flags) {
		name, value, _ := strings.Cut(flag, "=")
		i := slices.IndexFunc(settings.Table, func(s *settings.Setting) bool { return s.Flag == name })
		if err := settings.Table[i].SetFlag(&l, value); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

// show lists the settings that are not zero, less those that every story starts with.
func show(s session.Settings) string {
	object := settings.Of(s).Object()
	var words []string
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if word := fmt.Sprint(key, "=", object[key]); !slices.Contains([]string{"dir=/w", "model=openai/a", "approve=auto", "sandbox=os"}, word) {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// A story is a session's prompts. Each step is "FLAGS -> RESULT", or "serve FLAGS", which starts a server for the later steps.
type story struct {
	config    string
	noSandbox bool
	steps     []string
}

func (c story) tell(t *testing.T) {
	cfg, err := load(t, "model = 'openai/a'\n"+c.config, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	r := Resolver{Config: cfg, CanConfine: confines}
	if c.noSandbox {
		r.CanConfine = func() error { return errors.New("no namespaces") }
	}
	var s state.State
	for _, step := range c.steps {
		if flags, restarts := strings.CutPrefix(step, "serve"); restarts {
			r.Server = new(layer(t, flags))
			continue
		}
		flags, want, _ := strings.Cut(step, "->")
		asked := layer(t, "dir=/w "+flags)
		if r.Server != nil {
			asked.Served = "api"
		}
		got, err := r.Prompt(s, asked)
		if err != nil || show(got.Settings) != strings.TrimSpace(want) {
			t.Fatalf("%s: got %q, %v", step, show(got.Settings), err)
		}
		apply(t, &s, got)
	}
}

func apply(t *testing.T, s *state.State, bodies ...session.Body) {
	t.Helper()
	for _, body := range bodies {
		if err := s.Apply(session.Event{Seq: s.Seq + 1, Body: body}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhatASessionKeeps(t *testing.T) {
	for name, c := range map[string]story{
		"options stay, and what is for one run goes": {steps: []string{
			"thinking=high fallback=openai/b approval-timeout=1s max-steps=3 skill=x ask-user=true no-compaction=true no-checkpoints=true output-schema={} ->" +
				"approval_timeout_ms=1000 ask_user=true fallback=[openai/b] max_steps=3 no_checkpoints=true no_compaction=true output_schema={} skills=[x] thinking=high",
			"-> approval_timeout_ms=1000 fallback=[openai/b] thinking=high",
		}},
		"only a stricter policy stays": {steps: []string{
			"approve=all sandbox=none allow=a ask=b deny=c -> allow=[a] approve=all ask=[b] deny=[c] sandbox=none",
			"approve=none deny=d -> approve=none ask=[b] deny=[c d]", "-> approve=none ask=[b] deny=[c d]", "approve=auto -> ask=[b] deny=[c d]",
		}},
		"with no sandbox, auto asks": {noSandbox: true, steps: []string{"approve=auto -> approve=ask sandbox=none", "approve=all -> approve=all sandbox=none"}},
		"another model drops the window, and another provider the URL": {config: "base_url = 'http://ours'", steps: []string{
			"context-window=9 tool-calls=text -> base_url=http://ours context_window=9 tool_calls=text",
			"model=openai/b -> base_url=http://ours model=openai/b", "model=anthropic/c -> model=anthropic/c", "model=openai/a -> base_url=http://ours",
		}},
		"a named provider has its own URL": {config: "base_url = 'http://ours'\n[providers.acme]\nbase_url = 'http://acme'", steps: []string{
			"model=acme/m -> model=acme/m", "base-url=http://other -> base_url=http://other model=acme/m", "model=acme/n -> base_url=http://other model=acme/n",
		}},
		"an agent gets nothing that was meant for the loop": {config: "thinking = 'low'", steps: []string{
			"fallback=openai/b -> fallback=[openai/b] thinking=low", "agent=codex -> agent=codex", "-> agent=codex", "agent=native -> thinking=low",
		}},
		"a server bounds a request": {steps: []string{
			"serve approve=ask max-steps=5 deny=a allow=b", "approve=all sandbox=none max-steps=9 max-cost=2 -> allow=[b] approve=ask deny=[a] max_cost=2 max_steps=5",
			"approve=none max-steps=2 deny=c -> allow=[b] approve=none deny=[a c] max_cost=2 max_steps=2", "-> allow=[b] approve=none deny=[a c] max_cost=2 max_steps=2",
		}},
		"a server's endpoint may move, and a request's stays": {steps: []string{
			"serve base-url=http://old", "-> base_url=http://old", "serve base-url=http://new", "-> base_url=http://new",
			"base-url=http://theirs -> base_url=http://theirs", "-> base_url=http://theirs",
		}},
		"a server's model goes with its agent": {steps: []string{"serve agent=codex model=openai/b", "-> agent=codex model=openai/b", "agent=claude -> agent=claude"}},
	} {
		t.Run(name, c.tell)
	}
}

func TestUnsetIsNotZero(t *testing.T) {
	for name, c := range map[string]story{
		"flags lift the config's values for good": {config: "fallback = ['openai/b']\nmax_output_tokens = 9\nthinking = 'low'\napproval_timeout = '1s'\ncontext_window = 7", steps: []string{
			"fallback= max-output-tokens=0 thinking= approval-timeout=0 context-window=0 ->", "->", "max-output-tokens=3 -> max_output_tokens=3",
		}},
		"checkpoints come back for a run":       {config: "checkpoints = false", steps: []string{"no-checkpoints=false ->", "-> no_checkpoints=true"}},
		"an empty argument leaves the config's": {config: "llama_args = ['-c']", steps: []string{"llama-arg=x -> llama_args=[-c x]", "llama-arg=x llama-arg= -> llama_args=[-c x ]", "llama-arg= -> llama_args=[-c]"}},
		"a request takes back what it or the server chose": {steps: []string{
			"serve fallback=openai/b no-compaction=true", "ask-user=true skill=x max-steps=3 -> ask_user=true fallback=[openai/b] max_steps=3 no_compaction=true skills=[x]",
			"ask-user=false skill= max-steps=0 fallback= no-compaction=false ->", "->",
		}},
		"a zero does not lift a server's limit": {steps: []string{"serve max-steps=5", "max-steps=2 -> max_steps=2", "max-steps=0 -> max_steps=5"}},
	} {
		t.Run(name, c.tell)
	}
}

func TestAResultIsNotTakenForWhatWasAsked(t *testing.T) {
	for name, c := range map[string]story{
		"a server's limits and rules end with it": {steps: []string{
			"serve max-cost=1 max-steps=1 deny=a approve=ask", "max-cost=5 deny=b -> approve=ask deny=[a b] max_cost=1 max_steps=1", "serve max-cost=9", "-> deny=[b] max_cost=5",
		}},
		"a request's URL gets no fallback of the server's": {config: "fallback = ['anthropic/c']", steps: []string{
			"serve", "-> fallback=[anthropic/c]", "base-url=http://theirs -> base_url=http://theirs", "-> base_url=http://theirs",
		}},
		"the config's URL does not replace a named provider's": {config: "base_url = 'http://ours'\n[providers.acme]\nbase_url = 'http://acme'", steps: []string{
			"serve", "model=acme/m -> model=acme/m",
		}},
	} {
		t.Run(name, c.tell)
	}
}

func TestALogThatLacksWhatWasAskedKeepsItsSettings(t *testing.T) {
	cfg, _ := load(t, "", "", nil)
	r := Resolver{cfg, new(layer(t, "max-cost=3")), confines}
	for _, atCreation := range []string{"", "[1]"} {
		old := session.Settings{Dir: "/w", Model: "openai/a", Approve: "ask", Sandbox: "os", Served: "api", MaxCost: 5, MaxSteps: 7, AskUser: true, OutputSchema: atCreation}
		withPrompt := old
		withPrompt.OutputSchema = "[2]"
		var s state.State
		apply(t, &s, session.Configured{Settings: old}, session.Configured{Settings: withPrompt}, session.TurnStarted{Turn: 1},
			session.InputQueued{Text: "plain", Delivery: session.NextTurn})
		open, openErr := r.Resume(s)
		apply(t, &s, session.TurnFinished{Turn: 1, Outcome: session.Completed})
		queued, queuedErr := r.Resume(s)
		want := withPrompt
		want.MaxCost = 3
		if show(open.Settings) != show(want) || openErr != nil {
			t.Errorf("the open turn got %s, %v", show(open.Settings), openErr)
		}
		want.OutputSchema = atCreation
		if show(queued.Settings) != show(want) || queuedErr != nil {
			t.Errorf("the queued turn got %s, %v", show(queued.Settings), queuedErr)
		}
	}
}

func TestASchemaWaitsInTheQueueWithItsPrompt(t *testing.T) {
	cfg, _ := load(t, "model = 'openai/a'", "", nil)
	r := Resolver{Config: cfg, CanConfine: confines}
	asked := layer(t, "dir=/w output-schema={} max-steps=3")
	s := state.State{Queue: []state.Input{{}}}
	first, firstErr := r.Prompt(s, asked)
	s = state.State{}
	apply(t, &s, first, session.InputQueued{Text: "second", Asked: ForTurn(asked)})
	second, secondErr := r.Resume(s)
	if err := cmp.Or(firstErr, secondErr); err != nil || show(first.Settings) != "max_steps=3" || show(second.Settings) != "max_steps=3 output_schema={}" {
		t.Errorf("got %q and then %q, %v", show(first.Settings), show(second.Settings), err)
	}
	if string(first.Asked) != `{"max_steps":3}` {
		t.Errorf("the log has %s as asked for", first.Asked)
	}
}

func TestAWaitingTurnKeepsTheStricterOfTwoServers(t *testing.T) {
	cfg, _ := load(t, "model = 'openai/a'", "", nil)
	asked := layer(t, "dir=/w")
	asked.Served = "api"
	first, err := Resolver{cfg, new(layer(t, "max-cost=1 max-steps=9 approve=ask deny=a allow=x allow=y")), confines}.Prompt(state.State{}, asked)
	if err != nil {
		t.Fatal(err)
	}
	restarted := Resolver{cfg, new(layer(t, "max-steps=2 approve=all sandbox=none deny=b allow=y allow=z")), confines}
	check := func(turn string, got session.Configured, err error) {
		if want := "allow=[y] approve=ask deny=[a b] max_cost=1 max_steps=2"; show(got.Settings) != want || err != nil {
			t.Errorf("%s got %q, %v", turn, show(got.Settings), err)
		}
	}
	var s state.State
	apply(t, &s, first, session.TurnStarted{Turn: 1}, session.InputQueued{Text: "next", Delivery: session.NextTurn})
	got, err := restarted.Resume(s)
	check("the open turn", got, err)
	apply(t, &s, session.TurnFinished{Turn: 1, Outcome: session.Completed})
	got, err = restarted.Resume(s)
	check("the queued turn", got, err)
	got, err = restarted.Prompt(s, asked)
	check("the queued turn that a prompt starts", got, err)
}

func TestAServerKeepsThePolicyThatASessionCameWith(t *testing.T) {
	cfg, _ := load(t, "model = 'openai/a'", "", nil)
	asked := layer(t, "dir=/w")
	imported, err := Resolver{Config: cfg, CanConfine: confines}.Import(session.Settings{Approve: "none"}, asked)
	if err != nil {
		t.Fatal(err)
	}
	var s state.State
	apply(t, &s, imported)
	asked.Served = "api"
	for turn := range 3 {
		got, err := Resolver{cfg, &settings.Layer{}, confines}.Prompt(s, asked)
		if got.Approve != "none" || err != nil {
			t.Fatalf("turn %d got the mode %q, %v", turn+1, got.Approve, err)
		}
		apply(t, &s, got)
	}
}

func TestAProjectCannotChooseAutoWhereThereIsNoSandbox(t *testing.T) {
	cfg, err := load(t, "model = 'openai/a'", "approve = 'auto'", nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := next(cfg, session.Settings{}, session.Settings{Sandbox: "none"}); got.Approve != "ask" || err != nil {
		t.Errorf("got the mode %q, %v", got.Approve, err)
	}
}
