package provider_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/internal/provider/gemini"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

// Every provider passes every test in this file, against the strict mock of its API.
var vendors = []vendor{
	{"chat", "m", openai.New, modeltest.Chat},
	{"responses", "gpt-5", openai.NewResponses, modeltest.Responses},
	{"anthropic", "claude-sonnet-4-5", anthropic.New, modeltest.Anthropic},
	{"anthropic adaptive", "claude-opus-4-7", anthropic.New, modeltest.Anthropic},
	{"gemini", "gemini-3-pro", gemini.New, modeltest.Gemini},
	{"llama", "m", nil, modeltest.Chat}, // see vendor.start
}

var (
	twoCalls = modeltest.Reply{Reasoning: "a private thought", Text: "I will look", Calls: []modeltest.Call{
		{Tool: "read", Input: `{"path":"a b <é>.go"}`}, {Tool: "list", Input: `{}`},
	}}
	oneCall = modeltest.Reply{Reasoning: "one more", Calls: []modeltest.Call{{Tool: "read", Input: `{"path":"c"}`}}}
	answer  = modeltest.Reply{Reasoning: "that is all", Text: "It is \"done\",\nat last ✓"}
)

func TestConformingReplies(t *testing.T) {
	tokens := map[string]int64{"text": 5, "reasoning": 8, "a call": 4, "parallel calls": 12}
	for name, want := range map[string]modeltest.Reply{
		"text": {Text: answer.Text}, "reasoning": answer, "a call": oneCall, "parallel calls": twoCalls,
	} {
		t.Run(name, func(t *testing.T) {
			eachVendor(t, func(t *testing.T, v vendor) {
				c := v.start(t)
				want := want
				want.Cached = 7
				got, sent := c.step(want)
				var calls []modeltest.Call
				for _, p := range got.parts {
					if p.Kind == model.Call {
						calls = append(calls, modeltest.Call{Tool: p.Tool, Input: string(provider.NormalObject(p.Input))})
					}
				}
				if got.text(model.Text) != want.Text || got.text(model.Reasoning) != want.Reasoning || !slices.Equal(calls, want.Calls) {
					t.Errorf("got %+v, want %+v", got.parts, want)
				}
				u := got.done.Usage
				if got.done.Stop != model.StopEnd || u.CacheRead != 7 || u.Input+u.CacheRead+u.CacheWrite != int64(len(sent.Body)/4) || u.Output != tokens[name] {
					t.Errorf("got %+v for a request of %d bytes", got.done, len(sent.Body))
				}
				if first := sent.Messages[0]; first.Role != "system" || first.Content != c.req.System || !slices.Equal(sent.Tools, []string{"list", "read"}) {
					t.Errorf("sent %s", sent.Body)
				}
			})
		})
	}
}

func TestConformingHistoriesExtend(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		c := v.start(t)
		var prev modeltest.Request
		for i, reply := range []modeltest.Reply{twoCalls, oneCall, answer, oneCall, {Text: "bye"}} {
			restarted := c.handOver(t, v)
			_, sent := c.step(reply)
			if err := sent.Extends(prev); i > 0 && err != nil {
				t.Fatal(err)
			}
			if _, fresh := restarted.step(reply); !bytes.Equal(fresh.Body, sent.Body) {
				t.Fatalf("a new process sends\n%s\nnot\n%s", fresh.Body, sent.Body)
			}
			if i == 1 && sent.Messages[2].Reasoning != twoCalls.Reasoning {
				t.Errorf("its own reasoning did not go back: %s", sent.Body)
			}
			prev = sent
		}
		if got := results(prev); !slices.Equal(got, []string{"read says ok", "list says ok", "read says ok", "read says ok"}) {
			t.Errorf("the results were %q", got)
		}
	})
}

func TestConformingForeignHistories(t *testing.T) {
	for _, writer := range vendors {
		t.Run("from "+writer.name, func(t *testing.T) {
			c := writer.start(t)
			c.step(twoCalls)
			c.say("a prompt after results")
			c.step(answer)
			c.say("a prompt after a prompt")
			c.step(modeltest.Reply{Reasoning: "only a thought", Finish: "length"})
			c.step(modeltest.Reply{Calls: []modeltest.Call{
				{ID: "functions.read:0", Tool: "read", Input: "{}"}, {ID: strings.Repeat("x", 90), Tool: "9 made.up", Input: "{}"},
			}})
			// A model gets its own IDs back as they are, so these are made a third model's.
			c.req.Messages[len(c.req.Messages)-2].Model = "third"
			c.add(model.Part{Kind: model.Call, Call: "malformed", Tool: "read", Text: `{"pa`, Input: json.RawMessage("{}")})
			eachVendor(t, func(t *testing.T, v vendor) {
				v.name += "/other" // so that even the writer's API meets another model
				next := c.handOver(t, v)
				_, sent := next.step(oneCall)
				if len(results(sent)) != 5 || !strings.Contains(transcript(sent), "a prompt after results") || !strings.Contains(transcript(sent), "a prompt after a prompt") {
					t.Errorf("something was lost: %s", sent.Body)
				}
				for _, m := range c.req.Messages {
					for _, p := range m.Parts {
						if p.Signature != "" && bytes.Contains(sent.Body, []byte(p.Signature)) || p.Kind == model.Reasoning && p.Text != "" && bytes.Contains(sent.Body, []byte(p.Text)) {
							t.Errorf("%+v went to another model", p)
						}
					}
				}
				next.step(answer)
				next.handOver(t, writer).step(answer)
			})
		})
	}
}

// belay removes reasoning that a provider has refused, even in the middle of a turn.
func TestConformingWithoutReasoning(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		c := v.start(t)
		c.step(answer)
		c.step(twoCalls)
		for i, m := range c.req.Messages {
			bare := *m
			bare.Parts = slices.DeleteFunc(slices.Clone(m.Parts), func(p model.Part) bool { return p.Kind == model.Reasoning })
			c.req.Messages[i] = &bare
		}
		if _, sent := c.step(answer); bytes.Contains(sent.Body, []byte(twoCalls.Reasoning)) || len(results(sent)) != 2 {
			t.Errorf("sent %s", sent.Body)
		}
	})
}

func TestConformingImages(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		c := v.start(t)
		c.req.Messages[0].Images = []model.Image{{MediaType: "image/png", Data: []byte("one")}}
		c.step(twoCalls)
		c.req.Messages[2].Results[0].Images = []model.Image{{MediaType: "image/jpeg", Data: []byte("two")}}
		_, sent := c.step(answer)
		if prompt := sent.Messages[1].Content; !strings.HasPrefix(prompt, "hello") || !strings.HasSuffix(prompt, "[image]") || strings.Count(transcript(sent), "[image]") != 2 {
			t.Errorf("sent %s", transcript(sent))
		}
		for _, want := range []string{"image/png", "b25l", "image/jpeg", "dHdv"} {
			if !bytes.Contains(sent.Body, []byte(want)) {
				t.Errorf("no %s in %s", want, sent.Body)
			}
		}
	})
}

func TestConformingSettings(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		c := v.start(t)
		c.req.MaxOutput = 20_000
		bodies := map[string]bool{}
		for _, c.req.Thinking = range []model.Thinking{model.ThinkingOff, model.ThinkingLow, model.ThinkingMedium, model.ThinkingHigh} {
			if _, err := c.ask(t.Context(), answer, nil); err != nil {
				t.Fatal(err)
			}
			bodies[string(c.sent().Body)] = true
		}
		if len(bodies) == 1 {
			t.Errorf("no level reaches the wire: %s", c.sent().Body)
		}
		for _, c.req.MaxOutput = range []int{5000, 100} {
			if _, sent := c.step(answer); sent.MaxOutput != c.req.MaxOutput {
				t.Errorf("a cap of %d was sent as %d", c.req.MaxOutput, sent.MaxOutput)
			}
		}
	})
}

func TestConformingStops(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		for finish, want := range map[string]model.Stop{"length": model.StopLength, "content_filter": model.StopRefusal} {
			if got, _ := v.start(t).step(modeltest.Reply{Text: "so far", Finish: finish}); got.done.Stop != want || got.text(model.Text) != "so far" {
				t.Errorf("%s gave %+v", finish, got)
			}
		}
	})
}

func TestConformingCutStreams(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		for _, fault := range []modeltest.Fault{modeltest.EOF, modeltest.Drop} {
			c, reply := v.start(t), twoCalls
			reply.Fault = fault
			got, err := c.ask(t.Context(), reply, nil)
			_ = wantError(t, err, model.Unavailable, "")
			if got.text(model.Text) != reply.Text {
				t.Errorf("what arrived was lost: %+v", got)
			}
			if _, again := c.step(twoCalls); !bytes.Equal(again.Body, c.server.Requests()[0].Body) {
				t.Errorf("the retry differs: %s", again.Body)
			}
		}
	})
}

func TestConformingCancellation(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		c := v.start(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := c.ask(ctx, modeltest.Reply{Text: "so far", Fault: modeltest.Hang}, cancel); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		// The runtime panics if an iterator goes on after its consumer has left.
		whole, _ := c.ask(t.Context(), twoCalls, nil)
		for leave := range whole.chunks {
			for range c.model.Stream(t.Context(), &c.req) {
				if leave--; leave < 0 {
					break
				}
			}
		}
	})
}

func TestConformingErrors(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		for _, tt := range []struct {
			status int
			text   string
			class  model.Class
		}{
			{401, "bad key", model.Auth},
			{402, "pay up", model.Quota},
			{429, "slow down", model.RateLimit},
			{503, "overloaded", model.Unavailable},
			{400, "prompt is too long", model.Overflow},
			{400, "invalid image", model.BadImage},
			{400, "Corrupted thought signature", model.BadReasoning},
			{400, "no such field", model.Invalid},
		} {
			c := v.start(t)
			_, err := c.ask(t.Context(), modeltest.Reply{Status: tt.status, Header: http.Header{"Retry-After": {"3"}}, Body: says(tt.text + " " + testKey)}, nil)
			if got := wantError(t, err, tt.class, tt.text); strings.Contains(got.Message, testKey) || got.RetryAfter != 3*time.Second {
				t.Errorf("got %+v", *got)
			}
			if n := len(c.server.Requests()); n != 1 {
				t.Errorf("HTTP %d led to %d requests", tt.status, n)
			}
			var header strings.Builder
			if _ = c.sent().Header.Write(&header); !strings.Contains(header.String(), testKey) {
				t.Errorf("the key is in no header:\n%s", &header)
			}
		}
	})
}
