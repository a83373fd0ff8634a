package test

import (
	"os"
	"strings"
	"testing"
	"time"
)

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

func TestAClosedStdoutEndsTheTurn(t *testing.T) {
	w := newWorld(t, hang("thinking"))
	reader, stdout, err := os.Pipe()
	w.must(err)
	defer stdout.Close()
	w.must(reader.Close())
	p := w.command(run("none", "--json", "go")...)
	p.cmd.Stdout = stdout
	w.has(p.start().wait(1).stderr, "broken pipe")
	w.equal("endings", w.checkedLog().endings(), "interrupted/stopped")
}
