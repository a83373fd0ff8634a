package test

import (
	"strings"
	"testing"
)

func TestListLogAndDelete(t *testing.T) {
	w := newWorld(t, calls(read("note")), say("It says hello."), say("other"))
	w.write("note", "hello there\n")
	empty := w.belay(0, "sessions")
	w.equal("stdout", empty.stdout, "")
	w.has(empty.stderr, "No sessions")

	w.belay(0, run("none", "what is in the note?")...)
	w.write("note", "") // or the next session's checkpoints would hold it too
	w.belay(0, "run", "--approve", "none", "--session=-odd:ID.", "hi")
	w.equal("sessions", w.sessions(), "-odd:ID. completed, s completed")
	w.has(w.belay(0, "sessions").stdout, "SESSION", "-odd:ID.", "hi", "completed", "what is in the note?")
	w.lacks(w.belay(0, "sessions", "--limit", "1").stdout, "note?")
	w.has(w.belay(0, "log", "s").stdout, "> what is in the note?", "read note", "hello there", "It says hello.", "completed")

	w.equal("stored before", w.stored("hello there"), true)
	w.belay(0, "delete", "s")
	w.equal("stored after", w.stored("hello there"), false)
	w.equal("sessions", w.sessions(), "-odd:ID. completed")
}

func TestWhatDoesNotExistIsNamed(t *testing.T) {
	w := newWorld(t)
	for _, command := range []string{"log", "resume", "cancel", "delete", "approve", "deny", "steer", "queue"} {
		w.has(w.command(command, "nope").stdin("text").start().wait(1).stderr, "nope", "not found")
	}
	w.equal("sessions", w.sessions(), "")
}

func TestWrongUsage(t *testing.T) {
	w := newWorld(t)
	w.write("file", "")
	for line, cause := range map[string]string{
		"rnu":                           "run",
		"run --mdoel x hi":              "--mdoel",
		"run --approve yes hi":          `"yes"`,
		"run --model gpt hi":            "PROVIDER/ID",
		"run --base-url nowhere hi":     "base URL",
		"run --context-window lots hi":  "--context-window",
		"run --dir missing hi":          "missing",
		"run --dir file hi":             "file",
		"run --session a/b hi":          "letters, digits",
		"run --session a --continue hi": "--continue",
		"run":                           "empty",
		"resume":                        "needs SESSION",
		"approve a b":                   `"b"`,
		"completion tcsh":               "tcsh",
	} {
		r := w.belay(2, strings.Fields(line)...)
		w.has(r.stderr, "belay: ", cause)
		w.equal("stdout of "+line, r.stdout, "")
	}
	w.has(w.command("run").stdin("\x7fELF\x00\x00").start().wait(2).stderr, "not UTF-8 text")
	w.equal("sessions", w.sessions(), "")
}

func TestVersionAndCompletion(t *testing.T) {
	w := newWorld(t, calls(write("a", "x")))
	w.has(w.belay(0, "--version").stdout, "belay version ")
	for _, shell := range []string{"bash", "zsh", "fish"} {
		w.has(w.belay(0, "completion", shell).stdout, "__complete")
	}
	w.belay(3, run("ask", "write a")...)
	w.has(w.belay(0, "__complete", "resume", "").stdout, "s\tparked: write a\n")
	w.has(w.belay(0, "__complete", "approve", "").stdout, w.approval()+"\twrite a\n")
	w.has(w.belay(0, "__complete", "run", "--approve", "").stdout, "ask\n")
}

func TestBadCallsAreExplainedToTheModel(t *testing.T) {
	cases := []struct {
		call  call
		cause []string
	}{
		{call{Tool: "browse", Input: "{}"}, []string{`no tool named "browse"`, "bash"}},
		{call{Tool: "write", Input: `{"path": "a", "content": "cut`}, []string{"cut off"}},
		{use("write", args{"path": "a"}), []string{"content"}},
		{use("read", args{"path": "text", "limit": "all"}), []string{"limit", "integer"}},
		{use("bash", args{"command": "touch a", "user": "root"}), []string{"user", "The schema of bash"}},
		{read("missing"), []string{"missing does not exist"}},
		{read("binary"), []string{"binary is a binary file"}},
	}
	var step reply
	for _, c := range cases {
		step.Calls = append(step.Calls, c.call)
	}
	w := newWorld(t, step, say("sorry"))
	w.write("text", "text\n")
	w.write("binary", "\x7fELF\x00\x01")
	w.belay(0, run("ask", "go")...)

	results := w.lastRequest().Messages[3:]
	for i, c := range cases {
		w.has(results[i].Content, c.cause...)
	}
	w.equal("errors", strings.Count(w.settled().statuses(), "error"), len(cases))
}
