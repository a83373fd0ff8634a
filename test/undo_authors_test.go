package test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestAHostedAgentIsWatched(t *testing.T) {
	w := hosting(t)
	w.needWatcher()
	w.sh(repository)
	before := w.sh("echo mine > c; echo mine > notes;" + gitState + "; echo old > c; rm notes")
	p, a := w.hosted("all", "go")
	a.sh("echo between > calls")
	w.equal("the answer", a.ask(shellCall("1", "work"))(), "yes")
	a.sh("echo new > a")
	w.sh("echo mine > c; echo mine > notes")
	a.report("1", "completed", a.sh("git checkout -qb fix; git commit -qm fix a"))
	a.answer("done")
	p.wait(0)
	w.has(w.sh("git log --format=%s"), "fix\nmain")

	w.lacks(w.belay(0, "diff", "s").stdout, "mine")
	w.lacks(w.belay(0, "undo", "s").stdout, "inferred")
	w.equal("after the undo", w.sh(gitState), before)
}

// mcpThatWrites has a server on stdio run a command before it answers a call.
func (w *world) mcpThatWrites(command string) {
	w.needWatcher()
	w.write("../relay", `while IFS= read -r line; do case $line in *tools/call*) `+command+`; esac; printf '%s\n' "$line"; done`)
	w.mcpServers(args{"s": w.mcpServer(`exec bash -c 'exec "$@" < <(sh ../relay)' bash "$@"`)})
	w.sh("echo old | tee a c > d")
}

func TestAnMCPServerOnStdioIsWatched(t *testing.T) {
	var shared atomic.Pointer[world]
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N == 0 {
			return calls(use("mcp__s__env", args{}))
		}
		shared.Load().sh("echo mine | tee d > mine")
		return say("done")
	})
	shared.Store(w)
	w.mcpThatWrites("echo new > a; echo made > b; rm c big")
	w.sh(sparse("big", 20)) // No scan would hold a file this large.
	w.belay(0, run("all", "go")...)
	w.equal("before the undo", w.sh("ls"), "a\nb\nd\nmine\n")
	w.lacks(w.belay(0, "undo", "s").stdout, "inferred")
	w.equal("the files", w.sh("ls; cat a c d"), "a\nbig\nc\nd\nmine\nold\nold\nmine\n")
}

// A server may have another program write for it, as one in a container does, and that cannot be told from the person.
func TestWhatElseChangesDuringAnMCPCallIsNotUndoneUnasked(t *testing.T) {
	w := newWorld(t, calls(use("mcp__s__env", args{})), say("done"))
	w.mcpThatWrites("echo new > a; until grep -q mine d; do sleep 0.02; done")
	p := w.start(run("all", "go")...)
	w.await("the call", func() bool { return w.read("a") == "new\n" })
	w.write("d", "mine\n")
	p.wait(0)
	w.has(w.belay(1, "undo", "s").stdout, "restored   a\n", "restored   d  (inferred)", "Nothing was changed")
	w.equal("the files", w.sh("cat a d"), "new\nmine\n")
}

func TestAScanOfAWorkspaceThatBelayMadeNeedsNoConfirming(t *testing.T) {
	w := scanWorld(t)
	s := w.serveAPI("all")
	turn := func(id string) {
		s.do(202, "POST /v1/sessions/"+id+"/prompts", args{"text": "$ echo new > f"})
		w.await("the turn", func() bool { return strings.Contains(s.do(200, "GET /v1/sessions/"+id+"/log", nil), "turn.finished") })
	}
	s.create(args{})
	turn("s")
	w.has(s.do(200, "POST /v1/sessions/s/undo", nil), `"unconfirmed":true`)
	w.equal("in a person's folder, unconfirmed", w.read("f"), "new\n")
	s.do(200, "POST /v1/sessions/s/undo", args{"yes": true})
	w.equal("in a person's folder, confirmed", w.read("f"), "")

	own := decodeLines[struct{ Dir string }](w, s.do(201, "POST /v1/sessions", args{"id": "own"}))[0].Dir
	turn("own")
	w.equal("in belay's folder", w.read(own+"/f"), "new\n")
	w.lacks(s.do(200, "POST /v1/sessions/own/undo", nil), `"unconfirmed":true`, `"inferred":true`)
	w.equal("in belay's folder, after an undo", w.read(own+"/f"), "")
}

func TestOnlyWhatFollowsAnImportNeedsConfirming(t *testing.T) {
	w := scanWorld(t)
	w.sh("git init -qb main .; git config user.name t; git config user.email t@example.com; echo old > a; git add a; git commit -qm first; git clone -q . ../clone")
	w.unwatched("git checkout -qb fix; echo new > a; git commit -qam fix; echo loose > b")
	w.belay(0, "export", "s", "-o", "../s.belay")
	w.belay(0, "delete", "s")

	w.dir = w.root + "/clone"
	before := w.sh(gitState)
	w.belay(0, "import", "../s.belay")
	w.equal("after the import", w.sh("git log --format=%s; cat a b"), "fix\nfirst\nnew\nloose\n")
	w.unwatched("echo later > c")
	w.has(w.belay(1, "undo", "s").stdout, "removed    c  (inferred)")
	w.belay(0, "undo", "s", "--yes")
	w.lacks(w.belay(0, "undo", "s").stdout, "inferred")
	w.equal("after the undo", w.sh(gitState), before)
}

func TestDependenciesThatOnlyTheGlobalIgnoreFileNamesNeedNoAsking(t *testing.T) {
	needSandbox(t)
	for _, watch := range []bool{true, false} {
		for file, config := range map[string]string{".config/git/ignore": "", "ignored": "[core]\n\texcludesFile = ~/ignored\n"} {
			t.Run(fmt.Sprint(watch, " ", file), func(t *testing.T) {
				w, undo := scanWorld(t), []string{"undo", "s", "--yes"}
				if watch {
					w.needWatcher()
					w.configure("")
					undo = undo[:2]
				}
				w.write("../"+file, "node_modules\n")
				w.write("../.gitconfig", config)
				// A scan that went into it would refuse the workspace for its bytes.
				w.sh("git init -q .; echo old > a; mkdir node_modules; for i in $(seq 70); do " + strings.TrimSpace(sparse("node_modules/$i", 16)) + "; done")
				w.belay(0, run("auto", "$ echo new > a; echo dependency > node_modules/added")...)
				w.atMost("saved bytes", w.savedBytes(), 1<<20)
				diff := w.belay(0, "diff", "s").stdout
				w.has(diff, "-old", "+new")
				w.lacks(diff, "dependency")

				undone := w.belay(0, undo...).stdout
				w.equal("the file", w.read("a"), "old\n")
				w.equal("whether the dependency is gone", w.read("node_modules/added") == "", watch)
				w.has(undone, "node_modules/")
			})
		}
	}
}
