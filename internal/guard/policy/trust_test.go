package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/policy"
)

func TestWhatUndoCannotReachStillAsks(t *testing.T) {
	w := newWorld(t).in(auto, "allow write(../outside)").watched()
	w.expect(w.writing("rm -rf ../outside/old", "../outside"), "ask")
	w.expect(w.writing("touch ../outside/new", "../outside"), "allow")

	r := bash("rm -rf build")
	r.Access.NoUndo = true
	if v := w.expect(r, "ask"); !strings.Contains(v.Reason, "removes whole folders") {
		t.Errorf("the reason leaves out the removal: %s", v.Reason)
	}
}

func TestRemovingTheTmpThatHoldsTheWorkspaceIsDestructive(t *testing.T) {
	w := newWorld(t).in(auto)
	if !strings.HasPrefix(w.root, "/tmp/") {
		t.Skip("the workspace is not in /tmp")
	}
	w.expect(bash("rm -rf /tmp"), "ask")
}

func TestTheWatcherIsAskedOnlyWhenItMatters(t *testing.T) {
	w := newWorld(t).in(auto)
	asked := false
	w.Watched = func() bool {
		asked = true
		return false
	}
	for _, r := range []policy.Request{w.read("../outside/notes.txt"), w.write("a"), bash("ls .. && go test ./... > out")} {
		if w.expect(r, "allow"); asked {
			t.Fatalf("%s%s started the watcher", r.Command, r.Path)
		}
	}
	if w.expect(bash("rm -rf build"), "ask"); !asked {
		t.Error("a removal was judged without the watcher")
	}
}

func TestStricterPoliciesStillReadOutside(t *testing.T) {
	w := newWorld(t).in(auto).watched()
	for want, p := range map[string]policy.Policy{"deny": w.ReadOnly(), "ask": w.WithoutUndo()} {
		w.Policy = p
		w.expect(w.read("../outside/notes.txt"), "allow")
		w.expect(bash("grep -r x ../outside"), "allow")
		w.expect(w.read("~/.ssh/id_rsa"), want)
		w.expect(bash("rm -rf build"), want)
	}
	w.Policy = newWorld(t).ReadOnly()
	w.expect(w.read("../outside/notes.txt"), "deny")
}

func TestAGrantToReadAFolderCoversItsFiles(t *testing.T) {
	w := newWorld(t)
	granted := func(r, first policy.Request) policy.Request {
		r.Grants = w.expect(first, "ask").Grants
		return r
	}
	for _, first := range []policy.Request{w.read("../outside"), bash("ls ../outside"), bash("grep -r x ../outside")} {
		w.expect(granted(w.read("../outside/notes.txt"), first), "allow")
		w.expect(granted(bash("cat ../outside/deep/er.txt"), first), "allow")
		w.expect(granted(w.read("../outside2/notes.txt"), first), "ask")
		w.expect(granted(w.read("../outside/.env"), first), "ask")
		w.expect(granted(w.write("../outside/notes.txt"), first), "ask")
		w.in(ask, "ask read(*.txt)").expect(granted(w.read("../outside/notes.txt"), first), "ask")
	}
	w.expect(granted(w.read("~/.ssh/id_rsa"), w.read("~/.ssh")), "ask")

	w = w.in(auto, "ask read(src)")
	w.expect(granted(w.read("src/main.go"), w.read("src")), "allow")
}

func TestFindingsNameARedirectsWrite(t *testing.T) {
	w := newWorld(t)
	for _, w := range []world{w.in(ask), w.in(auto), w.in(auto).watched()} {
		findings := w.Judge(bash(`rm -rf junk; echo "" > main.py`)).Findings
		namesWrite := func(f policy.Finding) bool { return f.Subject == "write main.py" }
		if !slices.ContainsFunc(findings, namesWrite) {
			t.Errorf("no finding is the write: %+v", findings)
		}
		if echo := findings[len(findings)-1]; echo.Reason != "its output is written to main.py" {
			t.Errorf("of the echo: %+v", echo)
		}
	}
}
