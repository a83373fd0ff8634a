package test

import (
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func (w *world) database() string { return filepath.Join(w.home, "belay.db") }

func (w *world) sql(statement string) {
	w.Helper()
	db, err := sql.Open("sqlite", w.database())
	w.must(err)
	defer db.Close()
	_, err = db.Exec(statement)
	w.must(err)
}

// stored reports whether the database's files hold some text.
func (w *world) stored(text string) bool {
	return strings.Contains(w.read(w.database()+"-wal")+w.read(w.database()), text)
}

func TestManyProcessesOnAFreshHome(t *testing.T) {
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if prompt := r.Messages[1].Content; len(r.Messages) == 2 {
			return calls(bash("echo " + prompt + " >> runs"))
		}
		return say(r.Messages[1].Content)
	})
	var all []*process
	for i := range 12 {
		id := fmt.Sprint("s", i)
		all = append(all, w.start("run", "--approve", "all", "--session", id, id))
	}
	for i, p := range all {
		id := fmt.Sprint("s", i)
		w.equal("the answer", p.wait(0).stdout, id+"\n")
		w.checkLog(w.log(id))
	}
	w.equal("runs", len(strings.Fields(w.read("runs"))), len(all))
	w.equal("sessions", strings.Count(w.sessions(), "completed"), len(all))
}

func TestUnusableDatabaseIsLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*world)
		cause string
	}{
		"overwritten": {func(w *world) { w.write(w.database(), strings.Repeat("junk", 4096)) }, "is damaged"},
		"truncated":   {func(w *world) { w.must(os.Truncate(w.database(), 6000)) }, "is damaged"},
		"newer":       {func(w *world) { w.sql("PRAGMA user_version = 999") }, "newer"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, say("ok"))
			w.belay(0, run("all", "first")...)
			c.spoil(w)
			before := w.read(w.database())
			for _, args := range [][]string{run("all", "second"), {"sessions"}, {"log", "s"}} {
				w.has(w.belay(1, args...).stderr, w.database(), c.cause)
			}
			w.equal("the database is as it was", w.read(w.database()) == before, true)
		})
	}
}

func TestFullDisk(t *testing.T) {
	for name, limit := range map[string]func(*world) (lift func()){"file size limit": limitFileSize, "tmpfs": smallDisk} {
		t.Run(name, func(t *testing.T) {
			// The results grow the log until it no longer fits.
			const steps = 40
			w := scriptedWorld(t, func(r modeltest.Request) reply {
				if n := strings.Count(string(r.Body), `"tool_call_id"`); n < steps {
					return calls(bash(fmt.Sprintf("echo %d >> runs; head -c 9000 /dev/urandom | base64", n)))
				}
				return say("done")
			})
			lift := limit(w)
			full := w.belay(1, run("all", "--json", "go")...)
			w.has(full.stderr, "belay.db", "the disk is full")
			w.has(full.stdout, `"call.finished"`)

			lift()
			if log := w.log("s"); len(log.of("turn.finished")) > 0 { // There was room for the ending.
				w.belay(0, run("all", "go on")...)
			} else {
				w.has(full.stderr, "belay resume s")
				w.belay(0, "resume", "s")
			}
			log := w.checkedLog()
			for _, e := range events(decodeLines[event](w, full.stdout)).of("call.finished") {
				w.equal("a result that was shown", log[e.Seq-1].Output, e.Output)
			}
			ran := map[string]bool{}
			for n := range strings.FieldsSeq(w.read("runs")) {
				w.equal("command "+n+" had run before", ran[n], false)
				ran[n] = true
			}
			w.equal("results", len(log.of("call.finished")), steps)
		})
	}
}

func limitFileSize(w *world) (lift func()) {
	w.wrap = []string{"sh", "-c", `ulimit -f 800 && exec "$@"`, "sh"}
	return func() { w.wrap = nil }
}

// smallDisk puts the home on a tmpfs, in a mount namespace that lasts as long as the test.
func smallDisk(w *world) (lift func()) {
	w.must(os.Mkdir(w.home, 0o700))
	holder := exec.Command("unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=500k,mode=700 tmpfs "$0" && echo && exec cat`, w.home)
	stdin, err := holder.StdinPipe()
	w.must(err)
	stdout, err := holder.StdoutPipe()
	w.must(err)
	if err := holder.Start(); err != nil {
		w.Skip("no mount namespaces here:", err)
	}
	w.Cleanup(func() { stdin.Close(); _ = holder.Wait() })
	if _, err := io.ReadFull(stdout, make([]byte, 1)); err != nil {
		w.Skip("this system does not let a user mount a tmpfs")
	}
	w.wrap = []string{"nsenter", "-U", "-m", "--preserve-credentials", "-t", fmt.Sprint(holder.Process.Pid), "env", "-C", w.dir}
	return func() {
		w.must(exec.Command(w.wrap[0], append(w.wrap[1:], "mount", "-o", "remount,size=64m", "tmpfs", w.home)...).Run())
	}
}

func TestABackupMadeByVacuumIsSharedAgainOnceOpened(t *testing.T) {
	w := newWorld(t, say("hello"))
	w.belay(0, run("none", "hi")...)
	w.sql("PRAGMA journal_mode = DELETE") // VACUUM INTO leaves its copy in this mode.
	w.equal("sessions", w.sessions(), "s completed")
	w.equal("the header's file format, which is 2 for WAL", w.read(w.database())[18], byte(2))
}
