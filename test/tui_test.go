package test

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func numbered(prefix string, n int) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprintf("%s-%03d", prefix, i))
	}
	return lines
}

func TestTUIApprovesDeniesAndUndoes(t *testing.T) {
	long := numbered("row", 70) // These rows fill three screens.
	w := newWorld(t,
		reply{Reasoning: strings.Repeat("Hmm, let me see. ", 9) + "The crux.", Text: "I will **write** it.", Calls: []call{write("a.txt", strings.Join(long, "\n")+"\n")}},
		calls(bash("touch denied")), calls(bash("touch one")), calls(bash("touch one")),
		reply{Text: "All written.", Cached: 1000}, say("Second session."))
	v := w.window("--session", "s", "--approve", "ask", "--context-window", "100000").sees("new session", emptyEditor)
	v.send("/tools").sees("Tools", "bash", "write")
	v.send("write it").sees("› write it", "Thought", "I will write it.", "needs approval", "row-069", choosing)
	v.press("1").sees("● write a.txt", "touch denied", choosing)
	v.press("yes").sees("send or clear your text").press(ctrlC).sees(choosing) // No letter answers the question.
	v.press("2").sees("Why not?").send("use make").sees("denied by cli:tester: use make", "touch one", choosing, "running `touch one`")
	v.press(keyDown, keyDown, keyEnter).sees("● bash touch one\n  allowed for the session by cli:tester", "All written.", "Done in", "/100k tokens", "% cached")
	w.has(w.seen(), "use make")
	w.equal("statuses", w.log("s").statuses(), "ok, denied, ok, ok")
	w.lacks(v.text(), "The crux.")
	v.press(ctrlO).sees("Done in", "crux.")
	w.once(v.text(), long...)
	w.has(v.text(), long...)

	v.send("/diff").sees("crux.", "a.txt", "row-069")
	v.send("/undo").sees("Undid turn 1", "a.txt")
	w.equal("the file after undo", w.read("a.txt"), "")
	v.send("/redo").sees("Redid turn 1")
	w.has(w.read("a.txt"), "row-069")
	v.send("/stats").sees("all turns").send("/skills").sees("No skills").send("/mcp").sees("No MCP servers")
	v.send("/help").sees("/compact", "ctrl+o").send("/nope").sees("no command /nope").send("/compact").sees("will be summarised")
	v.send("/fork").sees("will be summarised", "Forked from s after turn 1")
	v.send("/clear").sees("Forked from", "new session").send("/model openai/other").sees("goes to openai/other")
	v.send("hello").sees("Second session.", "Done in")
	w.has(string(w.lastRequest().Body), `"other"`)
	w.lacks(string(w.lastRequest().Body), "write it")
	v.send("/resume").sees("Open a session").send("s").sees("Second session.", "session s ", "All written.")
	screen := v.send("/exit").closed(0)
	w.has(screen, "To go on: belay attach s")
	w.lacks(screen, emptyEditor, "esc interrupts", "↑↓ and enter")
}

func TestTUISteersQueuesAndInterrupts(t *testing.T) {
	w := newWorld(t, calls(held()), say("Steered."), hang("Half an answer"), calls(bash("echo begun  now; sleep 600")))
	w.write("notes/todo.md", "")
	var picture bytes.Buffer
	w.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 40, 40))))
	w.write("my shot.png", picture.String())
	w.env["TERM_PROGRAM"] = "ghostty"
	v := w.window("--session", "s", "--approve", "all").sees("new session")
	v.send("!echo $((6*7))th; exit 3").sees("42th", "exit code 3")
	v.send("!!echo $((7*7))th").sees("49th", emptyEditor)
	w.await("the command to end", func() bool { return !strings.Contains(v.text(), "esc interrupts") })
	v.press("see @todo").sees("notes/todo.md").press(keyTab).send(`and @"my shot.png"`).sees("image/png", "│ so far")
	w.has(string(w.lastRequest().Body), "see @notes/todo.md", "42th", "data:image/png")
	w.lacks(string(w.lastRequest().Body), "49th")
	v.shows("\x1b_G")

	v.send("go left").sees("steering: go left").paste("and then\nthis").press(keyTab).sees("queued: and then this")
	w.write("go", "")
	v.sees("│ the rest", "› go left", "Steered.", "› and then\n  this", "Half an answer").press(keyEsc).sees("Interrupted.")
	w.once(v.text(), "│ so far", "Half an answer", "go left")

	v.send("wait").sees("│ begun now", "Type to steer")
	w.await("the cursor to hide above all that a narrower window would wrap", func() bool { return strings.Contains(v.fromCursor(true), "bash echo begun") })
	v.press("x")
	w.await("the cursor to come back", func() bool { return strings.HasPrefix(v.fromCursor(false), "› x") })
	v.press(ctrlC).sees("again to exit").press(ctrlC).closed(0)
	w.equal("endings", w.log("s").endings(), "completed/done, interrupted/cancelled, interrupted/stopped")

	v = w.window("--continue").sees("Steered.", "│ begun now\n  cancelled", emptyEditor).press(keyUp).sees("Interrupted when", "› wait")
	v.press(ctrlC).send("!echo $((8*8))th; sleep 600").sees("64th")
	w.must(v.cmd.Process.Signal(syscall.SIGTERM))
	v.closed(130)
}

func TestTUIOutlivesAKill(t *testing.T) {
	w := newWorld(t, calls(write("a", "new line\n")), hang("So far"), calls(use("ask_user", args{"question": "Which colour?"})), say("Finished."),
		calls(write("b", "B"), write("a", "other line\n")), calls(held()), hang("Watched.\n\nLive"))
	w.window("--session", "s", "--approve", "ask").sees(emptyEditor).send("go").sees(choosing).kill()
	w.window("--continue").sees("› go", "new line", choosing).press(keyEnter).sees("● write a", "So far").kill()
	w.equal("the file", w.read("a"), "new line\n")
	v := w.window("attach", "s").sees("process has died").press(keyEnter).sees("Which colour?", "type it below", "Your answer")
	v.send("teal").sees("● ask_user Which colour?\n  │ teal", "Finished.", "Done in")
	w.has(w.seen(), "teal")

	// Another process runs a turn.
	other := w.onTerminal(run("ask", "from elsewhere")...)
	v.sees("› from elsewhere", choosing).press("1").sees("● write b", "Allow write: a", choosing).press("1")
	v.sees("Allow bash", choosing).press("1").sees("│ so far")
	w.write("go", "")
	v.sees("│ the rest", "Watched.", "Live").press(keyEsc).sees("Live", "Interrupted.")
	w.once(v.text(), "│ so far", "Watched.", "Live")
	other.screen(130)
	w.must(v.cmd.Process.Signal(syscall.SIGHUP))
	v.closed(130)
	w.equal("statuses", w.checkedLog().statuses(), "ok, ok, ok, ok, ok")
}

func TestTUIParksWhatWaitsWhenItLeaves(t *testing.T) {
	w := newWorld(t, calls(write("a", "old line\n")), calls(use("task", args{"prompt": "look around"})), calls(write("b", "B")), say("Sub done."), say("All done."),
		calls(write("a", "new line\n")), say("Replaced."))
	const parked = "parked until you answer it: belay attach s"
	v := w.window("--session", "s", "--approve", "ask").sees(emptyEditor).send("go").sees(choosing)
	w.has(v.press(ctrlC, ctrlC).closed(0), parked)
	w.has(w.belay(0, "approvals").stdout, "write")

	v = w.window("attach", "s").sees("old line", choosing).press("1").sees("task look around", "Allow write: b", choosing)
	w.must(v.cmd.Process.Signal(syscall.SIGHUP))
	w.has(v.closed(130), parked)

	v = w.window("--continue").sees("Allow write: b", choosing).press("1").sees("Sub done.", "All done.", "Done in")
	w.equal("the subagent's file", w.read("b"), "B")
	w.lacks(v.text(), "cancelled")
	w.belay(0, run("all", "replace it")...)
	v.sees("replace it", "● write a", "1 - old line", "1 + new line", "Replaced.").send("/exit").closed(0)
	w.equal("endings", w.log("s").endings(), "completed/done, completed/done")
	w.lacks(string(w.lastRequest().Body), "@@")
}

func TestTUIHostsAnAgent(t *testing.T) {
	w := hosting(t)
	v := w.window("--session", "s", "--approve", "ask").sees(emptyEditor, "puppet").send("go")
	a := w.guest()
	a.think("Hmm.")
	a.say("First words.")
	a.plan("pending")
	answer := a.ask(shellCall("1", "touch one"))
	v.sees("Thought: Hmm.", "First words.", "touch one", choosing).press("1")
	w.equal("the answer", answer(), "yes")
	a.report("1", "completed", "touched")
	a.ask(shellCall("2", "touch two"))
	v.sees("│ touched", "touch two", choosing).press(ctrlC, ctrlC)
	w.has(v.closed(0), "parked until you answer it")

	v = w.window("--continue").sees("touch two", choosing).press("1")
	a = w.guest()
	a.runs("3", "touch two")
	a.answer("Last words.")
	w.once(v.sees("Last words.", "Done in").send("/exit").closed(0), "First words.", "Last words.")
}

func TestTUIOnAServer(t *testing.T) {
	w := newWorld(t, calls(write("a", "new line\n")), say("Served."), hang("Streaming"), say("Afresh."))
	w.write(w.root+"/.agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up. Thoroughly.\n---\nDo it.\n")
	w.mcpServers(args{"docs": w.mcpServer(`exec "$@"`)})
	s := w.serveAPI("ask")
	s.create(args{})
	s.prompt("from the API")
	v := w.window("attach", "s", "--server", s.url).sees("› from the API", "new line", choosing).press("1").sees("Served.", "Done in")
	v.send("/undo").sees("Undid turn 1")
	w.equal("the file", w.read("a"), "")
	v.send("!ls").sees("workspace is on a server").send("/skills").sees("tidy  Tidies up\n").send("/mcp").sees("MCP servers\n  docs  ", " tools\n")
	v.send("more").sees("Streaming").press(keyEsc).sees("Interrupted.")
	v.send("/clear").sees("new session").send("anew").sees("Afresh.", "Done in")
	w.has(w.onTerminal("attach", "nope", "--server", s.url).screen(1), "not found")
	v.press(ctrlC, ctrlC).wait(0)
}

func TestTUIFirstRun(t *testing.T) {
	w := newWorld(t, say("Hello there."))
	w.has(w.belay(2).stderr, "needs a terminal", "belay run PROMPT")
	w.has(w.belay(2, "rnu").stderr, "unknown command")
	delete(w.env, "OPENAI_API_KEY")
	delete(w.env, "OPENAI_BASE_URL")
	const key = "pasted-key-for-tests"
	v := w.window("--base-url", w.model.URL).sees("no model", "needs OPENAI_API_KEY").press(keyEnter).sees("Paste your key")
	v.send(key).sees("Which model").press(keyEnter).sees("new session").send("hi, it is "+key).sees("Hello there.", "Done in")
	w.lacks(v.send("/exit").closed(0)+w.read(w.home+"/config.toml")+w.read(w.home+"/history"), key)

	server := modelLister(w)
	w.configure("# mine\n")
	v = w.window().sees("Where does your model run?").send("server").sees("URL").send(server).sees("large", "small").send("sm").sees("your default?")
	v.press(keyEnter).sees("Saved in", "new session", "openai/small").send("/exit").closed(0)
	w.has(w.read(w.home+"/config.toml"), "openai/small", server, "# mine")
	w.window().sees("new session", "openai/small").press("\x04").closed(0)
}

func TestTUIFirstRunWithALocalModel(t *testing.T) {
	w := newWorld(t)
	delete(w.env, "OPENAI_API_KEY")
	delete(w.env, "OPENAI_BASE_URL")
	address := strings.TrimSuffix(strings.TrimPrefix(modelLister(w), "http://"), "/v1")
	v := w.window().sees("Where does your model run?").send("ollama").sees("Where does Ollama listen?").send(address).sees("large", "small")
	v.press(keyEnter).sees("Make ollama/large your default?").press(keyDown, keyEnter).sees("new session", "ollama/large").send("/exit").closed(0)

	w.fakeLlama("exec sleep 600")
	v = w.window().sees("Where does your model run?").send("gguf").sees("Where is the GGUF file?").send("gone.gguf").sees("GGUF file?", "no model file")
	v.press(ctrlU).send("it's a.gguf").sees("default?").press(keyEnter).sees("new session", "llama/it's a.gguf").send("hi").sees("loading the model")
	w.answerForLlama(func(modeltest.Request) reply { return say("Hello from a file.") })
	v.sees("Hello from a file.", "Done in").send("/exit").closed(0)
}

func modelLister(w *world) string {
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.equal("the request", r.Method+" "+r.URL.Path+r.Header.Get("Authorization"), "GET /v1/models")
		fmt.Fprint(rw, `{"data":[{"id":"small"},{"id":"large"}]}`)
	}))
	w.Cleanup(server.Close)
	return server.URL + "/v1"
}

func TestTUIKeepsTextAsText(t *testing.T) {
	const wild = "\x1b]0;title\a\x1b[2J\x1b[31m\u009b2J\b\u202e"
	wide := strings.Repeat("漢字", 40)
	w := newWorld(t,
		reply{Reasoning: "thought" + wild, Text: "text" + wild, Calls: []call{{Tool: "tool" + wild, Input: "{}"}, write("name"+wild, "content"+wild)}},
		calls(bash("cat name* # "+wild)), say(wide+"\n\nanswer"+wild), reply{Status: 400, Body: "error" + wild})
	w.env["NO_COLOR"] = "1"
	v := w.windowOf(100, 30, color.White, "--session", "s", "--approve", "ask").sees(emptyEditor).send("go").sees("content␛]0;title␇", choosing)
	v.resize(60, 30)
	v.sees("\n"+strings.Repeat("─", 60)+"\n", "% cached").press("1").sees("text␛]0;title␇", "needs approval", "content␛]0;title␇", "cat name*", "answer␛]0;title␇", "Done in")
	v.send("again").sees("The turn failed", "]0;title").send("/diff").send("/resume s").sees("session s ", "The turn failed")
	screen := v.send("/exit").closed(0)
	w.has(screen, "\n"+strings.Repeat("漢字", 15)+"\n")
	w.equal("wide characters", strings.Count(screen, "漢字"), 2*40)
	w.lacks(screen, emptyEditor)
	w.lacks(v.stdout.String(), "\x1b]0;", "\x1b[2J", "\u009b", "\u202e", "\ufffd")
	w.equal("a colour", regexp.MustCompile(`\x1b\[([0-9]+;)*(3|4|9|10)[0-8][;:m]`).FindString(v.stdout.String()), "")
}
