//go:build hard && linux

package test

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// diskCase is a command that is run with ever more room on one disk, until it fits. So each of its writes fails in turn.
type diskCase struct {
	name  string
	disks string // disks names some of "home", "work" and "out". The last is also the temporary folder.
	setup func(w *world)
	args  []string
	// after is called once there is room. It checks what the command left, and then has it finished.
	after func(w *world, r result, ok bool)
}

// TestHardFullDisk runs the cases that match BELAY_TEST_DISK.
func TestHardFullDisk(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	for _, c := range diskCases() {
		for on := range strings.FieldsSeq(c.disks) {
			for _, unit := range []string{"pages", "files"} {
				t.Run(c.name+","+on+","+unit, func(t *testing.T) { c.run(t, on, unit) })
			}
		}
	}
	t.Run("serve", serveOnAFullDisk)
	t.Run("token", tokenOnAFullDisk)
	t.Run("history", historyOnAFullDisk)
}

func (c diskCase) run(t *testing.T, on, unit string) {
	w := scriptedWorld(t, diskModel)
	d := w.mountDisk(filepath.Join(w.root, on))
	w.home, w.dir, w.env["TMPDIR"] = w.root+"/home/belay", w.root+"/work/project", w.root+"/out"
	w.env["BELAY_HOME"] = w.home
	w.shell("mkdir -p home out saved")
	w.writeDiskBase()
	c.setup(w)
	w.shell("cp -a home work out saved")
	refusals := map[string]int{}
	for room, fitted := 0, false; !fitted && !t.Failed(); room += 1 + room/5 {
		w.shell("rm -rf home/* work/* out/*; cp -a saved/* .")
		d.leave(room, unit)
		p := w.start(c.args...)
		r := p.wait(0, 1, 2)
		d.free()
		ok := p.cmd.ProcessState.ExitCode() == 0
		if fitted = ok && !saysFull.MatchString(r.stdout+r.stderr); !ok && !saysFull.MatchString(r.stderr) || room > 2000 {
			t.Errorf("with room for %d %s, the cause is not given: %s", room, unit, r.stderr)
		} else if strings.Count(r.stderr, "the disk is full") > 1 && c.name == "import" {
			t.Errorf("with room for %d %s, the cause is given twice: %s", room, unit, r.stderr)
		} else if !fitted {
			refusals[strings.ReplaceAll(r.stderr[max(0, strings.Index(r.stderr, "belay: ")):], w.root, "")]++
		}
		w.checkDatabase()
		for name, versions := range diskFiles() {
			if !slices.Contains(versions[:], w.read(name)) {
				t.Errorf("%s is torn", name)
			}
		}
		if c.after(w, r, ok); t.Failed() {
			t.Logf("that was with room for %d %s: %s", room, unit, r.stderr)
		}
	}
	if len(refusals) == 0 && unit == "pages" { // An undo frees more files than it takes.
		t.Error("the disk was never too small")
	}
	for message, n := range refusals {
		t.Logf("%d times: %.300q", n, message)
	}
}

// noise does not compress.
func noise(seed byte, size int) string {
	data := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // This read never fails.
	return fmt.Sprintf("%x\n", data)
}

// diskFiles gives each file before and after the turn.
func diskFiles() map[string][2]string {
	return map[string][2]string{
		"edited":  {"old\n" + noise(1, 12000), "new\n" + noise(1, 12000)},
		"written": {noise(2, 30000), noise(3, 9000)},
		"dir/new": {"", noise(4, 9000)},
	}
}

func (w *world) writeDiskBase() {
	for name, versions := range diskFiles() {
		if versions[0] != "" {
			w.write(name, versions[0])
		}
	}
}

// diskModel streams enough for drafts, changes files, and makes a call whose exact arguments must be kept.
func diskModel(r modeltest.Request) reply {
	if r.Messages[len(r.Messages)-1].Role != "user" {
		return say("done")
	} else if strings.Contains(r.Messages[len(r.Messages)-1].Content, "#talk") {
		return calls(bash("head -c 12000 /dev/urandom | base64; sleep 0.3; : " + dummyKey + " " + noise(5, 6000)))
	}
	files := diskFiles()
	return calls(use("edit", args{"path": "edited", "old_text": "old\n", "new_text": "new\n"}), write("written", files["written"][1]), write("dir/new", files["dir/new"][1]))
}

// filesAre checks a folder against the state before the turn (0) or after it (1), with nothing left over.
func (w *world) filesAre(dir string, version int) {
	w.Helper()
	rest := w.readTree(dir)
	for name, versions := range diskFiles() {
		w.equal(name+" is right", w.read(filepath.Join(dir, name)) == versions[version], true)
		delete(rest, name)
	}
	delete(rest, "dir")
	w.equal("files left over", fmt.Sprint(slices.Collect(maps.Keys(rest))), "[]")
}

func diskCases() []diskCase {
	turn := func(w *world) { w.belay(0, run("all", "go")...) }
	// again repeats a command that failed.
	again := func(args []string, check func(*world)) func(*world, result, bool) {
		return func(w *world, _ result, ok bool) {
			if !ok {
				w.belay(0, args...)
			}
			check(w)
		}
	}
	goOn := func(w *world, r result, _ bool) {
		w.belay(0, run("all", "go")...)
		w.checkLog(w.log("s"))
		w.filesAre(w.dir, 1)
		w.equal("exact arguments that were left", len(w.argumentFiles()), 0)
		for line := range strings.Lines(r.stdout) {
			if strings.HasPrefix(line, `{"type":"call.finished"`) {
				w.has(w.belay(0, "log", "--json", "s").stdout, line)
			}
		}
	}
	undo, load := []string{"undo", "s"}, []string{"import", "../../out/s.belay"}
	fork, export := []string{"fork", "s", "--session", "f", "--dir", "../copy"}, []string{"export", "s", "-o", "../../work/s.belay"}
	return []diskCase{
		{"first turn", "home work", func(*world) {}, run("all", "--json", "go"), func(w *world, r result, ok bool) {
			goOn(w, r, ok)
			w.belay(0, "undo", "s", "--to", "0", "--uncertain")
			w.filesAre(w.dir, 0)
		}},
		{"output and arguments", "home", turn, run("all", "--json", "#talk"), goOn},
		{"undo", "home work", turn, undo, again(undo, func(w *world) {
			w.filesAre(w.dir, 0)
			w.belay(0, "redo", "s")
			w.filesAre(w.dir, 1)
		})},
		{"fork", "home work", turn, fork, again(fork, func(w *world) { w.filesAre(w.root+"/work/copy", 1) })},
		{"export", "work out", func(w *world) { turn(w); w.write("../s.belay", "an earlier export") }, export, func(w *world, _ result, ok bool) {
			if !ok {
				w.equal("the earlier export is kept", w.read("../s.belay") == "an earlier export", true)
				w.belay(0, export...)
			}
			beside, _ := os.ReadDir(w.root + "/work")
			w.equal("files in its folder", len(beside), 2)
			w.belay(0, "import", "../s.belay", "--session", "back")
		}},
		{"import", "home work", func(w *world) {
			turn(w)
			w.belay(0, "export", "s", "-o", w.root+"/out/s.belay")
			w.shell("rm -r home/* work/project")
			w.writeDiskBase()
		}, load, again(load, func(w *world) {
			w.filesAre(w.dir, 1)
			w.belay(0, undo...)
			w.filesAre(w.dir, 0)
		})},
		{"cancel", "home", func(w *world) { w.belay(3, run("ask", "go")...) },
			[]string{"cancel", "s"}, again([]string{"cancel", "s"}, func(w *world) { w.checkLog(w.log("s")) })},
		{"delete", "home", turn, []string{"delete", "s"}, again([]string{"delete", "s"}, func(w *world) { w.equal("sessions", w.sessions(), "") })},
		{"migration", "home", func(w *world) {
			first, err := os.ReadFile("../internal/store/sqlite/migrations/001_log.sql")
			w.must(err)
			w.write(w.database(), "")
			w.sql("PRAGMA journal_mode = WAL;" + string(first) + "; PRAGMA user_version = 1")
		}, []string{"sessions"}, goOn},
		{"trust", "home", func(w *world) { w.write(".belay/config.toml", hook("turn_end", "true")) }, []string{"trust"},
			again([]string{"trust"}, func(w *world) { w.lacks(w.belay(0, run("all", "go")...).stderr, "ignored") })},
	}
}

// serveOnAFullDisk fills the disk under one server again and again. It must go on each time, with no restart.
func serveOnAFullDisk(t *testing.T) {
	w := scriptedWorld(t, diskModel)
	d := w.mountDisk(w.home)
	s := w.serveAPI("all")
	s.create(args{})
	refused, stopped := 0, 0
	for room := 0; room < 100 && !t.Failed(); room += 1 + room/3 {
		d.leave(room, "pages")
		response := s.open("POST /v1/sessions/s/prompts", args{"text": "#talk"})
		if text, _ := io.ReadAll(response.Body); response.StatusCode != 202 {
			refused++
			w.equal("the cause is in "+string(text), saysFull.Match(text), true)
		}
		w.await("the turn to stop", func() bool { return strings.Contains(s.do(200, "GET /metrics", nil), "belay_turns_running 0") })
		status := func() string { return decodeLines[event](w, s.do(200, "GET /v1/sessions/s", nil))[0].Status }
		if status() == "crashed" {
			stopped++
		}
		d.free()
		w.await("the server to carry the turn on", func() bool { return !slices.Contains([]string{"crashed", "running"}, status()) })
	}
	t.Logf("%d prompts were refused, and %d turns stopped", refused, stopped)
	w.equal("both happened", refused > 0 && stopped > 0, true)
	w.checkLog(w.log("s"))
	s.terminate()
	w.has(s.wait(0).stderr, "disk is full")
	w.checkDatabase()
}

func tokenOnAFullDisk(t *testing.T) {
	w := newWorld(t)
	d := w.mountDisk(w.home)
	w.env["BELAY_TOKEN"] = ""
	w.sessions()
	d.leave(0, "pages")
	r := w.start("serve", "--listen", "127.0.0.1:0").wait(1, 2)
	w.equal("the cause is in "+r.stderr, saysFull.MatchString(r.stderr), true)
	d.free()
	left, _ := filepath.Glob(w.home + "/token*")
	w.equal("files left over", len(left), 0)
	s := w.serveAPI("all")
	s.do(200, "GET /v1/sessions", nil, "Authorization", "Bearer "+strings.TrimSpace(w.read(w.home+"/token")))
}

func historyOnAFullDisk(t *testing.T) {
	w := newWorld(t, say("First answer."), say("Second answer."))
	d := w.mountDisk(w.root + "/small")
	w.write(d.dir+"/history", `"`+strings.Repeat("x", os.Getpagesize()-8)+"\"\n")
	w.must(os.Mkdir(w.home, 0o700))
	w.must(os.Symlink(d.dir+"/history", w.home+"/history"))
	d.leave(0, "pages")
	v := w.window().sees(emptyEditor)
	v.send("the first prompt").sees("the history is not saved").sees("First answer.", "Done in")
	d.free()
	v.send("the second prompt").sees("Second answer.")
	w.has(w.read(d.dir+"/history"), "\n\"the second prompt\"\n")
	v.sees("Second answer.", "Done in").send("/exit").closed(0)
}
