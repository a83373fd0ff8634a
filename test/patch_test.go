package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func patch(sections ...string) call {
	return use("apply_patch", args{"input": "*** Begin Patch\n" + strings.Join(sections, "\n") + "\n*** End Patch\n"})
}

func TestAPatchChangesSeveralFilesAndCanBeUndone(t *testing.T) {
	for _, watch := range []string{"true", "false"} {
		t.Run("watch="+watch, func(t *testing.T) {
			w := newWorld(t, calls(patch(
				"*** Add File: docs/new.md\n+# New\n+",
				"*** Update File: run.sh\n*** Move to: bin/run it.sh\n@@\n-echo old\n+echo new",
				"*** Add File: run.sh\n+moved",
				"*** Update File: dos.txt\n@@\n one\n+two",
				"*** Delete File: gone.txt",
			), write("dos.txt", "one\ntwo\nthree\n")), say("done"))
			w.configure("watch = " + watch)
			w.sh(`echo 'echo old' > run.sh; chmod 755 run.sh; printf 'one\r\n' > dos.txt; echo bye > gone.txt`)
			w.belay(0, run("auto", "go")...)
			w.has(w.seen(), "Created docs/new.md", "Edited run.sh", "Moved run.sh to bin/run it.sh", "Created run.sh", "Deleted gone.txt", "Wrote 3 lines")
			w.equal("the files", w.sh(`ls; cat docs/new.md run.sh dos.txt; "bin/run it.sh"`), "bin\ndocs\ndos.txt\nrun.sh\n# New\n\nmoved\none\r\ntwo\r\nthree\r\nnew\n")
			w.has(w.belay(0, "log", "s").stdout, "apply_patch docs/new.md run.sh dos.txt gone.txt")
			w.belay(0, "undo", "s", "--yes")
			w.equal("the files", w.sh("ls; cat dos.txt gone.txt; ./run.sh"), "dos.txt\ngone.txt\nrun.sh\none\r\nbye\nold\n")
		})
	}
}

func TestAPatchThatCannotBeMadeWholeChangesNothing(t *testing.T) {
	const good = "*** Update File: a.txt\n@@\n-a\n+changed"
	cases := [][2]string{
		{"*** Update File: b.txt\n@@\n-absent\n+x", "is not in b.txt"},
		{"*** Update File: b.txt\n*** Move to: long.txt", "which exists"},
		{"*** Update File: b.txt\n*** Move to: folder/", "names a folder"},
		{"*** Delete File: link", "symbolic link"},
		{"*** Delete File: absent", "does not exist"},
		{"*** Add File: long.txt\n+short", "not seen whole"},
		{"*** Add File: c.txt\n+[secret:0123abcd]", "secret"},
		{"*** Delete File: kept.lock", "tool_not_allowed"},
		{"*** Update File: b.txt\n*** Move to: b.lock", "tool_not_allowed"},
		{"*** Update File: kept.lock\n*** Move to: free.txt", "tool_not_allowed"},
	}
	step := calls(read("long.txt"))
	for _, c := range cases {
		step.Calls = append(step.Calls, patch(good, c[0]))
	}
	w := newWorld(t, step, say("done"))
	w.configure(`deny = ["write(*.lock)"]`)
	w.sh("echo a > a.txt; echo b > b.txt; ln -s b.txt link; seq 5000 > long.txt; touch kept.lock")
	before := w.sh("ls; cat *")
	w.belay(0, run("auto", "go")...)
	for i, result := range w.lastRequest().Messages[4:] {
		w.has(result.Content, cases[i][1])
	}
	w.equal("the files are as they were", w.sh("ls; cat *") == before, true)
}

func TestAPatchKeepsItsFilesSecrets(t *testing.T) {
	const token = "ghp_" + "0123456789abcdefghijklmnopqrstuvwxyz"
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		line := strings.TrimSpace(strings.TrimPrefix(r.Messages[len(r.Messages)-1].Content, "1\t"))
		return []reply{calls(read("a.conf")), calls(patch("*** Update File: a.conf\n@@\n-" + line + "\n+" + line + " # noted")), say("done")}[r.N]
	})
	w.write("a.conf", "token = "+token+"\n")
	w.belay(0, run("auto", "go")...)
	w.equal("the file", w.read("a.conf"), "token = "+token+" # noted\n")
	w.lacks(w.seen()+w.belay(0, "log", "s", "--json").stdout, token)
}

func TestRulesAndHooksOnEditsHoldForPatches(t *testing.T) {
	const hook = "[[hooks]]\nname = \"h\"\non = \"before_call\"\ncommand = \"echo no >&2; exit 2\"\n"
	for config, want := range map[string]string{
		`deny = ["edit"]`:                     "tool_not_allowed",
		`deny = ["apply_patch"]`:              "tool_not_allowed",
		`allow = ["edit"]`:                    "Edited a.txt",
		`allow = ["apply_patch"]`:             "Edited a.txt",
		hook + `tools = "{edit,write}"`:       "unknown_tool",
		hook + `tools = "{edit,apply_patch}"`: "tool_blocked",
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, calls(patch("*** Update File: a.txt\n@@\n-a\n+A")), say("done"))
			w.configure(config)
			w.write("a.txt", "a\n")
			w.belay(0, run("ask", "go")...)
			w.has(w.seen(), want)
		})
	}
}

func TestPatchesAreOfferedToTheModelsTrainedOnThem(t *testing.T) {
	w := scriptedWorld(t, func(modeltest.Request) reply { return say("done") })
	for name, want := range map[string]bool{"gpt-5.4": true, "gpt-4.1-mini": true, "o3": true, "gpt-oss-120b": true, "gpt-4o": false, "qwen3-coder": false} {
		w.belay(0, "run", "--model", "openai/"+name, "go")
		w.equal(name, slices.Contains(w.lastRequest().Tools, "apply_patch"), want)
	}
}

func TestAPatchMovesALookAlikeFileAndSparesWhatALookAlikeLinkLeadsTo(t *testing.T) {
	w := newWorld(t, calls(
		patch("*** Delete File: a link"),
		patch("*** Update File: a link\n*** Move to: taken"),
		patch("*** Update File: my notes\n*** Move to: moved\n@@\n-old\n+new"),
	), say("done"))
	w.sh("echo kept > target; ln -s target a\u00a0link; echo old > my\u00a0notes")
	w.belay(0, run("auto", "go")...)
	w.equal("refusals", strings.Count(w.seen(), "is a symbolic link"), 2)
	w.equal("the files", w.sh("cat target moved; ls | wc -l | tr -d ' '"), "kept\nnew\n3\n")
}

func TestAPatchWorksWithNoSandbox(t *testing.T) {
	w := newWorld(t, calls(patch("*** Update File: a\n*** Move to: in/b\n@@\n-old\n+new", "*** Delete File: gone")), say("done"))
	w.sh("echo old > a; echo bye > gone")
	w.belay(0, run("all", "--sandbox", "none", "go")...)
	w.equal("the files", w.sh("ls; cat in/b"), "in\nnew\n")
	w.belay(0, "undo", "s", "--yes")
	w.equal("after an undo", w.sh("cat a gone"), "old\nbye\n")
}

func TestAPatchBuildsOnAnEditorsUnsavedText(t *testing.T) {
	w := newWorld(t, calls(patch("*** Update File: a\n*** Move to: b\n@@\n-one\n+ONE\n unsaved", "*** Add File: c\n+new")), say("done"))
	w.write("a", "one\r\n")
	e := w.editor("--approve", "all").open()
	e.buffers.Store(w.path("a"), "one\nunsaved\n")
	e.ends(e.send("go"), "end_turn")
	e.quit()
	w.equal("the files", w.sh("ls; cat b c"), "b\nc\nONE\r\nunsaved\r\nnew\n")
	w.belay(0, "undo", string(e.id), "--yes")
	w.equal("after an undo", w.sh("ls; cat a"), "a\none\r\nunsaved\r\n")
}
