package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestRunFixesAFile(t *testing.T) {
	w := newWorld(t,
		reply{Text: "Let me look.", Reasoning: "private thoughts", Calls: []call{read("sum.sh"), use("grep", args{"pattern": "echo"})}},
		calls(use("edit", args{"path": "sum.sh", "old_text": "40 - 2", "new_text": "40 + 2"}), bash(`sh sum.sh; echo "key=$OPENAI_API_KEY."`)),
		say("It adds now."))
	w.write("sum.sh", "echo $((40 - 2))\n")

	r := w.belay(0, run("all", "fix", "the", "sum")...)
	w.equal("stdout", r.stdout, "It adds now.\n")
	w.has(r.stderr, "session s", "Let me look.", "read sum.sh", "edit sum.sh", "bash sh sum.sh", "│ 42", "completed · 3 steps")
	w.lacks(r.stderr, "It adds now.", "\x1b")
	w.equal("the file", w.read("sum.sh"), "echo $((40 + 2))\n")
	w.has(w.seen(), "user: fix the sum", "tool: ", "40 - 2", "tool: 42\nkey=.")
	w.equal("the key", w.lastRequest().Header.Get("Authorization"), "Bearer "+dummyKey)
	w.equal("endings", w.settled().endings(), "completed/done")

	info, err := os.Stat(w.home)
	w.must(err)
	w.equal("the home's mode", info.Mode().Perm(), os.FileMode(0o700))
}

func TestJSONKeepsTheContract(t *testing.T) {
	w := newWorld(t, calls(write("a.txt", "<a>\n")), say("All done."))
	first := w.belay(3, run("ask", "--json", "write it")...)
	w.belay(0, "approve", w.approval())
	second := w.belay(0, "resume", "--json", "s")
	w.equal("stderr", second.stderr, "")
	logged := w.belay(0, "log", "--json", "s").stdout

	contract := map[string]string{
		"turn.started":       "prompt",
		"call.started":       "call tool input",
		"call.finished":      "call tool status output",
		"approval.requested": "approval call tool input preview reason",
		"approval.resolved":  "approval decision by",
		"turn.finished":      "outcome reason output usage",
	}
	var last args
	for _, last = range decodeLines[args](w, logged) {
		typ, _ := last["type"].(string)
		for field := range strings.FieldsSeq("session seq time " + contract[typ]) {
			if last[field] == nil || last[field] == "" {
				t.Errorf("%s lacks %s: %v", typ, field, last)
			}
		}
		stamp, _ := last["time"].(string)
		_, err := time.Parse(time.RFC3339, stamp)
		w.must(err)
		delete(contract, typ)
	}
	w.equal("types that never came", len(contract), 0)
	usage, _ := last["usage"].(args)
	for field := range strings.FieldsSeq("input output cache_read cache_write cost") {
		if _, ok := usage[field]; !ok {
			t.Errorf("usage lacks %s: %v", field, usage)
		}
	}

	var streamed, live string
	for line := range strings.Lines(first.stdout + second.stdout) {
		if e := decodeLines[event](w, line)[0]; e.Type != "delta" {
			live += line
			continue
		} else if strings.Contains(line, `"kind":"text"`) {
			streamed += e.Text
		}
		w.lacks(line, `"seq"`)
	}
	w.equal("the deltas", streamed, "All done.")
	for line := range strings.Lines(logged) {
		// The answer was recorded while no run was there to show it.
		w.equal("times shown live: "+line, strings.Count(live, line) == 1, !strings.Contains(line, `"approval.resolved"`))
	}
}

func TestPromptOnStdin(t *testing.T) {
	for name, c := range map[string]struct {
		args        []string
		stdin, want string
	}{
		"alone":       {nil, "two\nlines\n", "two\nlines"},
		"after words": {[]string{"review", "-"}, "a diff\n", "review\n\na diff"},
		"UTF-16":      {nil, "\xff\xfeh\x00\xe9\x00\r\x00\n\x00", "hé"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, say("ok"))
			r := w.command(run("none", c.args...)...).stdin(c.stdin).start().wait(0)
			w.equal("the conversation", w.seen(), "user: "+c.want+"\n")
			w.lacks(r.stderr, "stdin")
		})
	}
}

func TestContinueAndDir(t *testing.T) {
	w := newWorld(t, say("in sub"), say("here"), say("in sub again"), calls(read("note")), say("read"))
	w.write("sub/note", "the note in sub")
	w.has(w.belay(1, "run", "--approve", "none", "--continue", "hello").stderr, "session to continue", w.dir)

	w.belay(0, run("none", "--dir", "sub", "first")...)
	w.belay(0, "run", "--approve", "none", "unrelated")
	w.equal("a new session", w.seen(), "user: unrelated\n")
	w.belay(0, "run", "--approve", "none", "--continue", "--dir", "sub", "second")
	w.equal("the latest in sub", w.seen(), "user: first\nassistant: in sub\nuser: second\n")

	w.belay(0, run("none", "third")...)
	w.has(w.seen(), "user: second", "user: third", "the note in sub")
	w.equal("the workspace", w.log("s")[0].Dir, filepath.Join(w.dir, "sub"))
}

func TestResumeWithNothingToDoRepeatsTheAnswer(t *testing.T) {
	w := newWorld(t, say("the answer"))
	w.belay(0, run("none", "ask")...)
	r := w.belay(0, "resume", "s")
	w.equal("stdout", r.stdout, "the answer\n")
	w.has(r.stderr, "Nothing to resume")
}

func TestAClosedStdoutEndsTheTurn(t *testing.T) {
	w := newWorld(t, hang("thinking"))
	reader, stdout, err := os.Pipe()
	w.must(err)
	defer stdout.Close()
	w.must(reader.Close())
	p := w.command(run("none", "--json", "go")...)
	p.cmd.Stdout = stdout
	w.has(p.start().wait(1).stderr, "broken pipe")
	w.equal("endings", w.settled().endings(), "interrupted/stopped")
}
