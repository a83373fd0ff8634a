package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
)

// attempt is a write by a call's command, to paths that are taken as they are written.
func (w world) attempt(call string, op sandbox.Op, paths ...string) (sandbox.Refusal, bool) {
	write := sandbox.Write{Op: op, Call: call, Path: filepath.Join(w.Files.Dir(), paths[0])}
	if len(paths) > 1 {
		write.To = filepath.Join(w.Files.Dir(), paths[1])
	}
	return w.Enforcer.Refuses(write, sandbox.Access{})
}

func TestNothingIsEnforcedWithoutARuleOnPaths(t *testing.T) {
	w := newWorld(t)
	for _, w := range []world{w.in(auto, "deny bash(rm)", "ask read(src)", "allow write(src)"), w.in(all, "ask write(src)")} {
		if w.watched().Enforcer != nil {
			t.Errorf("%v would slow every write", w.Rules)
		}
	}
}

func TestRulesHoldForEachWrite(t *testing.T) {
	w := newWorld(t)
	for _, tt := range []struct {
		rule    string
		op      sandbox.Op
		paths   string
		refused bool
	}{
		{"write(*.lock)", sandbox.ModifyOrCreate, "a/GO.LOCK", true},
		{"write(*.lock)", sandbox.ModifyOrCreate, "go.sum", false},
		{"write(*.lock)", sandbox.Create, ".git/index.lock", false},
		{"write(*.lock)", sandbox.Create, "../home/.cache/build.lock", false},
		{"write(*.lock)", sandbox.Rename, "README.md go.lock", true},
		{"write(.git)", sandbox.Create, ".git/index.lock", true},
		{"read(*.json)", sandbox.Chmod, "data.json", true},
		{"write(data.json)", sandbox.Link, "data.json copy", true},
		{"write(./inlink)", sandbox.Modify, "src/main.go", true},
		{"write(inlink/main.go)", sandbox.Remove, "inlink", true},
		{"write(src/main.go)", sandbox.Remove, "inlink", false},
		{"write(src/main.go)", sandbox.Rename, "src old", true},
		{"write(src/main.go)", sandbox.Rename, "build old", false},
		{"write(src/main.go)", sandbox.Exchange, "build src", true},
		{"write(src/absent.go)", sandbox.Rename, "src old", false},
		{"write(lib/main.go)", sandbox.Rename, "src lib", true},
		{"write(*.go)", sandbox.Rename, "src old", true},
		{"write(*.go)", sandbox.Rename, "build old", false},
		{"write(*/*.o)", sandbox.Rename, "build deep/old", true},
	} {
		refusal, refused := w.in(all, "deny "+tt.rule).watched().attempt("1", tt.op, strings.Fields(tt.paths)...)
		if refused != tt.refused || refused && !strings.Contains(refusal.What, tt.rule) {
			t.Errorf("%s, operation %d on %s: refused is %t: %+v", tt.rule, tt.op, tt.paths, refused, refusal)
		}
	}
}

func TestAnAskRuleGivesWayToItsCallsApproval(t *testing.T) {
	w := newWorld(t).in(auto, "ask write(src)", "ask write(*.o)", "deny write(secrets.go)").watched()
	want := func(refused bool, call string, op sandbox.Op, paths ...string) {
		t.Helper()
		if refusal, got := w.attempt(call, op, paths...); got != refused {
			t.Errorf("call %q, operation %d on %s: refused is %t: %+v", call, op, paths, got, refusal)
		}
	}
	if refusal, _ := w.attempt("0", sandbox.Modify, "src/main.go"); !strings.Contains(refusal.Remedy, `write_paths: ["src/main.go"]`) {
		t.Errorf("the model is not told how to ask: %+v", refusal)
	}
	w.Enforcer.Clear("unasked", w.expect(bash("rm -rf build"), "allow").Cleared, nil)()
	want(true, "unasked", sandbox.Remove, "build/app.o")

	end := w.Enforcer.Clear("sed", w.expect(bash("sed -i s/a/b/ src/main.go"), "ask").Cleared, nil)
	want(false, "sed", sandbox.Create, "src/sed123")
	want(false, "sed", sandbox.Rename, "src/sed123", "src/main.go")
	want(true, "sed", sandbox.Rename, "src/sed123", "src/tokenizer.go")
	want(true, "sed", sandbox.ModifyOrCreate, "src/new.go")
	want(true, "unasked", sandbox.Modify, "src/main.go")
	want(false, "", sandbox.Modify, "src/main.go") // An external agent makes the write itself.
	end()
	want(true, "", sandbox.Modify, "src/main.go")
	want(false, "sed", sandbox.Modify, "src/main.go") // It may be in the background.

	w.Enforcer.Clear("make", w.expect(w.writing("make", "src"), "ask").Cleared, []string{"write(./build/app.o)"})()
	want(false, "make", sandbox.Modify, "src/tokenizer.go")
	want(false, "make", sandbox.Modify, "build/app.o")
	want(true, "make", sandbox.Modify, "src/secrets.go")
}

func TestUnclearCommandsAreLeftToTheEnforcer(t *testing.T) {
	w := newWorld(t).in(auto, "deny write(*.lock)", "ask write(docs)", "deny read(main.go)", "deny write(build/app.o)")
	for _, command := range []string{`rm "$f"`, `echo > "$f"`, "rm -rf build", "grep -r x src"} {
		w.expect(bash(command), "ask")
		w.watched().expect(bash(command), "allow")
	}
	w.watched().expect(bash("touch go.lock"), "deny")

	w = w.watched()
	w.Enforcer = policy.NewEnforcer(w.Policy, func() bool { return false }, nil)
	w.expect(bash("grep -r x src"), "ask")
	if paths := w.Enforcer.Unreadable(); len(paths) > 0 {
		t.Errorf("%q cannot be hidden without mounts", paths)
	}
}

func TestWhatIsHiddenFollowsTheFiles(t *testing.T) {
	w := newWorld(t).in(all, "deny read(main.go)", "deny read(../outside)", "deny read(config/.env*)", "deny read(./absent)", "deny write(*.md)").watched()
	want := func(names ...string) {
		t.Helper()
		for i := range names {
			names[i] = w.real(names[i])
		}
		if got := w.Enforcer.Unreadable(); !slices.Equal(got, names) {
			t.Errorf("hidden: %q, want %q", got, names)
		}
	}
	longAgo := time.Unix(1e9, 0) // so that what is found in these folders is kept
	must(t, os.Chtimes(w.real("build"), longAgo, longAgo))
	must(t, os.Chtimes(w.real("src"), longAgo, longAgo))
	want("src/main.go", "../outside", "config/shared")
	want("src/main.go", "../outside", "config/shared")
	must(t, os.Rename(w.real("src/main.go"), w.real("build/main.go")))
	want("build/main.go", "../outside", "config/shared")
}

func TestTooMuchToHideIsReported(t *testing.T) {
	w := newWorld(t).in(auto, "deny read(*.o)")
	for i := range 1001 {
		must(t, os.WriteFile(w.real(fmt.Sprint("build/", i, ".o")), nil, 0o600))
	}
	var warnings []string
	w.Enforcer = policy.NewEnforcer(w.Policy, func() bool { return true }, func(message string) { warnings = append(warnings, message) })
	w.expect(bash("grep -r x build"), "ask")
	if len(w.Enforcer.Unreadable()) != 1000 || len(warnings) != 1 {
		t.Errorf("warnings: %q", warnings)
	}
}

func BenchmarkRefuses(b *testing.B) {
	w := newWorld(b).in(auto, "deny write(*.lock)", "ask write(docs/**)", "deny read(~/.secrets)").watched()
	write := sandbox.Write{Op: sandbox.ModifyOrCreate, Path: w.real("node_modules/left-pad/lib/index.js")}
	for b.Loop() {
		w.Enforcer.Refuses(write, sandbox.Access{})
	}
}
