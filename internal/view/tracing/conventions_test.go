package tracing

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/spendtest"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func (s *Span) get(key string) any {
	for _, a := range s.Attrs {
		if a.Key == key {
			return a.Value
		}
	}
	return nil
}

func spansOf(bodies ...session.Body) []*Span {
	var log Log
	for i, b := range bodies {
		log.Events = append(log.Events, session.Event{Session: "s", Seq: int64(i + 1), Time: time.Unix(int64(i), 0), Body: b})
	}
	return Project(log, Options{})
}

func TestMessagesFollowTheGenAIConventionsWhereContentIsOn(t *testing.T) {
	spans := spansOf(
		session.TurnStarted{Turn: 1, Prompt: "Go."},
		session.StepFinished{Model: "p/m", Stop: model.StopEnd, Parts: []model.Part{{Kind: model.Call, Call: "c", Tool: "read", Input: []byte(`{"path":"a"}`)}}},
		session.CallFinished{Call: "c", Tool: "read", Status: session.OK, Output: "A"},
		session.StepFinished{Model: "p/m", Stop: model.StopEnd, Parts: []model.Part{{Kind: model.Text, Text: "Done."}}},
		session.TurnFinished{Turn: 1, Outcome: session.Completed},
	)
	batch := encode(nil, spans, true)
	for _, attr := range []Attr{
		{"gen_ai.input.messages", `[{"parts":[{"content":"Go.","type":"text"}],"role":"user"}]`},
		{"gen_ai.output.messages", `[{"finish_reason":"tool_call","parts":[{"arguments":{"path":"a"},"id":"c","name":"read","type":"tool_call"}],"role":"assistant"}]`},
		{"gen_ai.input.messages", `[{"parts":[{"id":"c","response":"A","type":"tool_call_response"}],"role":"tool"}]`},
		{"gen_ai.output.messages", `[{"finish_reason":"stop","parts":[{"content":"Done.","type":"text"}],"role":"assistant"}]`},
	} {
		if !bytes.Contains(batch, proto{}.attrs(9, []Attr{attr}, true)) {
			t.Errorf("the batch lacks %s", attr)
		}
	}
	if bytes.Contains(encode(nil, spans, false), []byte("messages")) {
		t.Error("messages are sent with content off")
	}
}

func TestProvidersHaveTheConventionsNames(t *testing.T) {
	for ours, want := range map[string]string{
		"openai": "openai", "openai-responses": "openai", "anthropic": "anthropic", "gemini": "gcp.gemini", "vertex": "gcp.vertex_ai",
		"bedrock": "aws.bedrock", "azure": "azure.ai.openai", "mistral": "mistral_ai", "xai": "x_ai", "openrouter": "openrouter", "acme": "acme",
	} {
		chat := spansOf(session.TurnStarted{}, session.StepFinished{Model: ours + "/m"}, session.TurnFinished{})[2]
		if got := chat.get("gen_ai.provider.name"); got != want || chat.get("gen_ai.system") != want {
			t.Errorf("%s is sent as %v", ours, got)
		}
	}
}

func TestATraceCountsWhatAFamilySpent(t *testing.T) {
	for seed := range uint64(spendtest.Seeds) {
		family := spendtest.New(seed, time.Unix(0, 0))
		logOf := func(id string) Log { return Log{Events: family.Log(id)} }
		root := Project(logOf(family.Top), Options{Child: logOf})[0]
		var want Span
		want.setUsage(family.Total)
		for _, key := range []string{"input_tokens", "output_tokens", "cache_read.input_tokens", "cache_creation.input_tokens", "cost"} {
			if key = "gen_ai.usage." + key; !reflect.DeepEqual(root.get(key), want.get(key)) {
				t.Errorf("seed %d: %s is %v, want %v", seed, key, root.get(key), want.get(key))
			}
		}
	}
}
