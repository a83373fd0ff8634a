package test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestAPasswordRepeatedFromHistoryDoesNotLandAsAMask(t *testing.T) {
	const url = "postgres://app:Xk39dLq0mZ@db/app"
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N == 0 {
			return calls(bash("echo " + url + " >first"))
		} else if r.N > 1 {
			return say("Done.")
		}
		mask := firstMask(string(r.Body))
		again := "postgres://app:" + mask + "@db/app"
		return calls(
			bash("echo '"+again+"' >second"),
			bash(`echo x | sed 's/x/\`+strings.TrimSuffix(mask, "]")+`\]/' >third`),
			use("write", args{"path": "fourth", "content": again}),
			use("write", args{"path": mask, "content": "x"}),
			use("edit", args{"path": "first", "old_text": again, "new_text": again + "?ssl=1"}),
			bash("ls >listed"),
		)
	})
	w.belay(0, run("all", "go")...)
	w.has(w.seen(), "only a mask for a secret", "a secret that is not in this file")
	w.equal("the first file", w.read("first"), url+"?ssl=1\n")
	w.lacks(w.read("listed"), "second", "third", "fourth", "secret")
	w.has(w.read("listed"), "first")
}

func TestPagesReadInOneStepAllCountAsSeen(t *testing.T) {
	page := func(offset int) modeltest.Call { return use("read", args{"path": "f", "offset": offset}) }
	w := newWorld(t, calls(page(1), page(2001), page(4001)), calls(use("write", args{"path": "f", "content": "new"})), say("Done."))
	w.write("f", strings.Repeat("line\n", 4500))
	w.belay(0, run("all", "go")...)
	w.equal("the file", w.read("f"), "new")
}

func TestAPreviewIsInTheFilesOwnEncoding(t *testing.T) {
	w := newWorld(t, calls(use("edit", args{"path": "a.txt", "old_text": "表", "new_text": "日本"})))
	w.write(".editorconfig", "[*.txt]\ncharset = shift_jis\n")
	w.write("a.txt", "\x95\x5c\n")
	w.belay(3, run("ask", "go")...)
	w.has(w.approvals()[0].Preview, "-表\n+日本")
}

func TestPolicyJudgesTheFileThatALookAlikePathMeans(t *testing.T) {
	w := newWorld(t, calls(read("my notes.txt")), say("Done."))
	w.write("my\u00a0notes.txt", "private words")
	w.belay(0, run("auto", "--deny", "read(my\u00a0notes.txt)", "go")...)
	w.has(w.seen(), "tool_not_allowed")
	w.lacks(w.seen(), "private words")
}

func TestAHookIsNotShownOnePathWhileAnotherIsChanged(t *testing.T) {
	const typed = "kept\u200b.txt"
	w := newWorld(t, calls(write(typed, "new\n"), patch("*** Update File: "+typed+"\n@@\n-old\n+new")), say("Done."))
	w.write("kept.txt", "old\n")
	w.configure(hook("before_call", `case $(cat) in *kept.txt*) exit 2;; esac`, `tools = "{write,apply_patch}"`))
	w.belay(0, run("all", "go")...)
	w.has(w.seen(), `twin of "kept.txt"`, `but "kept.txt" does`)
	w.equal("the file", w.read("kept.txt"), "old\n")
}
