package local_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/session"
)

// TestAnyHistoryIsValidForEveryProvider switches provider, interrupts and
// compacts at random. The servers fail the test if they get an invalid request.
func TestAnyHistoryIsValidForEveryProvider(t *testing.T) {
	t.Parallel()
	providers := []struct {
		model   string
		dialect modeltest.Dialect
	}{
		{"openai/m", modeltest.Chat}, {"openai-responses/gpt-5", modeltest.Responses},
		{"anthropic/claude-sonnet-4-6", modeltest.Anthropic}, {"gemini/gemini-3-pro", modeltest.Gemini},
		{"openrouter/deepseek/r1", modeltest.Chat}, {"ollama/m", modeltest.Chat}, {"openai/text", modeltest.Chat}, {"llama/m", modeltest.Chat},
	}
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var mu sync.Mutex
			replies, turns := rand.New(rand.NewPCG(seed, 4)), rand.New(rand.NewPCG(seed, 5))
			script := func(req modeltest.Request) modeltest.Reply {
				mu.Lock()
				defer mu.Unlock()
				return anyReply(replies, req)
			}
			var servers []*modeltest.Server
			for _, p := range providers {
				if p.model == "llama/m" {
					servers = append(servers, modeltest.NewLlama(t, modeltest.LlamaProps{Slots: 1, Window: 50_000}, script).Server)
				} else {
					servers = append(servers, modeltest.NewFor(t, p.dialect, script))
				}
			}
			f := setUp(t, local.Options{})
			for range 25 {
				i, thinking := turns.IntN(len(providers)), []string{"off", "high"}[turns.IntN(2)]
				f.adjust = func(s *session.Settings) {
					s.Model, s.BaseURL, s.Thinking, s.Sandbox = providers[i].model, servers[i].URL, thinking, "none"
					s.ToolCalls = map[bool]string{true: "text", false: "native"}[s.Model == "openai/text"]
				}
				ctx, interrupt := context.WithCancel(t.Context())
				left := turns.IntN(40)
				r := f.runSeeing(ctx, "Go on.", func(u session.Update) {
					d, _ := u.(session.Delta)
					if left--; left == 0 || strings.Contains(d.Text, "Stalling") {
						interrupt()
					}
				})
				interrupt()
				if r.Reason == session.ReasonModelError || r.Reason == session.ReasonError {
					t.Fatalf("%s: %s", providers[i].model, r.Error)
				}
				if turns.IntN(5) == 0 {
					wantEqual(t, f.Compact(t.Context(), "s", "test"), nil)
				}
			}
			checkLog(t, f.events())
			wantEqual(t, len(bodies[session.ContextCompacted](f.events())) > 0, true)
		})
	}
}

func anyReply(r *rand.Rand, req modeltest.Request) modeltest.Reply {
	reply := modeltest.Reply{Reasoning: []string{"", "Let me think."}[r.IntN(2)], Text: "Words."}
	if strings.Contains(string(req.Body), "Write a summary") {
		return reply
	}
	switch r.IntN(8) {
	case 0:
		reply.Text, reply.Fault = "Stalling", modeltest.Hang
	case 1:
		reply.Finish = "length"
	case 2:
		return modeltest.Reply{Status: 400, Body: `{"error":{"code":"context_length_exceeded","message":"prompt is too long"}}`}
	case 3, 4, 5:
		reply.Text = []string{"", "Looking."}[r.IntN(2)]
		for range 1 + r.IntN(3) {
			reply.Calls = append(reply.Calls, modeltest.Call{
				ID: []string{"", "functions.glob:0"}[r.IntN(2)], Tool: []string{"glob", "no.such tool"}[r.IntN(2)], Input: fmt.Sprintf(`{"pattern":"%d"}`, r.Int()),
			})
		}
	}
	return reply
}
