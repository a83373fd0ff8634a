package test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"
)

func tinyPNG() string {
	var b bytes.Buffer
	_ = png.Encode(&b, image.NewGray(image.Rect(0, 0, 4, 4))) // It writes to memory.
	return b.String()
}

func TestACPShowsATurnAndReplaysIt(t *testing.T) {
	const overwrite = `"newText":"beta\n","oldText":"alpha\n"`
	plan := use("update_plan", args{"plan": []args{{"step": "Look", "status": "in_progress"}}})
	w := newWorld(t, reply{Reasoning: "Let me see.", Text: "First this.", Calls: []call{plan, read("a.txt"), write("a.txt", "beta\n"), held()}, Cached: 100}, say("All done."), say("Again."))
	w.write("a.txt", "alpha\n")
	e := w.editor("--approve", "all", "--context-window", "50000").open()
	wait := e.send("Compare ", acp.ResourceLinkBlock("a b", "file:///x/a%20b.go#L1:2"), acp.TextBlock(" with "),
		acp.ResourceBlock(acp.EmbeddedResourceResource{TextResourceContents: &acp.TextResourceContents{Uri: "file:///x/c.md", Text: "```\nembedded"}}),
		acp.ImageBlock(base64.StdEncoding.EncodeToString([]byte(tinyPNG())), "image/png"))
	e.shows(`so far\n`)
	w.write("go", "")
	e.ends(wait, "end_turn")
	w.has(w.seen(), "Compare [@/x/a b.go#L1:2] with [@/x/c.md]\n\n[@/x/c.md]:\n````\n```\nembedded\n````")
	w.has(w.seen(), "[image]")
	story := []string{"agent_thought_chunk:Let me see.\nagent_message_chunk:First this.\n", "tool_call: pending read read a.txt\n",
		"tool_call: pending execute echo run", "plan:", "update: completed", "update: completed", "agent_message_chunk:All done."}
	w.has(e.shown(), story...)
	w.lacks(e.shown(), "user_message_chunk", "update_plan")
	w.has(e.stdout.String(), `"locations":[{"path":"`+w.path("a.txt"), `"size":50000`, `"content":"Look"`, overwrite, `the rest`)

	type usage struct{ Input, Output int }
	total := decodeLines[struct{ Total usage }](w, w.belay(0, "usage", "--json", string(e.id)).stdout)[0].Total
	w.has(e.stdout.String(), fmt.Sprintf(`"cachedReadTokens":100,"cachedWriteTokens":0,"inputTokens":%d,"outputTokens":%d,"totalTokens":%d`, total.Input, total.Output, total.Input+total.Output+100))
	e.quit()

	again := w.editor()
	for dir, want := range map[string]int{w.dir: 1, w.root: 0} {
		list, err := again.ListSessions(again.ctx(), acp.ListSessionsRequest{Cwd: &dir})
		w.must(err)
		w.equal("sessions in "+dir, len(list.Sessions), want)
	}
	w.has(again.load(e.id).shown(), append([]string{"user_message_chunk:Compare"}, story...)...)
	w.has(again.stdout.String(), `"mimeType":"image/png"`, overwrite)
	again.ends(again.send("More"), "end_turn")
	w.has(w.seen(), "All done.", "More")
	again.quit()
}

func TestACPFailuresSayWhy(t *testing.T) {
	w := newWorld(t, reply{Status: 401, Body: `{"error":{"message":"wrong key"}}`}, reply{Text: "Cut", Finish: "length"})
	e := w.editor().open()
	w.has(e.send("hi")(), "-32603", "model_error", "wrong key")
	w.has(e.send(" ")(), "-32602", "empty")
	w.has(e.send("listen", acp.AudioBlock("AAAA", "audio/wav"))(), "-32602", "takes text")
	e.ends(e.send("hi"), "max_tokens")
	_, err := e.LoadSession(e.ctx(), acp.LoadSessionRequest{SessionId: "nowhere", Cwd: w.dir, McpServers: []acp.McpServer{}})
	w.has(fmt.Sprint(err), "-32002")
	_, err = e.LoadSession(e.ctx(), acp.LoadSessionRequest{SessionId: e.id, Cwd: w.root, McpServers: []acp.McpServer{}})
	w.has(fmt.Sprint(err), "works in "+w.dir)
	e.quit()

	delete(w.env, "OPENAI_API_KEY")
	delete(w.env, "OPENAI_BASE_URL")
	for flags, want := range map[string]string{"": "no model is set", "--model anthropic/m": "needs a key in ANTHROPIC_API_KEY"} {
		e := w.editor(strings.Fields(flags)...)
		_, err := e.NewSession(e.ctx(), acp.NewSessionRequest{Cwd: w.dir, McpServers: []acp.McpServer{}})
		w.has(fmt.Sprint(err), want, "the editor's settings")
		e.quit()
	}
}

func TestACPRefusesAMessageOverTheLimitAndGoesOn(t *testing.T) {
	w := newWorld(t)
	p := w.command("acp")
	input, err := p.cmd.StdinPipe()
	w.must(err)
	p.start()
	fmt.Fprintf(input, `{"jsonrpc":"2.0","id":7,"method":"session/prompt","params":{"sessionId":"%s"}}`+"\njunk\n", strings.Repeat("x", 10<<20))
	p.shows(`"id":7,"error":{"code":-32602,"message":"the message is over the limit of 10 MiB"`)
	fmt.Fprintln(input, `{"jsonrpc":"2.0","id":8,"method":"initialize","params":{"protocolVersion":2}}`)
	p.shows(`"protocolVersion":1`)
	w.must(input.Close())
	out := p.wait(0)
	w.equal("lines on stdout", strings.Count(out.stdout, "\n"), 2)
	w.has(out.stderr, "failed to parse")
	w.lacks(out.stderr, "junk")
}

func TestACPModelOption(t *testing.T) {
	w := newWorld(t, say("one"), say("two"))
	w.env["ANTHROPIC_API_KEY"] = "dummy-key-of-another-vendor"
	e := w.editor("--model", "openai/first", "--base-url", w.model.URL).open()
	w.has(e.stdout.String(), `"category":"mode"`, `"category":"model","currentValue":"openai/first"`, `"anthropic/claude`)
	w.lacks(e.stdout.String(), "openai/gpt", "gemini/")
	choose := func(model acp.SessionConfigValueId) error {
		_, err := e.SetSessionConfigOption(e.ctx(), acp.SetSessionConfigOptionRequest{ValueId: &acp.SetSessionConfigOptionValueId{SessionId: e.id, ConfigId: "model", Value: model}})
		return err
	}
	// The second model would need no key if it inherited the first model's base URL.
	w.has(fmt.Sprint(choose("gemini/g")), "needs a key")
	w.must(choose("openai/second"))
	e.ends(e.send("hi"), "end_turn")
	w.has(string(w.lastRequest().Body), `"model":"second"`)
	e.quit()

	e = w.editor("--model", "openai/first").load(e.id)
	e.ends(e.send("hi"), "end_turn")
	w.has(string(w.lastRequest().Body), `"model":"second"`)
	e.quit()
}

func TestACPExitsThoughTheEditorNoLongerReads(t *testing.T) {
	w := newWorld(t, calls(write("a.txt", strings.Repeat("more than a pipe holds\n", 3000))), hang("Unread"))
	p := w.command("acp", "--approve", "all")
	input, err := p.cmd.StdinPipe()
	w.must(err)
	from, to, err := os.Pipe()
	w.must(err)
	defer from.Close()
	p.cmd.Stdout = to
	p.start()
	w.must(to.Close())

	const request = `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}` + "\n"
	fmt.Fprintf(input, request, 1, "session/new", fmt.Sprintf(`{"cwd":%q,"mcpServers":[]}`, w.dir))
	var opened struct{ Result acp.NewSessionResponse }
	w.must(json.NewDecoder(from).Decode(&opened))
	fmt.Fprintf(input, request, 2, "session/prompt", fmt.Sprintf(`{"sessionId":%q,"prompt":[{"type":"text","text":"go"}]}`, opened.Result.SessionId))
	w.await("the call", func() bool { return w.read("a.txt") != "" })
	w.must(input.Close())
	p.wait(0)
}

func TestACPInterruptions(t *testing.T) {
	w := newWorld(t, hang("Half a reply"), calls(held()), hang("Before the crash"), say("Fine."))
	e := w.editor("--approve", "all").open()
	wait := e.send("one")
	e.says("Half")
	w.must(e.Cancel(e.ctx(), acp.CancelNotification{SessionId: e.id}))
	e.ends(wait, "cancelled")
	e.send("two")
	e.shows(`so far\n`)
	e.quit()
	w.awaitNoProcesses()

	e = w.editor().load(e.id)
	w.has(e.shown(), "Half", "interrupted: cancelled", "update: failed", "interrupted: stopped")
	w.has(e.stdout.String(), `so far\n`)
	e.send("three")
	e.says("Before")
	e.kill()
	e = w.editor().load(e.id)
	e.ends(e.send("four"), "end_turn")
	w.equal("endings", w.log(string(e.id)).list("turn.finished", func(e event) string { return e.Reason }), "cancelled, stopped, crashed, done")
	e.quit()
}
