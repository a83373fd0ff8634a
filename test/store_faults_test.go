package test

import (
	"database/sql"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/session"
)

// storeLarge writes a session whose log has some megabytes of a word, in results of 32 KB.
func (w *world) storeLarge(home, id, word string, megabytes int) {
	s, err := sqlite.Open(home)
	w.must(err)
	bodies := []session.Body{session.Configured{Settings: session.Settings{Dir: w.dir, Model: "openai/mock"}}}
	for range megabytes * 32 {
		bodies = append(bodies, session.CallFinished{Output: strings.Repeat(word, 32<<10/len(word))})
	}
	batch := store.Batch{Session: id}
	for i, body := range bodies {
		r, err := store.Encode(session.Event{Session: id, Seq: int64(i + 1), Time: time.Now(), Body: body})
		w.must(err)
		batch.Records = append(batch.Records, r)
	}
	w.must(s.Append(w.Context(), batch))
	w.must(s.Close())
}

func TestADeleteThatCannotWriteChangesNothing(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.agent("echo first > f")
	w.command(run("all", "--context-window", "10000000", "-")...).stdin(strings.Repeat("word ", 400_000)).start().wait(0)
	w.equal("the session has 4 MB", len(w.read(w.database())) > 4e6, true)
	w.belay(0, "fork", "s", "--session", "fork")
	w.agent("echo second > f")
	everything := func() string {
		return w.sessions() + w.belay(0, "log", "--json", "s").stdout + w.belay(0, "log", "--json", "fork").stdout + w.belay(0, "diff", "s").stdout
	}
	before := everything()

	w.wrap = []string{"sh", "-c", `ulimit -f 1024 && exec "$@"`, "sh"}
	w.has(w.belay(1, "delete", "s").stderr, "belay.db", "ulimit -f")
	w.wrap = nil
	w.equal("nothing has changed", everything() == before, true)
	w.belay(0, "undo", "s", "--to", "1", "--uncertain")
	w.equal("the file", w.read("f"), "first\n")
}

func TestALargeSessionIsDeletedOnANearlyFullDisk(t *testing.T) {
	w := newWorld(t)
	staged := w.root + "/staged"
	w.storeLarge(staged, "large", "private ", 16)
	w.storeLarge(staged, "kept", "public ", 4)
	smallDisk(w)
	onDisk := func(command string) string {
		out, err := exec.Command(w.wrap[0], slices.Concat(w.wrap[1:], []string{"sh", "-ec", command, w.home})...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	const room = 512 << 10
	onDisk(fmt.Sprintf(`mount -o remount,size=%d "$0"; cp -R %s/. "$0"`, len(w.read(sqlite.Path(staged)))+room, staged))
	kept := w.belay(0, "log", "--json", "kept").stdout

	w.belay(0, "delete", "large")
	w.equal("sessions", w.sessions(), "kept new")
	w.equal("the other log is as it was", w.belay(0, "log", "--json", "kept").stdout == kept, true)
	w.equal("lines with deleted text", onDisk(`cat "$0"/belay.db* | grep -ac private || true`), "0")
	size, err := strconv.Atoi(onDisk(`cat "$0"/belay.db* | wc -c`))
	w.must(err)
	w.equal("the room has been given back", size < 5<<20, true)
}

func TestAKilledDeleteIsFinishedByTheNext(t *testing.T) {
	w := newWorld(t, say("hello"), say("again"))
	w.storeLarge(w.home, "s", "private ", 32)
	db, err := sql.Open("sqlite", w.database()+"?_pragma=busy_timeout(30000)")
	w.must(err)
	defer db.Close()
	// This trigger never ends, so the delete is still in the middle of its work when it is killed.
	_, err = db.Exec(`CREATE TRIGGER hang BEFORE DELETE ON events WHEN old.seq = 500 BEGIN
		SELECT count(*) FROM (WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n); END`)
	w.must(err)
	p := w.start("delete", "s")
	w.await("some events to be erased", func() bool {
		var left int
		w.must(db.QueryRow("SELECT count(*) FROM events").Scan(&left))
		return left < 900
	})
	p.kill()
	_, err = db.Exec("DROP TRIGGER hang")
	w.must(err)
	w.must(db.Close())

	w.equal("sessions", w.sessions(), "")
	w.belay(0, run("none", "hi")...)
	w.checkLog(w.log("s"))
	w.equal("some text is left", w.stored("private"), true)
	w.belay(0, "run", "--session", "other", "hi")
	w.belay(0, "delete", "other")
	w.equal("some text is left", w.stored("private"), false)
	w.equal("sessions", w.sessions(), "s completed")
}
