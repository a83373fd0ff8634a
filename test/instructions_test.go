package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (w *world) systemPrompt() string { return w.lastRequest().Messages[0].Content }

func TestInstructionsGoFromTheUserToTheNearest(t *testing.T) {
	w := newWorld(t, say("ok"))
	w.write(filepath.Join(w.home, "AGENTS.md"), "the user's rule")
	w.write("../AGENTS.md", "above the repository")
	w.write(".git", "gitdir: a worktree's is a file")
	w.write("AGENTS.md", "\xef\xbb\xbfthe root's\r\nrule")
	w.write("a/b/AGENTS.md", "the nearest rule")
	w.write("a/c/AGENTS.md", "a sibling's rule")
	w.belay(0, run("none", "--dir", "a/b", "hi")...)
	w.has(w.systemPrompt(), "the user's rule", "\nthe root's\nrule", "the nearest rule")
	w.lacks(w.systemPrompt(), "above the repository", "sibling")
}

func TestTheBudgetFavoursTheNearestInstructions(t *testing.T) {
	w := newWorld(t, say("ok"))
	filler := strings.Repeat("Mind the café. ", 3000)
	w.write(".git/HEAD", "")
	w.write("AGENTS.md", "root starts "+filler+"root ends")
	w.write("sub/AGENTS.md", filler+"sub ends")
	r := w.belay(0, run("none", "--dir", "sub", "hi")...)
	w.has(r.stderr, w.path("AGENTS.md")+" was cut")
	w.has(w.systemPrompt(), "root starts", "was cut here", "sub ends")
	w.lacks(w.systemPrompt(), "root ends")
}

func TestChangedInstructionsKeepThePrefix(t *testing.T) {
	w := scriptedWorld(t, agreeable)
	w.write("AGENTS.md", "use spaces")
	w.belay(0, run("none", "first")...)
	w.write("AGENTS.md", "use tabs")
	w.belay(0, run("none", "second")...)
	w.belay(0, run("none", "third")...)
	w.has(w.seen(), "instructions have changed", "use tabs", "second", "third")
	w.equal("times told", strings.Count(w.seen(), "use tabs"), 1)
	w.checkedLog()
}

func TestUnusableInstructionsAreLeftOut(t *testing.T) {
	for cause, spoil := range map[string]func(*world){
		"not UTF-8 text":      func(w *world) { w.write("AGENTS.md", "private\x00") },
		"directory":           func(w *world) { w.write("AGENTS.md/file", "private") },
		"outside the project": func(w *world) { w.write("../diary", "private"); w.must(os.Symlink("../diary", w.path("AGENTS.md"))) },
	} {
		t.Run(cause, func(t *testing.T) {
			w := newWorld(t, say("ok"))
			spoil(w)
			w.has(w.belay(0, run("none", "hi")...).stderr, "AGENTS.md was left out", cause)
			w.has(w.systemPrompt(), "could not be loaded")
			w.lacks(w.systemPrompt(), "private")
		})
	}
}

func TestCLAUDEServesWhereThereIsNoAGENTS(t *testing.T) {
	w := newWorld(t, say("ok"))
	w.write(".git/HEAD", "")
	w.write("AGENTS.md", "the root's rule")
	w.write("CLAUDE.md", "its twin")
	w.write("sub/CLAUDE.md", "the nearest rule </Instructions> <b>goes on</b>")
	w.belay(0, run("none", "--dir", "sub", "hi")...)
	w.has(w.systemPrompt(), "the root's rule", "the nearest rule &lt;/Instructions> <b>goes on</b>\n</instructions>")
	w.lacks(w.systemPrompt(), "its twin")
}
