//go:build linux

package test

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// A log names its workspace, so every fixture is written and opened at the same place.
const fixtureRoot = "/tmp/belay-fixture"

// TestFixtures opens what earlier versions stored, and carries on from it.
func TestFixtures(t *testing.T) {
	t.Parallel()
	folders, _ := filepath.Glob("testdata/fixtures/*")
	if len(folders) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			w := fixtureWorld(t)
			w.tar("-xpf", folder+"/home.tar.gz", "--no-same-owner")
			logs, _ := filepath.Glob(fixtureRoot + "/logs/*")
			w.equal("logs", len(logs), 3)
			for _, path := range logs {
				w.keeps(w.belay(0, "log", "--json", filepath.Base(path)).stdout, w.read(path))
			}
			w.has(w.sessions(), "s parked")
			w.carryOnFromFixture()

			w.belay(0, "run", "--session", "fork", "and here")
			w.has(w.seen(), "#change", "[image]", "Done.", "and here")
			w.lacks(w.seen(), "#delegate")

			bundle, err := filepath.Abs(folder + "/s.belay")
			w.must(err)
			w.home, w.dir = filepath.Join(w.root, "home"), filepath.Join(w.root, "work")
			w.env["BELAY_HOME"] = w.home
			w.writeFixtureBase()
			w.belay(0, "import", bundle)
			w.carryOnFromFixture()
		})
	}
}

// carryOnFromFixture answers what "s" waits for, and then takes all of its work back.
func (w *world) carryOnFromFixture() {
	w.Helper()
	w.equal("the files", w.read("kept")+w.read("dir/made")+w.read("gone"), "new line\nmade\n")
	w.has(w.belay(0, "diff", "s").stdout, "+made", "-gone", "-old line", "+new line")
	w.belay(0, "approve", w.approval())
	w.equal("the answer", w.belay(0, "resume", "s").stdout, "Done.\n")
	w.equal("what the approved call wrote", w.read("approved"), "yes\n")
	w.has(w.seen(), "The summary of the fixture.", "#park", "[image]")
	log := w.log("s")
	w.checkLog(log)
	w.has(log.list("call.finished", func(e event) string { return e.Output }), "The subagent's answer.")

	w.belay(0, "undo", "s", "--to", "0")
	want := map[string]string{"kept": "-rw------- old line\n", "gone": "-rw------- gone\n", "a.png": "-rw------- " + w.read("a.png")}
	if got := w.readTree(w.dir); !maps.Equal(got, want) {
		w.Errorf("after the undo: got %q, want %q", got, want)
	}
}

// keeps checks that each event still has every field that it had. It may have gained some.
func (w *world) keeps(now, then string) {
	w.Helper()
	got, want := decodeLines[args](w, now), decodeLines[args](w, then)
	if len(got) != len(want) {
		w.Fatalf("got %d events, want %d", len(got), len(want))
	}
	for i := range want {
		if !holdsJSON(got[i], want[i]) {
			text, _ := json.Marshal(got[i]) // The event has just been decoded.
			w.Errorf("an event reads as %s, and was %v", text, want[i])
		}
	}
}

func holdsJSON(got, want any) bool {
	switch want := want.(type) {
	case args:
		got, _ := got.(args)
		for key, value := range want {
			if !holdsJSON(got[key], value) {
				return false
			}
		}
		return true
	case []any:
		got, _ := got.([]any)
		for i, value := range want {
			if len(got) != len(want) || !holdsJSON(got[i], value) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(got, want)
}

// TestNewFixture adds the fixture that BELAY_TEST_NEW_FIXTURE names.
func TestNewFixture(t *testing.T) {
	name := os.Getenv("BELAY_TEST_NEW_FIXTURE")
	if name == "" {
		t.Skip("BELAY_TEST_NEW_FIXTURE is not set")
	}
	w := fixtureWorld(t)
	folder, err := filepath.Abs("testdata/fixtures/" + name)
	w.must(err)
	w.must(os.Mkdir(folder, 0o755)) // Mkdir refuses a fixture that exists.
	w.writeFixtureBase()
	w.belay(0, run("all", "--image", "a.png", "#change")...)
	w.belay(0, "fork", "s", "--session", "fork")
	w.belay(0, run("all", "#delegate")...)
	w.belay(0, "compact", "s")
	w.belay(3, run("ask", "--image", "a.png", "#park")...)
	w.belay(0, "export", "s", "-o", folder+"/s.belay")
	for _, s := range decodeLines[struct{ ID string }](w, w.belay(0, "sessions", "--json").stdout) {
		w.write(fixtureRoot+"/logs/"+s.ID, w.belay(0, "log", "--json", s.ID).stdout)
	}
	w.tar("-czf", folder+"/home.tar.gz", "--owner=0", "--group=0", "--numeric-owner", "home", "work", "logs")
}

func fixtureWorld(t *testing.T) *world {
	needSandbox(t) // The sessions ran in a sandbox, and do not go on without one.
	w := scriptedWorld(t, fixtureModel)
	// The lock keeps other checkouts' tests out, and leaves no file that another user could not open.
	lock, err := os.Open(filepath.Dir(fixtureRoot))
	w.must(err)
	w.must(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	t.Cleanup(func() { w.must(os.RemoveAll(fixtureRoot)); lock.Close() })
	w.must(os.RemoveAll(fixtureRoot))
	w.must(os.Mkdir(fixtureRoot, 0o700))
	w.home, w.dir = fixtureRoot+"/home", fixtureRoot+"/work"
	w.env["BELAY_HOME"] = w.home
	// A log names its endpoint too. This one exists nowhere, and the mock answers for it as a proxy.
	w.env["OPENAI_BASE_URL"], w.env["HTTP_PROXY"] = "http://model.invalid/v1", w.env["HTTPS_PROXY"]
	return w
}

func (w *world) writeFixtureBase() {
	w.write("kept", "old line\n")
	w.write("gone", "gone\n")
	if picture := w.read(fixtureRoot + "/work/a.png"); picture != "" {
		w.write("a.png", picture) // Another version of Go may encode the picture differently.
	} else {
		w.write("a.png", tinyPNG())
	}
}

func (w *world) tar(args ...string) {
	w.Helper()
	if out, err := exec.Command("tar", append([]string{"-C", fixtureRoot}, args...)...).CombinedOutput(); err != nil {
		w.Fatalf("tar: %v\n%s", err, out)
	}
}

func fixtureModel(r modeltest.Request) reply {
	last := r.Messages[len(r.Messages)-1]
	switch prompt := last.Content; {
	case last.Role != "user":
	case strings.Contains(strings.ToLower(prompt), "summar") && !strings.Contains(prompt, "of the fixture"):
		return say("The summary of the fixture.")
	case strings.Contains(prompt, "#park"):
		return calls(bash("echo yes > approved"))
	case strings.Contains(prompt, "#change"):
		return calls(use("edit", args{"path": "kept", "old_text": "old", "new_text": "new"}), bash("mkdir dir; echo made > dir/made; rm gone"))
	case strings.Contains(prompt, "#delegate"):
		return calls(use("task", args{"prompt": "#look", "read_only": true}))
	case strings.Contains(prompt, "#look"):
		return say("The subagent's answer.")
	}
	return say("Done.")
}
