//go:build hard && linux

package test

import (
	"cmp"
	"database/sql"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// TestHardKill kills processes at work BELAY_TEST_KILLS times, and checks the invariants after each kill.
// One seed runs alone with -run HardKill/batch/seed=N$.
func TestHardKill(t *testing.T) {
	want, err := strconv.ParseInt(cmp.Or(os.Getenv("BELAY_TEST_KILLS"), "1000"), 10, 64)
	if err != nil {
		t.Fatal("BELAY_TEST_KILLS:", err)
	}
	var dealt killCounts
	t.Cleanup(func() {
		t.Logf("kills: %d of run and resume, %d of serve, %d of undo and redo, of which %d left it half done",
			dealt.cli.Load(), dealt.server.Load(), dealt.undo.Load(), dealt.halfUndone.Load())
	})
	const batch = 6
	for first := int64(0); first < want && dealt.cli.Load()+dealt.server.Load()+dealt.undo.Load() < want; first += batch {
		t.Run("batch", func(t *testing.T) {
			for seed := first; seed < first+batch; seed++ {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { besiege(t, seed, &dealt) })
			}
		})
	}
}

func besiege(t *testing.T, seed int64, dealt *killCounts) {
	s := &inspectedSession{dealt: dealt, fronts: []string{"cli", "server", "both"}[seed%3], killedSession: &killedSession{
		world: scriptedWorld(t, followPlanWithSecret), random: rand.New(rand.NewPCG(uint64(seed), 1)),
		approve: []string{"all", "ask"}[seed%2], kills: 8, answers: map[string]string{},
	}}
	s.write("input", "some input\n")
	s.write("edited", "END\n")
	s.write("mine", "\ufeffa person's\r\nwork")
	before := s.readTree(s.dir)
	for s.advance() {
	}
	s.check()
	s.equal("exact arguments that were left", len(s.argumentFiles()), 0)
	s.killUndoAndRedo(before)
}

type killCounts struct{ cli, server, undo, halfUndone atomic.Int64 }

// followPlanWithSecret has each command hold a secret and print it. The last also makes work for an undo.
func followPlanWithSecret(r modeltest.Request) reply {
	next := followPlan(r)
	for i, c := range next.Calls {
		more := "echo " + dummyKey + "; echo " + dummyKey + " | tr a-z A-Z > exact; " // what is saved for an undo is verbatim
		if c.ID == "fx_last" {
			more += "mkdir many; touch many/{1..200}; "
		}
		next.Calls[i].Input = strings.Replace(c.Input, `"command":"`, `"command":"`+more, 1)
	}
	return next
}

// inspectedSession is a killedSession that is inspected after each kill. It uses the CLI, the server, or each in turn.
type inspectedSession struct {
	*killedSession
	fronts string
	dealt  *killCounts
	logged string // logged is the log as it was after the last kill.
}

func (s *inspectedSession) advance() bool {
	log := s.inspect()
	started, ended := log.of("turn.started"), log.of("turn.finished")
	open, prompt := len(started) > len(ended), ""
	switch {
	case len(log) > 500 || s.Failed():
		s.Fatalf("giving up, with the log:\n%s", s.logged)
	case open || log.queued() > 0:
	case len(ended) > 0 && ended[len(ended)-1].Outcome == "completed":
		return false
	default:
		prompt = "do the work"
	}
	kills := s.kills
	if s.fronts == "server" || s.fronts == "both" && s.random.IntN(2) == 0 {
		s.serve(log, prompt)
		s.dealt.server.Add(int64(kills - s.kills))
		return true
	}
	if open && s.kills > 0 && s.random.IntN(3) == 0 {
		text := fmt.Sprintf("input-%d.", len(s.inputs))
		s.belay(0, []string{"steer", "queue"}[s.random.IntN(2)], "s", text)
		s.inputs = append(s.inputs, text)
	}
	s.answer(log)
	args := []string{"resume", "--json", "s"}
	if prompt != "" || open && !log.parked() && s.random.IntN(4) == 0 {
		args = run(s.approve, "--json", cmp.Or(prompt, "go on"))
	}
	s.attempt(args)
	s.dealt.cli.Add(int64(kills - s.kills))
	return true
}

// inspect checks what must hold whenever no belay is alive, and gives the log.
// The caller has checked that no process outlived belay. The mock judges each request and stands in for the network.
func (s *inspectedSession) inspect() events {
	s.equal("the secret is in the database", s.stored(dummyKey), false)
	for _, path := range s.argumentFiles() {
		info, err := os.Stat(path)
		s.must(err)
		s.equal("the mode of exact arguments", info.Mode(), fs.FileMode(0o600))
	}
	requests := s.model.Requests()
	for i, r := range requests {
		if s.lacks(string(r.Body), dummyKey); i > 0 {
			s.must(r.Extends(requests[i-1]))
		}
	}

	r := s.start("log", "--json", "s").wait(0, 1)
	s.equal("the log begins as it did", strings.HasPrefix(r.stdout, s.logged), true)
	s.logged = r.stdout
	s.has(s.logged, s.shown...)
	s.has(s.logged, s.inputs...)
	log := events(decodeLines[event](s.world, s.logged))
	s.checkLogSoFar(log)
	if status := s.sessions(); status == "s running" || status == "s waiting" {
		s.Errorf("with no process alive, the list says %q", status)
	}
	s.checkDatabase()

	decided := map[string]string{}
	for _, e := range log.of("approval.resolved") {
		s.equal("an earlier answer to "+e.Approval, decided[e.Approval], "")
		decided[e.Approval], decided[e.Call] = e.Decision, e.Decision
	}
	for approval, decision := range s.answers {
		s.equal("the answer to "+approval, decided[approval], decision)
	}
	if len(log.of("undo.started")) == 0 {
		s.checkEffects(log, decided)
	}
	s.equal("a person's file", s.read("mine"), "\ufeffa person's\r\nwork")
	return log
}

func (s *inspectedSession) checkEffects(log events, decided map[string]string) {
	for _, c := range slices.Concat(plan()...) {
		times := strings.Count(s.effects(), c.ID)
		if c.ID == "" || times == 0 {
			continue
		}
		start := slices.IndexFunc(log, func(e event) bool { return e.Type == "call.started" && e.Call == c.ID })
		if times > 1 || start < 0 || s.approve == "ask" && decided[c.ID] != "allow" {
			s.Errorf("%s took effect %d times, or with no approval or start before it", c.ID, times)
		}
	}
	whole := map[string][]string{
		"input": {"some input\n"}, "edited": {"END\n", "fx_edit END\n"}, "written": {"fx_write\n"}, "exact": {"", strings.ToUpper(dummyKey) + "\n"},
	}
	entries, err := os.ReadDir(s.dir)
	s.must(err)
	for _, e := range entries {
		if name := e.Name(); !slices.Contains([]string{"mine", "effects", "many"}, name) && !slices.Contains(whole[name], s.read(name)) {
			s.Errorf("%s is torn, or should not be there: %q", name, s.read(name))
		}
	}
}

func (w *world) argumentFiles() []string {
	paths, _ := filepath.Glob(filepath.Join(w.home, "arguments", "*", "*"))
	return paths
}

// checkDatabase has SQLite check a copy, which leaves any recovery to belay.
func (w *world) checkDatabase() {
	w.Helper()
	dir := filepath.Join(w.root, "copy")
	defer os.RemoveAll(dir)
	for _, suffix := range []string{"", "-wal"} {
		w.write(dir+"/db"+suffix, w.read(w.database()+suffix))
	}
	db, err := sql.Open("sqlite", dir+"/db")
	w.must(err)
	defer db.Close()
	var verdict string
	w.must(db.QueryRow("PRAGMA integrity_check").Scan(&verdict))
	w.equal("the database", verdict, "ok")
}

// killUndoAndRedo kills an undo of everything and its redo. Each must then be able to finish.
func (s *inspectedSession) killUndoAndRedo(before map[string]string) {
	after := s.readTree(s.dir)
	for _, move := range []struct {
		args []string
		want map[string]string
	}{{[]string{"undo", "s", "--to", "0", "--uncertain"}, before}, {[]string{"redo", "s"}, after}} {
		finished, files := strings.Count(s.logged, `"undo.finished"`), s.countMany()
		p := s.start(move.args...)
		if s.random.IntN(3) > 0 {
			s.await("files to change", func() bool { return p.exited() || s.countMany() != files })
		} else {
			time.Sleep(time.Duration(s.random.Int64N(int64(40 * time.Millisecond))))
		}
		if p.kill(); p.cmd.ProcessState.ExitCode() == killed {
			s.dealt.undo.Add(1)
		}
		p.wait(0, killed)
		log := s.inspect()
		if len(log.of("undo.started")) > len(log.of("undo.finished")) {
			s.dealt.halfUndone.Add(1)
		}
		for name, content := range s.readTree(s.dir) {
			if content != before[name] && content != after[name] && filepath.Base(name) != ".belay-restoring.tmp" {
				s.Errorf("%s is neither as before nor as after: %q", name, content)
			}
		}
		if len(log.of("undo.finished")) == finished {
			s.belay(0, move.args...)
			s.logged = s.belay(0, "log", "--json", "s").stdout
		}
		if got := s.readTree(s.dir); !maps.Equal(got, move.want) {
			s.Fatalf("after %q: got %.600q, want %.600q\n%s", move.args, fmt.Sprint(got), fmt.Sprint(move.want), s.logged)
		}
	}
}

func (s *inspectedSession) countMany() int {
	entries, _ := os.ReadDir(s.path("many")) // The folder may not exist.
	return len(entries)
}
