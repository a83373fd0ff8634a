//go:build real

package real_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/postgres"
	"github.com/belay/belay/internal/store/storetest"
	"github.com/belay/belay/session"
)

// database is a PostgreSQL server of the test's own, with its stock settings.
type database struct {
	testing.TB
	bin, dir, address string
	user              *syscall.Credential // it refuses to run as root
	server            *exec.Cmd
	made              int
}

func startPostgres(t testing.TB) *database {
	prefix := installed(t, "postgres")
	dir, err := os.MkdirTemp("", "belay-postgres-") // not the test's, whose parent is private
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	d := &database{TB: t, bin: prefix + "/bin", dir: dir, address: "127.0.0.1:" + unusedPort(t)}
	if os.Getuid() == 0 {
		d.user = &syscall.Credential{Uid: 65534, Gid: 65534}
		check(t, os.Chown(dir, 65534, 65534))
		if d.command("postgres", "--version").Run() != nil { // the checkout is root's alone
			check(t, exec.Command("cp", "-R", prefix+"/", dir+"/programs").Run())
			d.bin = dir + "/programs/bin"
		}
	}
	if out, err := d.command("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--username=admin", "--auth=trust", "data").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	d.start()
	t.Cleanup(func() { d.stop(syscall.SIGQUIT) })
	d.exec("postgres://admin@"+d.address+"/postgres", "CREATE ROLE belay LOGIN CREATEDB") // and no superuser
	return d
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (d *database) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(d.bin, program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = d.dir, []string{"PATH=/usr/bin:/bin"}, &syscall.SysProcAttr{Credential: d.user}
	return cmd
}

func (d *database) start() {
	_, port, _ := net.SplitHostPort(d.address)
	d.server = d.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "")
	check(d, d.server.Start())
	soon(d, "Postgres takes connections", func() bool {
		conn, err := pgx.Connect(context.Background(), "postgres://admin@"+d.address+"/postgres")
		return err == nil && conn.Close(context.Background()) == nil
	})
}

// stop with SIGQUIT is a crash: nothing is flushed, and the next start replays the WAL.
func (d *database) stop(signal syscall.Signal) {
	if d.server.ProcessState == nil {
		check(d, d.server.Process.Signal(signal))
		_ = d.server.Wait()
	}
}

// create gives the URL of a new database.
func (d *database) create() string {
	d.made++
	d.exec("postgres://belay@"+d.address+"/postgres", fmt.Sprint("CREATE DATABASE db", d.made))
	return fmt.Sprint("postgres://belay@", d.address, "/db", d.made)
}

// exec gives each row as its values with spaces between.
func (d *database) exec(url, sql string, args ...any) []string {
	d.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url+"?search_path=belay")
	check(d, err)
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, sql, args...)
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		values, err := row.Values()
		return strings.TrimSuffix(fmt.Sprintln(values...), "\n"), err
	})
	check(d, err)
	return lines
}

const databaseKey = "a-dummy-key-for-the-database-0123456789"

func TestPostgresStore(t *testing.T) {
	t.Parallel()
	d := startPostgres(t)
	storetest.Run(t, func(t *testing.T) func() store.Store {
		url := d.create()
		return func() store.Store {
			s, err := postgres.Open(t.Context(), postgres.Options{URL: url, Home: "home", Keys: []string{databaseKey}})
			check(t, err)
			t.Cleanup(func() { check(t, s.Close()) })
			return s
		}
	})

	t.Run("a command is overtaken by a release", func(t *testing.T) { overtaken(t, d) })
	t.Run("a slow delete holds up nobody", func(t *testing.T) { slowDelete(t, d) })
	t.Run("migration separates priced and unpriced tokens", func(t *testing.T) { mixedSpending(t, d) })

	url, newKey := d.create(), strings.ToUpper(databaseKey)
	open := func(keys ...string) error {
		s, err := postgres.Open(t.Context(), postgres.Options{URL: url, Home: "home", Keys: keys})
		if err == nil {
			err = s.Close()
		}
		return err
	}
	for i, step := range []struct {
		keys  []string
		taken bool
	}{{nil, true}, {[]string{databaseKey}, true}, {nil, false}, {[]string{newKey}, false}, {[]string{newKey, databaseKey}, true}, {[]string{newKey}, true}} {
		if err := open(step.keys...); (err == nil) != step.taken {
			t.Errorf("keys, at step %d: %v", i, err)
		}
	}
	d.exec(url, "UPDATE format SET version = version + 1")
	if err := open(newKey); !errors.Is(err, store.ErrNewer) {
		t.Errorf("a newer database gave %v", err)
	}
}

// mixedSpending upgrades a database of the last release, one of whose nodes goes on writing.
func mixedSpending(t *testing.T, d *database) {
	url, at := d.create(), time.Now().Truncate(store.Period)
	open := func() *postgres.Store {
		s, err := postgres.Open(t.Context(), postgres.Options{URL: url, Home: "home"})
		check(t, err)
		return s
	}
	s := open()
	checkRows := storetest.SpendMixed(t, s, at)
	check(t, s.Close())

	released, err := os.ReadFile("../../internal/store/postgres/migrations/001_log.sql")
	check(t, err)
	conn, err := pgx.Connect(t.Context(), url+"?search_path=belay")
	check(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "ALTER SCHEMA belay RENAME TO source; CREATE SCHEMA belay; CREATE TABLE format AS SELECT 1 AS version;"+string(released)+`
		INSERT INTO heads SELECT * FROM source.heads;
		INSERT INTO events SELECT * FROM source.events;
		INSERT INTO events VALUES ('short', 99, now(), 0, 1, 'step.finished', '{damaged');
		INSERT INTO sessions SELECT id, status, title, dir, model, parent, task, served, created, updated, tokens, cost FROM source.sessions;`+
		fmt.Sprintf(storetest.MixedRows, fmt.Sprint("to_timestamp(", at.Unix(), ")")))
	check(t, err)
	s = open()
	defer s.Close()
	checkRows(s)

	// The last release's statements still find their key, and reach all of a session's rows.
	d.exec(url, "INSERT INTO spending AS p VALUES ('short', $1, 'p/short', 1, 0, 0, 0, NULL, false) ON CONFLICT (session, time, model) DO UPDATE SET input = p.input + 1", at)
	d.exec(url, "DELETE FROM spending WHERE session != 'short'")
	if rows, err := s.Spending(t.Context(), at); err != nil || len(rows) != 1 || rows[0].Usage.Input != 1000 {
		t.Errorf("after an older node's writes, the rows are %v (%v)", rows, err)
	}
}

// overtaken holds up an append on its way to the fence, while an owner on the same node lets go.
func overtaken(t *testing.T, d *database) {
	ctx, url := t.Context(), d.create()
	s, err := postgres.Open(ctx, postgres.Options{URL: url, Home: "home"})
	check(t, err)
	defer s.Close()
	release, err := s.Own(ctx, "s")
	check(t, err)
	r, err := store.Encode(session.Event{Session: "s", Seq: 1, Time: time.Now(), Body: session.CompactionRequested{}})
	check(t, err)
	conn, err := pgx.Connect(ctx, url)
	check(t, err)
	_, err = conn.Exec(ctx, "CREATE OR REPLACE FUNCTION belay.held() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';"+
		"CREATE TRIGGER held BEFORE UPDATE OF writes ON belay.heads EXECUTE FUNCTION belay.held(); SELECT pg_advisory_lock(1)")
	check(t, err)

	life, appended := s.Life(), make(chan error)
	go func() { appended <- s.Append(ctx, store.Batch{Session: "s", Records: []store.Record{r}}) }()
	soon(t, "the append waits", func() bool {
		return len(d.exec(url, "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")) > 0
	})
	release()
	check(t, conn.Close(ctx))
	if err := <-appended; err != nil || life.Err() != nil {
		t.Errorf("the append gave %v, and the node's claims %v", err, life.Err())
	}
}

// slowDelete holds up a delete, in its log and then among its objects, while its fork appends and another session is deleted.
func slowDelete(t *testing.T, d *database) {
	for _, rows := range []string{"belay.events WHERE session = 's'", "belay.objects WHERE session = 's'"} {
		ctx, url := t.Context(), d.create()
		s, err := postgres.Open(ctx, postgres.Options{URL: url, Home: "home"})
		check(t, err)
		add := func(id string, seq int64, body session.Body) {
			r, err := store.Encode(session.Event{Session: id, Seq: seq, Time: time.Now(), Body: body})
			check(t, err)
			check(t, s.Append(ctx, store.Batch{Session: id, Records: []store.Record{r}}))
		}
		for i, id := range []string{"s", "other"} {
			add(id, 1, session.TurnStarted{})
			object := store.Object{Hash: [32]byte{byte(i)}, Data: []byte(id)}
			check(t, s.PutObjects(ctx, id, []store.Object{object}, nil))
		}
		add("fork", 2, session.Forked{From: "s"})
		conn, err := pgx.Connect(ctx, url)
		check(t, err)
		_, err = conn.Exec(ctx, "BEGIN; SELECT FROM "+rows+" FOR UPDATE")
		check(t, err)

		deleted := make(chan error)
		go func() { deleted <- s.Delete(ctx, "s") }()
		soon(t, "the delete waits", func() bool { return len(d.exec(url, "SELECT 1 FROM pg_locks WHERE NOT granted")) > 0 })
		add("fork", 3, session.TurnStarted{})
		check(t, s.Delete(ctx, "other"))
		check(t, conn.Close(ctx))
		check(t, <-deleted)
		if left := d.exec(url, "SELECT session FROM objects UNION ALL SELECT session FROM leftovers"); len(left) > 0 {
			t.Errorf("objects are left of %v", left)
		}
		check(t, s.Close())
	}
}
