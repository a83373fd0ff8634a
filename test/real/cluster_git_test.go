//go:build real

package real_test

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	_ "modernc.org/sqlite"
)

func TestClusterKeepsRepositories(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	for name, test := range map[string]func(*cluster){
		"commits outlive a rolling restart": commitsOutliveARestart, "pruned objects come back elsewhere": prunedObjectsComeBack,
		"a migrated session outlives its home": migratedOutlivesItsHome, "a migrated session is merged into a root": migratedIsMerged,
		"a crashed session is migrated with its last scan": crashedIsMigrated, "subagents are migrated first": subagentsGoFirst,
	} {
		t.Run(name, func(t *testing.T) { test(newCluster(t, db)) })
	}
}

const (
	asAuthor = "git config user.name t && git config user.email t@example.com"
	commit   = "git checkout -qb fix && echo fixed > a && git commit -qam Fix && echo staged > b && git add b && echo loose > c"
)

// sh runs a command as a person on the nodes' machine.
func (c *cluster) sh(dir, command string) string {
	c.Helper()
	cmd := exec.Command("sh", "-ec", command)
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + c.dir}
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

// clone makes a repository, and gives the command that clones it into a workspace.
func (c *cluster) clone() string {
	c.sh(c.dir, "git init -qb main origin; cd origin; "+asAuthor+"; mkdir d; echo first | tee a e f > d/g; git add .; git commit -qm First; git gc -q")
	check(c, os.WriteFile(c.dir+"/clone", []byte("git clone -q "+c.dir+"/origin . && "+asAuthor), 0o600))
	return "sh " + c.dir + "/clone"
}

// run has a turn run some commands, and gives what the last printed.
func (m *member) run(s *trail, commands ...string) string {
	m.Helper()
	m.prompt(s, steps(commands...))
	m.until(s, "turn.finished")
	return s.last("call.finished").Output
}

// undo requires that nothing is left over.
func (m *member) undo(s *trail) {
	m.Helper()
	mentions(m.TB.(*testing.T), m.do(200, "POST /v1/sessions/"+s.id+"/undo", nil), `"restored"`, `!"lost"`, `!"conflict"`, `!"uncertain"`, `!"unconfirmed":true`)
}

// lose stops a node, and takes its disk away.
func (m *member) lose() {
	m.signal(syscall.SIGTERM)
	check(m, os.RemoveAll(m.home+"/belay"))
}

func commitsOutliveARestart(c *cluster) {
	nodes, clone := c.add(2), c.clone()
	var trails []*trail
	var cloned, committed []string
	for i := range 4 {
		s := nodes[i%2].begin(fmt.Sprint(i), object{}, steps(clone, repositoryState))
		nodes[0].until(s, "turn.finished")
		trails, cloned = append(trails, s), append(cloned, s.last("call.finished").Output)
		if i < 2 {
			nodes[0].run(s, commit, repositoryState)
		} else {
			nodes[0].prompt(s, steps(commit, repositoryState, "? "+repositoryState))
			nodes[0].until(s, "turn.parked")
		}
		committed = append(committed, s.last("call.finished").Output)
		c.has(committed[i], "Fix\nFirst\n## fix\nA  b\n?? c\n")
	}
	for i, old := range nodes {
		old.lose()
		nodes[i] = c.add(1)[0]
	}

	for i, s := range trails {
		node := nodes[i%2]
		if i < 2 {
			node.run(s, repositoryState)
		} else {
			node.allow(s)
			node.until(s, "turn.finished")
		}
		c.equal("the repository after the move", s.last("call.finished").Output, committed[i])
		c.equal("what was not carried over", s.last("workspace.placed").Missing, "[]")
		has, other := s.split(nodes)
		c.has(other.do(200, "GET /v1/sessions/"+s.id+"/diff?turn=2", nil), "-first", "+fixed", "+staged", "+loose")
		[]*member{has, other}[i%2].undo(s)
		c.equal("the repository after an undo", node.run(s, repositoryState), cloned[i])
	}
}

func prunedObjectsComeBack(c *cluster) {
	c.flags = append(c.flags, "--approve", "all")
	first := c.add(1)[0]
	s := first.begin("s", object{}, steps(c.clone(), commit, "git stash -qu; git checkout -q main", repositoryState))
	first.until(s, "turn.finished")
	before := s.last("call.finished").Output
	first.run(s, "git branch -D fix; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now; echo second > a; chmod +x e; mv f h; mv d moved")
	first.lose()

	second := c.add(1)[0]
	second.undo(s)
	c.equal("the repository after an undo", second.run(s, repositoryState), before)
}

// alone starts a server on a home's own database.
func (c *cluster) alone() *member {
	m := c.member()
	m.launch()
	m.awaitHealth(200)
	return m
}

func (m *member) migrate() {
	m.Helper()
	m.signal(syscall.SIGTERM)
	out, err := m.belay("migrate", "--database", m.url).CombinedOutput()
	m.has(fmt.Sprint(string(out), err), "Not copied: 0.", "<nil>")
}

// migratedOutlivesItsHome changes more files than a journal reads, so that some are known only by their stamps, or kept only by links.
func migratedOutlivesItsHome(c *cluster) {
	const state = repositoryState + " && find . -name .git -prune -o -type f -exec cksum {} + | sort | cksum"
	c.flags = append(c.flags, "--approve", "all", "--dir", c.dir)
	old := c.alone()
	s := old.begin("s", object{}, steps(c.clone(), "mkdir gone moved; seq 1100 | (cd gone; split -l 1 -a 3); echo inside > moved/f", state))
	old.until(s, "turn.finished")
	before := s.last("call.finished").Output
	after := old.run(s, commit, "rm -r gone; mv moved here; git gc -q --prune=now; mkdir made; seq 2000 3100 | (cd made; split -l 1 -a 3)", state)
	diff := old.do(200, "GET /v1/sessions/s/diff?turn=2", nil)
	c.has(diff, "+fixed", "-1100", "+3100", "here/f")
	old.migrate()
	check(c, os.RemoveAll(old.home+"/belay"))

	node := c.add(1)[0]
	c.equal("the workspace on another node", node.run(s, state), after)
	c.equal("whether the diff is as it was", node.do(200, "GET /v1/sessions/s/diff?turn=2", nil) == diff, "true")
	node.do(201, "POST /v1/sessions/s/fork", object{"id": "fork", "turn": 1, "dir": c.dir + "/fork"})
	c.equal("a fork from before the last changes", c.sh(c.dir+"/fork", state), before)
	node.undo(s)
	node.lose()
	c.equal("after an undo, on a third node", c.add(1)[0].run(s, state), before)
}

// migratedIsMerged gives the new node its own copy of a project, which lacks what the session did before it was migrated.
func migratedIsMerged(c *cluster) {
	c.flags = append(c.flags, "--dir", c.dir)
	const lay = "rm -rf project; mkdir project; cd project; echo base | tee a b > c"
	c.sh(c.dir, lay)
	old := c.alone()
	s := old.begin("s", object{"dir": c.dir + "/project"}, steps("echo agent | tee a b > d"))
	old.until(s, "turn.finished")
	old.migrate()

	c.sh(c.dir, lay+"; echo person | tee b > c")
	c.equal("the files", c.add(1)[0].run(s, "cat a b c d"), "agent\nperson\nperson\nagent\n")
	c.has(s.last("workspace.placed").Note, `lack your changes: ["b"]`)
}

func crashedIsMigrated(c *cluster) {
	old := c.member()
	c.sh(old.home, "mkdir -m 700 belay; echo 'watch = false' > belay/config.toml")
	old.launch()
	old.awaitHealth(200)
	s := old.begin("s", object{}, steps("echo kept > a", "sleep 600", "cat a"))
	old.until(s, "call.finished")
	old.until(s, "call.started")
	old.signal(syscall.SIGKILL)
	old.migrate()
	check(c, os.RemoveAll(old.home+"/belay"))

	node := c.add(1)[0]
	c.equal("the call that was cut", node.until(s, "call.finished").Status, "unknown")
	c.equal("the file", node.until(s, "call.finished").Output, "kept\n")
}

func subagentsGoFirst(c *cluster) {
	old := c.alone()
	old.until(old.begin("s", object{}, steps(`task {"prompt":"look"}`)), "turn.finished")
	old.signal(syscall.SIGTERM)
	db, err := sql.Open("sqlite", old.home+"/belay/belay.db")
	check(c, err)
	_, err = db.Exec("UPDATE sessions SET created = created - 3600000000 WHERE task") // as if the clock had stepped back
	check(c, err)
	check(c, db.Close())

	out, err := old.belay("migrate", "--json", "--database", c.url).Output()
	check(c, err)
	c.equal("what follows the subagent", strings.Fields(string(out))[1:], `[{"session":"s"}]`)
}
