package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// streamOf is a reply that is sent as it is written, with an event for each piece of data.
func streamOf(data ...string) reply {
	return reply{Status: 200, Body: "data: " + strings.Join(data, "\n\ndata: ") + "\n\n"}
}

func jsonText(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}

func chatDelta(delta string) string { return `{"choices":[{"delta":` + delta + `}]}` }
func chatEnd(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

// chatCall starts a call of write, and chatArguments continues it with a JSON value.
var chatCall = chatDelta(`{"tool_calls":[{"index":0,"id":"call_1","function":{"name":"write","arguments":""}}]}`)

func chatArguments(value string) string {
	return chatDelta(`{"tool_calls":[{"index":0,"function":{"arguments":` + value + `}}]}`)
}

// worldSpeaking is newWorld for one of the APIs, by the name of its provider.
func worldSpeaking(t *testing.T, api string, replies ...reply) *world {
	w := newWorld(t, replies...)
	script := func(r modeltest.Request) reply { return replies[min(r.N, len(replies)-1)] }
	switch api {
	case "openai-responses":
		w.model = modeltest.NewFor(t, modeltest.Responses, script)
	case "anthropic":
		w.model = modeltest.NewFor(t, modeltest.Anthropic, script)
	case "gemini":
		w.model = modeltest.NewFor(t, modeltest.Gemini, script)
	}
	w.env["ANTHROPIC_API_KEY"], w.env["GEMINI_API_KEY"] = dummyKey, dummyKey
	w.configure(fmt.Sprintf("model = %q\nbase_url = %q\n", api+"/m", w.model.URL))
	return w
}

func TestACallRunsOnceHoweverItIsStreamed(t *testing.T) {
	const (
		head, rest = `{"path":"a.txt",`, `"content":"hi 😀\n"}`
		whole      = head + rest
		completed  = `{"type":"response.completed","response":{}}`
	)
	// These are JSON strings that part the two halves of the emoji.
	const high, low = `"{\"path\":\"a.txt\",\"content\":\"hi \ud83d"`, `"\ude00\\n\"}"`
	item := func(arguments string) string {
		return `{"type":"function_call","id":"fc_1","call_id":"call_1","name":"write","arguments":` + jsonText(arguments) + `}`
	}
	added := `{"type":"response.output_item.added","item":` + item("") + `}`
	itemDelta := func(value string) string {
		return `{"type":"response.function_call_arguments.delta","delta":` + value + `}`
	}
	const block = `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"call_1","name":"write","input":{}}}`
	blockDelta := func(value string) string {
		return `{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":` + value + `}}`
	}
	const stopReason, stop = `{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`, `{"type":"message_stop"}`
	const geminiCall = `{"candidates":[{"content":{"parts":[{"functionCall":{"name":"write","args":` + whole + `}}]},"finishReason":"STOP"}]}`
	end := chatEnd("tool_calls")

	for _, c := range []struct {
		name, api string
		reply     reply
	}{
		// anomalyco/opencode#50871
		{"comments sent as data", "openai", streamOf(": keepalive", chatCall, ": keepalive", chatArguments(jsonText(whole)), end)},
		{"comments sent as data", "openai-responses", streamOf(": keepalive", added, itemDelta(jsonText(whole)), completed)},
		{"comments sent as data", "anthropic", streamOf(": keepalive", block, blockDelta(jsonText(whole)), stopReason, stop)},
		{"comments sent as data", "gemini", streamOf(": keepalive", geminiCall)},
		// lidge-jun/opencodex#1219
		{"null as padding", "openai", streamOf(chatCall, "null", chatArguments(jsonText(whole)), "null", end)},
		// openclaw/openclaw#110642
		{"a character in two events", "openai", streamOf(chatCall, chatArguments(high), chatArguments(low), end)},
		{"a character in two events", "openai-responses", streamOf(added, itemDelta(high), itemDelta(low), completed)},
		{"a character in two events", "anthropic", streamOf(block, blockDelta(high), blockDelta(low), stopReason, stop)},
		// NousResearch/hermes-agent#35718
		{"all the arguments so far in each event", "openai", streamOf(chatCall, chatArguments(jsonText(head[:5])), chatArguments(jsonText(head)), chatArguments(jsonText(whole)), end)},
		// lidge-jun/opencodex#361
		{"the arguments twice", "openai", streamOf(chatCall, chatArguments(jsonText(whole)), chatArguments(jsonText(whole)), end)},
		// elizaOS/eliza#16973
		{"the arguments again, with other spacing", "openai", streamOf(chatCall, chatArguments(jsonText(head+" ")), chatArguments(jsonText(rest)),
			chatDelta(`{"tool_calls":[{"index":0,"id":"call_1","function":{"name":"write","arguments":`+jsonText(whole)+`}}]}`), end)},
		// BerriAI/litellm#31634
		{"a finish reason too early", "openai", streamOf(chatCall, end, chatArguments(jsonText(whole)), chatEnd("stop"))},
		// agentjido/req_llm#638
		{"a finish reason with no content", "gemini", streamOf(strings.Replace(geminiCall, `,"finishReason":"STOP"`, "", 1), `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{}}`)},
		// SWE-agent/mini-swe-agent#804
		{"text and call in two choices", "openai", reply{Status: 200, Body: `{"choices":[{"finish_reason":"tool_calls","message":{"content":"I'll write it."}},` +
			`{"finish_reason":"tool_calls","message":{"tool_calls":[{"id":"call_1","function":{"name":"write","arguments":` + jsonText(whole) + `}}]}}]}`}},
		// anomalyco/opencode#44862
		{"arguments only when they are done", "openai-responses", streamOf(added, `{"type":"response.function_call_arguments.done","arguments":`+jsonText(whole)+`}`, completed)},
		{"final arguments that differ from the pieces", "openai-responses", streamOf(added, itemDelta(jsonText(rest)), `{"type":"response.output_item.done","item":`+item(whole)+`}`, completed)},
		// OpenRouterTeam/ai-sdk-provider#336
		{"arguments only in the last event", "openai-responses", streamOf(added, `{"type":"response.function_call_arguments.done","arguments":""}`,
			`{"type":"response.output_item.done","item":`+item("")+`}`, `{"type":"response.completed","response":{"output":[`+item(whole)+`]}}`)},
		{"a call only in the last event", "openai-responses", streamOf(`{"type":"response.output_item.done","item":{"type":"message","id":"m","content":[{"text":"I'll write it."}]}}`,
			`{"type":"response.completed","response":{"output":[{"type":"message","id":"m"},`+item(whole)+`]}}`)},
		// lidge-jun/opencodex#658 has streams that end sooner still, which cannot be told from cut ones.
		{"no event after the stop reason", "anthropic", streamOf(block, blockDelta(jsonText(whole)), stopReason)},
		{"another API's end marker", "anthropic", streamOf(block, blockDelta(jsonText(whole)), stopReason, "[DONE]")},
	} {
		t.Run(c.api+"/"+c.name, func(t *testing.T) {
			w := worldSpeaking(t, c.api, c.reply, say("done"))
			w.belay(0, run("auto", "go")...)
			w.equal("the file", w.read("a.txt"), "hi 😀\n")
			w.equal("the results", strings.Count(w.seen(), "tool: "), 1)
		})
	}
}

// The second may be another call or a correction of the first, so neither runs (open-webui/open-webui#22235).
func TestTwoSetsOfArgumentsForOneCallAreRefused(t *testing.T) {
	first, second := jsonText(write("a.txt", "a").Input), jsonText(write("b.txt", "b").Input)
	w := newWorld(t, streamOf(chatCall, chatArguments(first), chatArguments(second), chatEnd("tool_calls")), say("done"))
	w.belay(0, run("auto", "go")...)
	w.equal("the files", w.sh("ls"), "")
	w.has(w.seen(), "invalid_tool_arguments")
}

func TestArgumentsThatOnlySeemToRepeatAreKeptWhole(t *testing.T) {
	const outer = `{"a":`
	w := newWorld(t, streamOf(chatCall, chatArguments(jsonText(outer)), chatArguments(jsonText(outer+`"\\ud83d"}`)), chatArguments(`"}"`), chatEnd("tool_calls")), say("done"))
	w.belay(0, run("auto", "go")...)
	w.equal("the arguments", w.lastRequest().Messages[2].Calls[0].Input, `{"a":{"a":"\\ud83d"}}`)
}

func TestAnAnswerMayShowACallsMarkup(t *testing.T) {
	const markup = "<tool_call>\n{}\n</tool_call>"
	w := newWorld(t, say("Qwen writes `<tool_call>`:\n```\n"+markup+"\n```"), say(markup), say(markup))
	w.belay(0, run("auto", "explain")...)
	w.equal("the requests", len(w.model.Requests()), 1)
	w.has(w.belay(0, run("auto", "show it bare")...).stderr, "lost its call", "delivered none")
}

func TestAReplyThatLostItsCallDoesNotEndTheTurn(t *testing.T) {
	const preamble = "I'll write the file first."
	for _, c := range []struct {
		name, api string
		reply     reply
	}{
		// NousResearch/hermes-agent#75926
		{"a finish reason and no call", "openai", reply{Text: preamble, Finish: "tool_calls"}},
		{"a finish reason and no call", "anthropic", reply{Text: preamble, Finish: "tool_use"}},
		// TokenRhythm/opensquilla#985
		{"DeepSeek's markup", "openai", say("<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"bash\">\n" +
			"<｜DSML｜parameter name=\"command\" string=\"true\">touch leaked</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>")},
		// openclaw/openclaw#44959
		{"Qwen's markup", "openai", say(preamble + "\n<tool_call><function=bash><parameter=command>touch leaked</parameter></function></tool_call>")},
		// apmantza/pi-free#249
		{"a call in the reasoning", "openai", reply{Reasoning: "</thinking><write_to_file><path>leaked</path></write_to_file>"}},
	} {
		t.Run(c.api+"/"+c.name, func(t *testing.T) {
			w := worldSpeaking(t, c.api, c.reply, calls(write("a.txt", "a")), say("done"))
			w.belay(0, run("auto", "go")...)
			w.equal("the files", w.sh("ls"), "a.txt\n")
		})
	}
}

// anthropics/claude-code#68325
func TestHalfACharacterInACallIsNeitherWrittenNorSentBack(t *testing.T) {
	for _, api := range []string{"openai", "openai-responses", "anthropic", "gemini"} {
		t.Run(api, func(t *testing.T) {
			w := worldSpeaking(t, api, calls(call{Tool: "write", Input: `{"path":"a.txt","content":"현\ud99c 보유현황"}`}), say("done"))
			w.belay(0, run("auto", "go")...)
			w.lacks(strings.ToLower(string(w.lastRequest().Body)), `현\ud99c`)
			w.equal("the file", w.read("a.txt"), "")
		})
	}
}

// The strict server would refuse a history that held any of these as it was sent.
func TestABrokenCallChangesNothingAndTheSessionGoesOn(t *testing.T) {
	for name, broken := range map[string]reply{
		// vllm-project/vllm#53269
		"cut, and passed off as whole": streamOf(chatCall, chatArguments(jsonText(`{"path":"a.txt","content":"ha`)), chatEnd("tool_calls")),
		// charmbracelet/crush#3372
		"no name": calls(call{Input: "{}"}),
		// stefandevo/glm-acp-agent#112
		"null for the content":   calls(use("write", args{"path": "a.txt", "content": nil})),
		"null for the new text":  calls(use("edit", args{"path": "a.txt", "old_text": "kept", "new_text": nil})),
		"null for the arguments": calls(call{Tool: "read", Input: "null"}),
		// openclaw/openclaw#88918
		"backslashes that are not escaped": calls(call{Tool: "write", Input: `{"path":"a.txt","content":"C:\bin\app.exe"}`}),
		// earendil-works/pi#5138
		"no content": calls(use("write", args{"path": "a.txt"})),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, broken, say("done"))
			w.write("a.txt", "kept\n")
			w.belay(0, run("auto", "go")...)
			w.equal("the file", w.read("a.txt"), "kept\n")
			w.lacks(w.log("s").statuses(), "ok")
		})
	}
}
