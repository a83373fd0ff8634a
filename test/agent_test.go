package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/belay/belay/internal/sandbox"
)

func TestAgentTextHasNoBannerRepeatOrReplay(t *testing.T) {
	w := hosting(t)
	w.write("AGENTS.md", "Mind the gap.")
	p := w.start(run("all", "first")...)
	a := w.puppet().greet(args{"loadSession": true})
	a.say("a banner")
	a.respond(a.opened, args{"sessionId": "context", "_meta": args{"piAcp": args{"startupInfo": "a late banner"}}})
	w.has(a.prompted(), "Mind the gap.", "first")
	a.say("a late banner")
	a.think("Hmm.")
	a.plan("pending")
	a.plan("pending")
	a.send(notice("a_later_kind", args{"content": 7}))
	w.has(a.request("private/method", args{})(), "-32601")
	a.say("All ", "done.", "All done.")
	a.plan("completed")
	a.stop("end_turn")
	w.equal("stdout", p.wait(0).stdout, "All done.\n")

	p = w.start(run("all", "second")...)
	a = w.puppet().greet(args{"loadSession": true})
	w.has(a.opened.Method+string(a.opened.Params), "session/load", `"context"`)
	a.say("All done.")
	a.runsUnasked("replayed", "true")
	w.equal("the prompt", a.open().told(), "second")
	a.answer("Again.")
	p.wait(0)
	log := w.checkedLog()
	w.equal("answers", log.answers(), "All done., Again.")
	w.equal("calls", log.tools(), "update_plan ok, update_plan ok")
	w.has(w.rawLog(), `"type":"agent.prompted"`, `"agent_session":"context"`, `{"kind":"reasoning","text":"Hmm."}`)
	w.lacks(w.rawLog(), "banner")
}

func TestAgentTextThatRepeatsOrComesInABurstIsWhole(t *testing.T) {
	w := hosting(t)
	p, a := w.hosted("all", "go")
	dashes := strings.Repeat("-", 30)
	texts := [][]string{{"ha", "ha"}, {"ha", "ha", "haha"}, {"very ", "very ", "good"}, {dashes, dashes}, {dashes + "\n", dashes + "\n"}}
	for _, chunks := range texts {
		a.say(chunks...)
		a.think("so")
	}
	a.do("yes " + sandbox.Words(rpcLine(chunk("agent_message_chunk", "a word "))) + " | head -n 5000")
	a.stop("end_turn")
	p.wait(0)
	got, want := w.checkedLog().answers(), strings.Join(slices.Concat(texts...), "")+strings.Repeat("a word ", 5000)
	if got != want {
		t.Errorf("got %d bytes, want %d: %.300q", len(got), len(want), got)
	}
}

func TestAgentUsageIsNoContextSizeToAnEditor(t *testing.T) {
	w := hosting(t)
	e := w.editor("--approve", "all", "--agent", "puppet", "--context-window", "50000").open()
	wait, a := e.send("go"), w.guest()
	a.say("done")
	a.respond(a.prompt, args{"stopReason": "end_turn", "usage": args{"inputTokens": 90_000, "outputTokens": 20, "totalTokens": 90_020}})
	e.ends(wait, "end_turn")
	e.quit()
	w.has(e.stdout.String(), `"totalTokens":90020`)
	w.lacks(e.stdout.String(), "usage_update")
}

func TestAgentIsGivenTheModelAndImages(t *testing.T) {
	w := hosting(t)
	w.write("a.png", tinyPNG())
	p := w.start(run("all", "--model", "openai/big", "--thinking", "high", "--image", "a.png", "look")...)
	a := w.puppet().greet(args{"promptCapabilities": args{"image": true}})
	a.respond(a.opened, args{"sessionId": "context", "configOptions": []args{{"id": "m", "category": "model", "currentValue": "small", "options": []args{{"value": "big"}}}}})
	chosen := a.expect("session/set_config_option")
	w.has(string(chosen.Params), `"configId":"m"`, `"value":"big"`)
	a.respond(chosen, args{"configOptions": []args{}})
	a.prompted()
	w.has(string(a.prompt.Params), "image/png")
	a.answer("a dot")
	w.has(p.wait(0).stderr, "no choice of level of thinking")

	// An agent that takes no images fails that turn, and not the next.
	p = w.start(run("all", "--image", "a.png", "again")...)
	a = w.puppet().greet(args{})
	a.respond(a.opened, args{"sessionId": "context"})
	w.has(p.wait(1).stderr, "takes no images")
	p, a = w.hosted("all", "then without")
	a.answer("fine")
	p.wait(0)
}

func TestAgentOutputSchema(t *testing.T) {
	w := hosting(t)
	w.write("schema.json", `{"type": "object", "required": ["count"]}`)
	p, a := w.hosted("all", "--output-schema", "schema.json", "go")
	w.has(a.told(), "go", `"count"`)
	a.answer("three")
	w.has(a.prompted(), "not valid")
	a.answer("```json\n{\"count\": 3}\n```")
	p.wait(0)
	w.equal("the answer", w.checkedLog().answers(), `{"count": 3}`)
}

func TestAgentSessionMovesToOurLoopAndBack(t *testing.T) {
	w := newWorld(t, calls(bash("echo native")), say("from belay")).withPuppet()
	p, a := w.hosted("all", "first")
	a.think("unsigned")
	w.equal("answers", a.ask(shellCall("1", "echo one"))()+a.ask(shellCall("2", "echo two"))(), "yesyes")
	a.say("between")
	a.runsUnasked("3", "echo three")
	a.report("2", "failed", "two")
	a.report("1", "completed", "one")
	a.answer("from the agent")
	p.wait(0)
	w.has(w.rawLog(), `"continues":true`)

	w.belay(0, run("all", "--agent", "native", "--model", "openai/test", "second")...)
	w.has(w.seen(), "between", "tool: one", "two", "tool: three", "assistant: from the agent", "second", "tool: native")

	p, a = w.hosted("all", "--agent", "puppet", "third")
	w.equal("how it was opened", a.opened.Method, "session/new")
	w.has(a.told(), "first", "call of bash", "result of bash: one", "from the agent", "second", "from belay", "third")
	a.answer("ok")
	p.wait(0)
	w.equal("calls", w.checkedLog().tools(), "bash ok, bash error, bash ok, bash ok")
}

func TestAgentSessionIsUndoneForkedAndMoved(t *testing.T) {
	w := hosting(t)
	for _, word := range []string{"FIRST", "SECOND"} {
		p, a := w.hosted("all", "write "+word)
		a.runs("1", "echo "+word+" > f")
		a.answer("wrote it")
		p.wait(0)
	}
	w.belay(0, "fork", "s", "--turn", "1", "--session", "fork", "--dir", w.root+"/copy")
	w.belay(0, "undo", "s", "--conversation", "--files")
	w.equal("the files", w.read("f")+w.read("../copy/f"), "FIRST\nFIRST\n")
	w.belay(0, "export", "s", "--output", w.root+"/bundle")
	w.belay(0, "import", w.root+"/bundle", "--session", "moved", "--dir", w.dir)
	delete(w.env, "BELAY_AGENT") // Each session keeps its own agent.
	for _, id := range []string{"s", "fork", "moved"} {
		p, a := w.start("run", "--session", id, "--approve", "all", "next"), w.guest()
		w.equal("how "+id+" was opened", a.opened.Method, "session/new")
		w.has(a.told(), "write FIRST", "wrote it", "next")
		w.lacks(a.told(), "SECOND")
		a.answer("ok")
		p.wait(0)
	}
}

func TestAgentSpanTree(t *testing.T) {
	w, exports := hosting(t), make(chan []byte, 8)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A body that is cut short fails to decode.
		exports <- body
	}))
	t.Cleanup(collector.Close)
	w.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = collector.URL
	p, a := w.hosted("all", "go")
	w.equal("the answer", a.ask(shellCall("1", "true"))(), "yes")
	a.runs("2", "echo overlapping")
	a.report("1", "completed", "")
	a.say("done")
	a.respond(a.prompt, args{"stopReason": "end_turn", "usage": args{"inputTokens": 123, "outputTokens": 7, "totalTokens": 130}})
	p.wait(0)

	var data otlp.TracesData
	w.equal("exports", len(exports), 1)
	w.must(proto.Unmarshal(<-exports, &data))
	spans := data.ResourceSpans[0].ScopeSpans[0].Spans
	w.equal("the tree", spanTree(spans, nil), "invoke_agent(turn 0(chat puppet()execute_tool bash()execute_tool bash())turn 1(chat puppet()))")
	w.has(fmt.Sprint(spans[0].Attributes), "gen_ai.agent.name", "puppet", "input_tokens", "123")
}

func spanTree(spans []*otlp.Span, parent []byte) (tree string) {
	for _, s := range spans {
		if slices.Equal(s.ParentSpanId, parent) {
			tree += s.Name + "(" + spanTree(spans, s.SpanId) + ")"
		}
	}
	return tree
}
