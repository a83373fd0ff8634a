package test

import (
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

const question = "Allow? "

// terminal is belay on a pseudo-terminal. The process's stdout holds what the terminal shows.
type terminal struct {
	*process
	keys    *os.File
	drained chan struct{}
}

func (w *world) onTerminal(args ...string) *terminal { return w.command(args...).onTerminal() }

func (p *process) onTerminal() *terminal {
	keys, tty, err := pty.Open()
	p.w.must(err)
	defer tty.Close()
	p.w.Cleanup(func() { keys.Close() })
	if p.cmd.Stdin == nil {
		p.cmd.Stdin = tty
	}
	p.cmd.Stdout, p.cmd.Stderr = tty, tty
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1}
	t := &terminal{p.start(), keys, make(chan struct{})}
	go func() {
		defer close(t.drained)
		_, _ = io.Copy(&p.stdout, keys) // Linux ends the copy with an error.
	}()
	return t
}

// answer types at the nth question.
func (t *terminal) answer(n int, keys string) *terminal {
	t.w.Helper()
	t.w.await("the question", func() bool { return t.exited() || strings.Count(t.stdout.String(), question) >= n })
	_, err := t.keys.WriteString(keys)
	t.w.must(err)
	return t
}

// ownSequences are all that belay itself sends: its styles, and the erasing of a passing line.
var ownSequences = regexp.MustCompile(`\x1b\[(0|1|2|3[1236])m|\r\x1b\[K`)

// screen waits for the exit code, and returns all that was shown, without belay's own sequences.
func (t *terminal) screen(code int) string {
	t.w.Helper()
	t.wait(code)
	<-t.drained
	return strings.ReplaceAll(ownSequences.ReplaceAllString(t.stdout.String(), ""), "\r\n", "\n")
}

func TestApprovalPrompt(t *testing.T) {
	for name, c := range map[string]struct {
		keys   []string
		code   int
		status string
	}{
		"yes":                  {[]string{"y\n"}, 0, "ok"},
		"no with a reason":     {[]string{"No, use make\n"}, 0, "denied"},
		"only a clear answer":  {[]string{"\n", "yes but not now\n", "YES\n"}, 0, "ok"},
		"park":                 {[]string{"p\n"}, 3, ""},
		"Ctrl-D parks":         {[]string{"\x04"}, 3, ""},
		"Ctrl-C ends the turn": {[]string{"\x03"}, 130, "cancelled"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, calls(write("a", "new line\n")), say("done"))
			term := w.onTerminal(run("ask", "go")...)
			for i, keys := range c.keys {
				term.answer(i+1, keys)
			}
			screen := term.screen(c.code)
			w.has(screen, "write needs approval", "+new line", question)
			w.equal("questions", strings.Count(screen, question), len(c.keys))
			w.equal("the status", w.log("s").statuses(), c.status)
			w.equal("the file was written", w.read("a") != "", c.status == "ok")
			w.equal("it still waits", len(w.approvals()) == 1, c.code == 3)
			if c.status == "denied" {
				w.has(w.seen(), "reason: use make")
			}
		})
	}
}

func TestAnsweredElsewhereMeanwhile(t *testing.T) {
	w := newWorld(t, calls(write("a", "A")), calls(write("b", "B")), say("done"))
	term := w.onTerminal(run("ask", "go")...)
	term.answer(1, "y") // With no Enter, this must not answer the next question.
	term.shows("later: ")
	w.equal("sessions", w.sessions(), "s waiting")
	w.has(w.belay(0, "approve", w.approval()).stdout, "carries on by itself")

	term.answer(2, "\n").answer(3, "n\n").screen(0)
	w.equal("statuses", w.checkedLog().statuses(), "ok, denied")
}

func TestResumeAsksOnATerminal(t *testing.T) {
	w := newWorld(t, calls(write("a", "new line\n")), say("done"))
	w.belay(3, run("ask", "go")...)
	w.has(w.onTerminal("resume", "s").answer(1, "y\n").screen(0), "+new line", question, "done")
	w.equal("the file", w.read("a"), "new line\n")
}

func TestAPipedPromptLeavesTheTerminalToAsk(t *testing.T) {
	w := newWorld(t, calls(write("a", "A")), say("done"))
	w.command(run("ask")...).stdin("go").onTerminal().answer(1, "y\n").screen(0)
	w.equal("the file", w.read("a"), "A")
}

func TestStreamedTextIsShownOnce(t *testing.T) {
	w := newWorld(t, reply{Reasoning: "Some thought.", Text: "Some narration.", Calls: []call{held()}}, say("The whole answer."))
	term := w.onTerminal(run("all", "go")...)
	term.shows("so far")
	w.write("go", "")
	screen := term.screen(0)
	for _, line := range []string{"Some thought.", "Some narration.", "  │ so far", "  │ the rest", "The whole answer."} {
		w.equal("times "+line+" is in "+screen, strings.Count(screen, "\n"+line+"\n"), 1)
	}
}

func TestAnAnswerFromBeforeACrashIsShown(t *testing.T) {
	w := newWorld(t, say("The whole answer."))
	w.belay(0, run("all", "go")...)
	// No kill can be aimed between the last reply and the turn's end.
	w.sql("DELETE FROM events WHERE type = 'turn.finished'")
	w.has(w.onTerminal("resume", "s").screen(0), "resumed after a crash", "The whole answer.")
}

func TestControlSequencesNeverReachTheTerminal(t *testing.T) {
	// The text has a title, a cleared screen, an 8-bit CSI, a backspace, a return and reversed text.
	const wild = "\x1b]0;title\a\x1b[2J\u009b2J\b\r\u202e"
	w := newWorld(t,
		reply{Reasoning: "thought" + wild, Text: "text" + wild, Calls: []call{
			{Tool: "tool" + wild, Input: "{}"}, read("missing" + wild),
			write("name"+wild, "content"+wild), bash("cat name*; cp name* copy # " + wild),
		}},
		say("answer"+wild),
		reply{Status: 400, Body: "error" + wild})
	w.dir = w.path("folder" + wild)
	w.must(os.Mkdir(w.dir, 0o700))
	var all string
	show := func(code int, args ...string) string {
		screen := w.onTerminal(args...).screen(code)
		all += screen
		return screen
	}

	all += w.onTerminal(run("ask", "title"+wild)...).answer(1, "p\n").answer(2, "p\n").screen(3)
	w.has(show(0, "approvals"), "name␛]0;title␇", "+content␛]0;title␇")
	show(0, "approvals", "--json")
	show(0, "__complete", "approve", "")
	for _, e := range w.approvals() {
		w.belay(0, "approve", e.Approval)
	}
	w.has(show(0, "resume", "s"), "answer␛]0;title␇")
	w.has(show(0, "resume", "s"), "answer␛]0;title␇")
	w.equal("the answer in a pipe", w.belay(0, "resume", "s").stdout, "answer"+wild+"\n")
	show(1, run("ask", "again")...)
	w.has(show(0, "sessions"), "title␛]0;title␇")
	show(0, "__complete", "log", "")
	show(0, "log", "s")
	show(0, "log", "--json", "s")
	show(1, "log", "nope"+wild)
	w.lacks(all, strings.Split("\x1b \a \u009b \b \r \u202e", " ")...)
}
