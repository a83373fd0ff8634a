package test

import (
	"bytes"
	"cmp"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func refusedWith(status int, message string) reply {
	return reply{Status: status, Body: `{"error":{"message":` + jsonText(message) + `}}`}
}

func TestAnImageThatIsRefusedInAnyWordsDoesNotEndTheSession(t *testing.T) {
	for name, refusal := range map[string]reply{
		// NousResearch/hermes-agent#76039
		"no word of images": refusedWith(400, "media exceeds size limit: max 10485760 bytes (2013)"),
		"no reason at all":  refusedWith(400, "Param Incorrect"),
		// anthropics/claude-code#34025
		"many images": refusedWith(400, "messages.21.content.91.image.source.base64.data: At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels"),
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, func(r modeltest.Request) reply {
				switch {
				case r.N == 0:
					return calls(read("shot.png"))
				case bytes.Contains(r.Body, []byte("data:image/")):
					return refusal
				}
				return say("done")
			})
			var shot strings.Builder
			w.must(png.Encode(&shot, image.NewGray(image.Rect(0, 0, 40, 40))))
			w.write("shot.png", shot.String())
			w.belay(0, run("auto", "go")...)
			w.has(w.seen(), "The image is not shown")
		})
	}
}

func TestAnOverflowInAnyWordsIsCompacted(t *testing.T) {
	for name, refusal := range map[string]reply{
		// earendil-works/pi#5677
		"in parentheses": refusedWith(400, "Input length (265330) exceeds model's maximum context length (262144)."),
		// openclaw/openclaw#3188
		"as a code": {Status: 400, Body: `{"error":{"type":"context_overflow","message":"context_overflow"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, func(r modeltest.Request) reply {
				switch r.N {
				case 0:
					return calls(bash("seq 5000"))
				case 1:
					return refusal
				}
				return say("done")
			})
			w.belay(0, run("auto", "go")...)
			w.equal("the compactions", len(w.log("s").of("context.compacted")), 1)
		})
	}
}

func TestACapOnOutputIsLoweredToWhatTheServerTakes(t *testing.T) {
	const uncapped = 225702 // The server takes this for a request that has no cap.
	for _, c := range []struct {
		name    string
		flags   []string
		most    int
		refusal reply
	}{
		// Gitlawb/openclaude#331
		{"a maximum", []string{"--max-output-tokens", "32000"}, 12288, refusedWith(400, "The parameter `max_completion_tokens` specified in the request are not valid: "+
			"integer above maximum value, expected a value <= 12288, but got 32000 instead. Request id: 0217752964393142fa50af54af66c5cfb922304bfd59ea286af93")},
		// agentscope-ai/QwenPaw#5065
		{"a range", []string{"--max-output-tokens", "100000"}, 65536, refusedWith(400, "field MaxTokens invalid, should be in [1, 65536]")},
		{"a comparison", []string{"--max-output-tokens", "64000"}, 32000, refusedWith(400, "max_tokens: 64000 > 32000, which is the maximum allowed number of output tokens")},
		// QwenLM/qwen-code#73
		{"the credit that is left", nil, 92985, refusedWith(402, "This request requires more credits, or fewer max_tokens. You requested up to 225702 tokens, but can only afford 92985.")},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := scriptedWorld(t, func(r modeltest.Request) reply {
				if cmp.Or(r.MaxOutput, uncapped) > c.most {
					return c.refusal
				}
				return say("done")
			})
			w.belay(0, run("auto", append(c.flags, "go")...)...)
			w.equal("the requests", len(w.model.Requests()), 2)
		})
	}
}

func TestASpentBalanceIsNotRetried(t *testing.T) {
	for want, refusal := range map[string]reply{
		// MiniMax-AI/MiniMax-M2#62
		"insufficient balance": {Status: 500, Body: `{"type":"error","error":{"type":"api_error","message":"insufficient balance (1008)"}}`},
		// anomalyco/opencode#12219
		"can only afford 0": refusedWith(402, "This request requires more credits, or fewer max_tokens. You requested up to 32000 tokens, but can only afford 0."),
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, refusal)
			w.has(w.belay(1, run("auto", "go")...).stderr, want)
		})
	}
}

// earendil-works/pi#8328
func TestAServerThatCountsNoTokensIsCompactedInTime(t *testing.T) {
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		isSummary := strings.Contains(r.Messages[len(r.Messages)-1].Content, "Write a summary")
		if isSummary || r.N > 8 {
			return streamOf(chatDelta(`{"content":"done"}`), chatEnd("stop"))
		}
		input := jsonText(write(strings.Repeat("a", r.N+1), strings.Repeat("word ", 1500)).Input)
		return streamOf(chatCall, chatArguments(input), chatEnd("tool_calls"))
	})
	w.belay(0, run("auto", "--context-window", "16000", "go")...)
	w.equal("it was compacted", len(w.log("s").of("context.compacted")) > 0, true)
}
