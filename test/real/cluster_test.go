//go:build real

package real_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	for name, test := range map[string]func(*cluster){
		"any node takes any request": anyRequest, "a workspace follows its session": workspaceFollows, "a woken node stops": wokenNode,
		"secrets outlive a node": secretsOutlive, "secrets need a key": secretsNeedAKey, "a rolling restart": rollingRestart,
		"a root is merged into": rootIsMerged, "a home is migrated": homeIsMigrated, "the database is away": databaseAway,
		"notifications are lost": notificationsLost, "a remote sandbox is taken over": remoteTakenOver,
		"connections go dead": connectionsGoDead, "workspaces are not lost": workspacesKept,
	} {
		t.Run(name, func(t *testing.T) { test(newCluster(t, db)) })
	}
}

const activeJobs = "SELECT count(*) FROM river_job WHERE finalized_at IS NULL AND args ->> 'chore' = 'wake'"

func anyRequest(c *cluster) {
	var tries atomic.Int64
	announced := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); tries.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			announced <- string(body)
		}
	}))
	defer receiver.Close()
	c.flags, c.env = append(c.flags, "--webhook", receiver.URL), append(c.env, "BELAY_WEBHOOK_SECRET=whsec_"+strings.Repeat("A", 32), "PGPASSWORD=short")
	nodes := c.add(3)

	s := nodes[0].begin("s", object{}, steps("echo one > a; mkdir node_modules; echo node_modules > .gitignore; touch node_modules/x", "? echo ${BELAY_DATABASE_KEY-none}$PGPASSWORD", "hang"))
	nodes[1].until(s, "turn.parked")
	soon(c, "a parked turn holds no job and no claim", func() bool {
		return c.query(activeJobs)[0] == "0" && c.query("SELECT count(node) FROM heads")[0] == "0"
	})
	c.has(<-announced, "approval.requested", s.last("approval.requested").Approval)
	has, other := s.split(nodes)
	other.allow(s)
	has.do(409, "POST /v1/approvals/"+s.last("approval.requested").Approval, object{"decision": "deny"})
	seen, told, _ := strings.Cut(other.until(s, "call.finished").Output, "\n")
	c.equal("what a command sees of the key and the password", seen, "none")
	c.has(told, "PGPASSWORD is withheld")
	c.has(other.until(s, "delta").Text, "So far")
	other.do(200, "POST /v1/sessions/s/cancel", nil)
	c.equal("the outcome", other.until(s, "turn.finished").Outcome, "interrupted")

	answer := other.prompt(s, steps("echo two > a"))
	c.equal("whether a prompt is said to be queued", strings.Contains(answer, `"queued":true`), fmt.Sprint(!strings.Contains(answer, `"turn":2`)))
	other.until(s, "turn.finished")
	c.has(other.do(200, "GET /v1/sessions/s/diff?turn=2", nil), "+two")
	c.has(other.do(200, "GET /v1/sessions/s/tools", nil), "bash")
	c.has(other.do(200, "POST /v1/sessions/s/undo", nil), `"a"`)
	other.prompt(s, steps("cat a; ls node_modules"))
	other.until(s, "turn.finished")
	c.equal("after an undo elsewhere, the file and the dependencies", s.last("call.finished").Output, "one\nx\n")

	other.do(201, "POST /v1/sessions/s/fork", object{"id": "f"})
	other.do(204, "DELETE /v1/sessions/s", nil)
	has.do(404, "GET /v1/sessions/s", nil)
	has.do(204, "DELETE /v1/sessions/f", nil)
	c.equal("what is left", c.query("SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM objects), (SELECT count(*) FROM heads)"), "[0 0 0]")

	late := other.begin("late", object{"approval_timeout_ms": 1500}, steps("? true"))
	has.until(late, "turn.parked")
	c.query("UPDATE river_job SET scheduled_at = now(), state = 'available' WHERE state = 'scheduled'") // as if the database's clock were ahead
	c.equal("an approval past its deadline", has.until(late, "approval.resolved").Decision, "timeout")
	c.equal("its turn", has.until(late, "turn.finished").Outcome, "completed")

	printed, err := has.belay("run", "--server", "http://"+has.address, "Do:\necho three").CombinedOutput()
	check(c, err)
	c.has(string(printed), "three", "turn 1 completed")
	c.equal("whether a run shows its own prompt as input", strings.Contains(string(printed), "queued (") || strings.Contains(string(printed), "> Do:"), "false")
}

func workspaceFollows(c *cluster) {
	nodes := c.add(2)
	s := nodes[0].begin("s", object{}, steps(
		"mkdir -p src node_modules; echo node_modules > .gitignore; touch node_modules/x; echo old > src/a; chmod +x src/a; ln -s src/a link",
		`read {"path":"src/a"}`, `edit {"path":"src/a","old_text":"old","new_text":"new"}`, "cat link; test -x src/a && ls", "touch half-done; echo running; sleep 600", "ls"))
	nodes[0].until(s, "turn.parked")
	has, other := s.split(nodes)
	has.signal(syscall.SIGKILL)
	other.allow(s)
	moved := other.until(s, "workspace.placed")
	c.has(moved.Note, "The workspace is now "+other.home, "not carried over", "node_modules/")
	c.equal("the approved edit", other.until(s, "call.finished").Status, "ok")
	c.equal("the files", other.until(s, "call.finished").Output, "new\nlink\nsrc\n")

	has.restart()
	has.until(s, "call.started")
	has.until(s, "delta")
	other.signal(syscall.SIGKILL)
	cut := has.until(s, "call.finished")
	c.equal("the call that was cut", cut.Status, "unknown")
	c.has(cut.Output, "running")
	c.equal("the files back home", has.until(s, "call.finished").Output, "link\nnode_modules\nsrc\n")
	c.equal("the outcome", has.until(s, "turn.finished").Outcome, "completed")
	edited, _ := os.ReadFile(s.last("workspace.placed").Dir + "/src/a")
	c.equal("the edit that was made elsewhere", string(edited), "new\n")
}

func workspacesKept(c *cluster) {
	first := c.add(1)[0]
	s := first.begin("s", object{}, steps("touch a"))
	first.until(s, "turn.finished")
	dir := s.last("workspace.placed").Dir
	check(c, os.WriteFile(dir+"/late", nil, 0o600))
	c.add(1)[0].do(200, "POST /v1/sessions/s/export", nil)
	first.prompt(s, steps("ls"))
	c.equal("the files after an export elsewhere", first.until(s, "call.finished").Output, "a\nlate\n")
	first.signal(syscall.SIGTERM)

	check(c, os.Chtimes(dir, time.Time{}, time.Unix(1, 0)))
	first.launch("--database", c.db.create())
	first.awaitHealth(200)
	first.until(first.begin("other", object{}, steps("true")), "turn.finished")
	first.signal(syscall.SIGTERM)
	if _, err := os.Stat(dir + "/a"); err != nil {
		c.Errorf("after a start on the wrong database: %v", err)
	}
}

// connectionsGoDead has all that are open lose whatever is sent, and never close, from within a prompt's transaction.
func connectionsGoDead(c *cluster) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(c, err)
	defer l.Close()
	var deaths atomic.Int64
	pump := func(from, to net.Conn, born int64) {
		for data := make([]byte, 1<<16); ; {
			n, err := from.Read(data)
			if deaths.Load() != born {
				c.Cleanup(func() { _ = from.Close() })
				return
			} else if _, _ = to.Write(data[:n]); err != nil {
				_ = to.Close()
				return
			} else if bytes.Contains(data[:n], []byte("fatal-prompt")) {
				deaths.Add(1)
			}
		}
	}
	go func() {
		for node, err := l.Accept(); err == nil; node, err = l.Accept() {
			if db, err := net.Dial("tcp", c.db.address); err == nil {
				go pump(node, db, deaths.Load())
				go pump(db, node, deaths.Load())
			}
		}
	}()
	m := c.member()
	m.launch("--database", strings.Replace(c.url, c.db.address, l.Addr().String(), 1))
	m.awaitHealth(200)
	s := m.begin("s", object{}, steps("true"))
	m.until(s, "turn.finished")
	soon(c, "the heartbeat has its connection", func() bool {
		return len(c.query("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'UPDATE nodes SET seen%'")) > 0
	})
	m.do(503, "POST /v1/sessions/s/prompts", steps("echo fatal-prompt"))
	m.awaitHealth(200)
	m.prompt(s, steps("echo back"))
	c.equal("the next call", m.until(s, "call.finished").Output, "back\n")
	m.signal(syscall.SIGTERM)
}

func wokenNode(c *cluster) {
	nodes := c.add(2)
	check(c, syscall.Mkfifo(c.dir+"/pipe", 0o600))
	s := nodes[0].begin("s", object{}, steps("sleep 600 > "+c.dir+"/pipe", "true"))
	nodes[0].until(s, "call.started")
	has, other := s.split(nodes)
	pipe, err := os.Open(c.dir + "/pipe")
	check(c, err)
	var stopped atomic.Bool
	go func() { _, _ = io.ReadAll(pipe); stopped.Store(pipe.Close() == nil) }()
	has.signal(syscall.SIGSTOP)
	c.equal("the outcome", other.until(s, "turn.finished").Outcome, "completed")
	c.equal("whether its command has stopped", stopped.Load(), "false")
	has.signal(syscall.SIGCONT)
	soon(c, "its command has been stopped", stopped.Load)
	soon(c, "it has joined again", func() bool { return c.query("SELECT count(*) FROM nodes")[0] == "2" })
	c.equal("the log's length and the drafts", c.query("SELECT max(seq), (SELECT count(*) FROM drafts) FROM events"), fmt.Sprintf("[%d 0]", len(s.events)))

	other.signal(syscall.SIGTERM)
	has.prompt(s, steps("true"))
	c.equal("its next turn", has.until(s, "turn.finished").Outcome, "completed")
}

const requestSecret, argumentSecret = "a-secret-that-a-request-brought", "sk-proj-0123456789abcdefghijklmnopqrstuvwxyz0123456789"

// parkWithSecrets has one turn wait that needs a request's secret and one whose call has one, and then stops their nodes.
func parkWithSecrets(c *cluster) (tool, argument *trail, fresh *member) {
	first := c.add(1)[0]
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"call":{"data":{"content":"%d"}}}`, len(r.Header.Get("X-Key")))
	}))
	c.Cleanup(counter.Close)
	kit := object{"tools": []object{{"name": "count", "kind": "callback", "url": counter.URL, "headers": object{"X-Key": "${KEY}"}}}}
	tool = first.begin("tool", object{"kit": kit, "secrets": object{"KEY": requestSecret}}, steps("? true", "count {}"))
	argument = first.begin("argument", object{}, steps("? printf %s SECRET | wc -c"))
	first.until(tool, "turn.parked")
	first.until(argument, "turn.parked")
	for _, secret := range []string{requestSecret, argumentSecret} {
		const find = "SELECT count(*) FROM (SELECT data FROM events UNION ALL SELECT data FROM sealed) d WHERE position($1::bytea IN data) > 0"
		c.equal("rows with a secret", c.query(find, []byte(secret)), "[0]")
	}
	first.signal(syscall.SIGTERM)
	fresh = c.add(1)[0]
	fresh.allow(tool)
	fresh.allow(argument)
	fresh.until(tool, "turn.finished")
	fresh.until(argument, "turn.finished")
	return tool, argument, fresh
}

func secretsOutlive(c *cluster) {
	tool, argument, fresh := parkWithSecrets(c)
	c.has(tool.last("call.finished").Output, fmt.Sprint(len(requestSecret)))
	c.has(argument.last("call.finished").Output, fmt.Sprint(len(argumentSecret)))
	fresh.do(204, "DELETE /v1/sessions/tool", nil)
	c.equal("sealed values that are left", c.query("SELECT count(*) FROM sealed"), "[0]")
}

func secretsNeedAKey(c *cluster) {
	c.env = nil
	tool, argument, _ := parkWithSecrets(c)
	for _, s := range []*trail{tool, argument} {
		c.has(s.last("turn.finished").Outcome+": "+s.last("turn.finished").Error, "failed: ", "BELAY_DATABASE_KEY")
		c.equal("calls that started", s.last("call.started").Seq, "0")
	}
}

func rollingRestart(c *cluster) {
	nodes := c.add(2)
	var trails []*trail
	for i := range 4 {
		s := nodes[i%2].begin(fmt.Sprint(i), object{}, steps(fmt.Sprintf("echo 1 >> n; until [ -e %s/go ]; do sleep 0.05; done", c.dir), "? echo 2 >> n", "echo 3 >> n; cat n"))
		nodes[0].until(s, "call.started")
		trails = append(trails, s)
	}
	has, other := trails[0].split(nodes)
	check(c, has.process.Process.Signal(syscall.SIGTERM))
	has.awaitHealth(503)
	check(c, os.WriteFile(c.dir+"/go", nil, 0o600))
	check(c, has.process.Wait())
	has.restart()
	for _, s := range trails {
		has.until(s, "approval.requested")
		has.allow(s)
	}
	other.signal(syscall.SIGTERM)
	for _, s := range trails {
		c.equal("the outcome", has.until(s, "turn.finished").Outcome, "completed")
		c.equal("what ran", s.last("call.finished").Output, "1\n2\n3\n")
		for _, e := range s.events {
			if e.Crashed || e.Type == "call.finished" && e.Status != "ok" {
				c.Errorf("session %s had %+v", s.id, e)
			}
		}
	}
}

// rootIsMerged gives each node, in turn, its own copy of a project at one path.
func rootIsMerged(c *cluster) {
	c.flags = append(c.flags, "--dir", c.dir)
	project := c.dir + "/project"
	lay := func(files map[string]string) {
		check(c, os.RemoveAll(project))
		check(c, os.Mkdir(project, 0o755))
		for name, text := range files {
			check(c, os.WriteFile(project+"/"+name, []byte(text), 0o644))
		}
	}
	lay(map[string]string{"a": "base\n", "b": "base\n"})
	first := c.add(1)[0]
	s := first.begin("s", object{"dir": project}, steps("echo agent | tee a b > c", "? cat a b c d"))
	first.until(s, "turn.parked")
	first.signal(syscall.SIGTERM)
	lay(map[string]string{"a": "base\n", "b": "person\n", "d": "theirs\n"})
	second := c.add(1)[0]
	second.allow(s)
	c.has(second.until(s, "workspace.placed").Note, `lack your changes: ["b"]`)
	c.equal("the files", second.until(s, "call.finished").Output, "agent\nperson\nagent\ntheirs\n")
}

func homeIsMigrated(c *cluster) {
	old := c.member()
	old.launch()
	old.awaitHealth(200)
	s := old.begin("s", object{}, steps("echo one > a", `task {"prompt":"look"}`))
	old.until(s, "turn.finished")
	old.do(201, "POST /v1/sessions/s/fork", object{"id": "fork"})
	old.prompt(s, steps("echo two >> a", "? printf %s SECRET | wc -c; cat a"))
	old.until(s, "turn.parked")
	routes := []string{"GET /v1/sessions", "GET /v1/approvals", "GET /v1/sessions?q=echo", "GET /v1/sessions/fork/diff", "GET /v1/sessions/s/diff"}
	var before []string
	for _, route := range routes {
		before = append(before, old.do(200, route, nil))
	}
	events := old.do(200, "GET /v1/sessions/s/log", nil)
	events, fork := events[:strings.LastIndex(events, "]")], old.do(200, "GET /v1/sessions/fork", nil)
	old.signal(syscall.SIGTERM)
	for _, want := range []string{"copied: 3. There already: 0.", "copied: 0. There already: 3."} {
		out, err := old.belay("migrate", "--database", c.url).CombinedOutput()
		c.has(fmt.Sprint(string(out), err), want, "<nil>")
	}

	node := c.add(1)[0]
	for i, route := range routes {
		c.equal(route, node.do(200, route, nil), before[i])
	}
	log := node.do(200, "GET /v1/sessions/s/log", nil)
	c.has(log, events, `"workspace.placed"`, `"workspace.scanned"`)
	seq := regexp.MustCompile(`"seq":\d+`) // which those two have raised
	c.equal("the fork", seq.ReplaceAllString(node.do(200, "GET /v1/sessions/fork", nil), ""), seq.ReplaceAllString(fork, ""))
	node.allow(s)
	c.equal("the call that waited", node.until(s, "call.finished").Output, fmt.Sprint(len(argumentSecret), "\none\ntwo\n"))
	node.until(s, "turn.finished")
	c.has(node.do(200, "POST /v1/sessions/s/undo", nil), `"a"`)
}

func databaseAway(c *cluster) {
	nodes := c.add(2)
	s := nodes[0].begin("s", object{}, steps(fmt.Sprintf("until [ -e %[1]s/go ]; do sleep 0.05; done; touch %[1]s/gone; echo kept", c.dir), fmt.Sprintf("touch %s/next", c.dir)))
	nodes[0].until(s, "call.started")
	c.db.stop(syscall.SIGQUIT)
	for _, m := range nodes {
		c.has(m.do(503, "POST /v1/sessions/s/prompts", steps()), `"unavailable"`)
		m.awaitHealth(503)
	}
	check(c, os.WriteFile(c.dir+"/go", nil, 0o600))
	soon(c, "the command has ended", func() bool { _, err := os.Stat(c.dir + "/gone"); return err == nil })
	nodes[1].do(503, "GET /v1/sessions", nil)
	if _, err := os.Stat(c.dir + "/next"); err == nil {
		c.Error("the turn did not pause")
	}
	c.db.start()
	nodes[1].awaitHealth(200)
	c.equal("the result from the outage", nodes[1].until(s, "call.finished").Output, "kept\n")
	c.equal("the outcome", nodes[1].until(s, "turn.finished").Outcome, "completed")
	c.equal("takeovers", s.last("turn.resumed").Seq, "0")
}

func notificationsLost(c *cluster) {
	nodes := c.add(2)
	c.db.exec(strings.Replace(c.url, "belay@", "admin@", 1), "CREATE OR REPLACE FUNCTION pg_catalog.pg_notify(text, text) RETURNS void LANGUAGE sql AS ''")
	s := nodes[0].begin("s", object{}, steps("? true", "hang"))
	nodes[0].until(s, "turn.parked")
	_, other := s.split(nodes)
	other.allow(s)
	other.until(s, "call.finished")
	c.has(other.until(s, "delta").Text, "So far")
	other.do(200, "POST /v1/sessions/s/cancel", nil)
	c.equal("the outcome", other.until(s, "turn.finished").Outcome, "interrupted")
}

// remoteTakenOver wakes the old owner while the new one works in the same folder of the daemon.
func remoteTakenOver(c *cluster) {
	daemon := startDaemon(c.TB.(*testing.T))
	config := fmt.Sprintf("[sandboxes.box]\nurl = %q\ntoken = %q\ndir = %q\n", daemon, daemonToken, c.dir)
	c.flags = append(c.flags, "--sandbox", "box")
	nodes := []*member{c.member(), c.member()}
	for _, m := range nodes {
		check(c, errors.Join(os.Mkdir(m.home+"/belay", 0o700), os.WriteFile(m.home+"/belay/config.toml", []byte(config), 0o600)))
		m.restart()
	}
	s := nodes[0].begin("s", object{}, steps("echo kept > a", "sleep 600", fmt.Sprintf("echo waiting; until [ -e %s/go ]; do sleep 0.05; done; cat a", c.dir)))
	nodes[0].until(s, "call.finished")
	nodes[0].until(s, "call.started")
	has, other := s.split(nodes)
	has.signal(syscall.SIGSTOP)
	c.equal("the call that was cut", other.until(s, "call.finished").Status, "unknown")
	other.until(s, "call.started")
	other.until(s, "delta")
	has.signal(syscall.SIGCONT)
	soon(c, "it has joined again", func() bool { return c.query("SELECT count(*) FROM nodes")[0] == "2" })
	check(c, os.WriteFile(c.dir+"/go", nil, 0o600))
	c.equal("the new owner's call", other.until(s, "call.finished").Output, "waiting\nkept\n")
	other.until(s, "turn.finished")
	other.signal(syscall.SIGTERM)
}
