//go:build hard && linux

package test

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// TestHardSoak keeps a server at work for BELAY_TEST_SOAK, and measures it between rounds.
// A leak raises the floor of a gauge, whatever the collector and the scheduler add to single readings.
func TestHardSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("BELAY_TEST_SOAK"), "30m"))
	if err != nil {
		t.Fatal("BELAY_TEST_SOAK:", err)
	}
	w := scriptedWorld(t, soakModel)
	s := &soak{w.serveAPI("ask")}
	var readings []map[string]int
	pace, start := time.NewTicker(2*time.Second), time.Now()
	defer pace.Stop()
	for round := 0; time.Since(start) < length && !t.Failed(); round++ {
		s.round(round)
		<-pace.C
		if readings = append(readings, s.measure()); round%30 == 0 {
			t.Log(time.Since(start).Round(time.Second), readings[round])
		}
	}

	if len(readings) < 6 {
		t.Fatalf("only %d rounds were run", len(readings))
	}
	// The first sixth is the warm-up. The second is compared with the last.
	sixth := len(readings) / 6
	floor := func(part []map[string]int, gauge string) int {
		return slices.MinFunc(part, func(a, b map[string]int) int { return a[gauge] - b[gauge] })[gauge]
	}
	for gauge, slack := range map[string]int{
		"goroutines": 0, "descriptors": 0, "children": 0, "files": 0, "heap KiB": 1024, "resident KiB": 8192,
	} {
		early, late := floor(readings[sixth:2*sixth], gauge), floor(readings[len(readings)-sixth:], gauge)
		if t.Logf("%s: %d, then %d", gauge, early, late); late > early+slack {
			t.Errorf("%s grew from %d to %d", gauge, early, late)
		}
	}
	w.equal("children at rest", floor(readings[len(readings)-sixth:], "children"), 0)
	t.Logf("%d rounds, %d turns; files: %q", len(readings), s.gauge(`belay_turns_started_total`), s.files())
	s.terminate()
	s.wait(0)
	t.Log("CPU:", s.cmd.ProcessState.UserTime()+s.cmd.ProcessState.SystemTime())
	w.lacks(s.stderr.String(), "ERROR", "panic")
}

// soakModel does what the prompt names, and then answers.
func soakModel(r modeltest.Request) reply {
	last := r.Messages[len(r.Messages)-1]
	if last.Role != "user" {
		return say("Done, with " + dummyKey + ".")
	}
	switch prompt := last.Content; {
	case strings.Contains(prompt, "#work"):
		return calls(read("input"), use("grep", args{"pattern": "input"}), write("written", fmt.Sprintln(r.N)),
			use("bash", args{"command": "sleep 600", "background": true}),
			bash("date +%N > made; seq 20000; mktemp; setsid sleep 600 & : "+dummyKey))
	case strings.Contains(prompt, "#delegate"):
		return calls(use("task", args{"prompt": "look", "read_only": true}))
	case strings.Contains(prompt, "#command"):
		return calls(bash("echo begun | tee begun; sleep 600"))
	case strings.Contains(prompt, "#hang"):
		return hang("Half a thought")
	}
	return calls(read("input"))
}

type soak struct{ *apiServer }

// round takes the session "s" through its life. It is in the shared folder or, every other time, in one of its own.
func (s *soak) round(n int) {
	w := s.w
	w.write("input", fmt.Sprintln("input of round", n))
	if n%2 == 0 {
		s.create(args{"secrets": args{"KEY": fmt.Sprint("the-secret-of-round-", n)}})
	} else {
		s.do(201, "POST /v1/sessions", args{"id": "s"})
	}
	f := s.follow("")
	finish := func(outcome string) {
		w.Helper()
		for {
			switch e, ok := f.next(); {
			case !ok:
				w.Fatalf("the stream ended in round %d: %s", n, &s.stderr)
			case e.Type == "approval.requested":
				s.do(200, "POST /v1/approvals/"+e.Approval, args{"decision": "allow"})
			case e.Type == "call.started" && outcome == "interrupted":
				s.do(200, "POST /v1/sessions/s/cancel", nil)
			case e.Type == "turn.finished":
				w.equal("the outcome, with "+e.Reason, e.Outcome, outcome)
				return
			}
		}
	}
	s.prompt("#work", "Idempotency-Key", fmt.Sprint(n))
	finish("completed")
	w.has(s.do(200, "GET /v1/sessions/s/diff", nil), "b/written")
	w.has(s.do(200, "POST /v1/sessions/s/undo", args{}), "written")

	s.prompt("#hang")
	f.until("delta")
	leaver := s.follow("")
	leaver.until("delta")
	leaver.body.Close()
	s.do(200, "POST /v1/sessions/s/cancel", nil)
	finish("interrupted")
	s.prompt("#command")
	finish("interrupted")
	s.prompt("#delegate")
	finish("completed")

	s.do(201, "POST /v1/sessions/s/fork", args{"id": "fork"})
	s.do(200, "POST /v1/sessions/fork/export", nil)
	s.do(202, "POST /v1/sessions/fork/prompts", args{"text": "#hang"})
	s.do(204, "DELETE /v1/sessions/fork", nil)
	s.prompt("#command")
	f.until("turn.parked")
	s.do(204, "DELETE /v1/sessions/s", nil)
	f.body.Close()

	// Sessions at rest pile up, and must cost only rows.
	rests := fmt.Sprint("rests-", n)
	s.do(201, "POST /v1/sessions", args{"id": rests, "dir": w.dir})
	s.do(202, "POST /v1/sessions/"+rests+"/prompts", args{"text": []string{"read", "#command"}[n%2]})
	w.await("the turns to stop", func() bool { time.Sleep(20 * time.Millisecond); return s.gauge("belay_turns_running") == 0 })
}

func (s *soak) measure() map[string]int {
	proc := fmt.Sprint("/proc/", s.cmd.Process.Pid)
	descriptors, err := os.ReadDir(proc + "/fd")
	s.w.must(err)
	// Zombies show only here, and processes that are no longer descendants show only in world.processes.
	children := len(s.w.processes()) - 1
	lists, _ := filepath.Glob(proc + "/task/*/children")
	for _, list := range lists {
		pids, _ := os.ReadFile(list) // The thread may have ended.
		children += len(strings.Fields(string(pids)))
	}
	return map[string]int{
		"goroutines": s.gauge("go_goroutines"), "heap KiB": s.gauge("go_memstats_heap_alloc_bytes") >> 10,
		"resident KiB": s.number(s.w.read(proc+"/status"), "VmRSS:"),
		"descriptors":  len(descriptors), "children": children, "files": len(s.files()),
	}
}

func (s *soak) gauge(name string) int { return s.number(s.do(200, "GET /metrics", nil), name) }

func (s *soak) number(text, name string) int {
	match := regexp.MustCompile(`(?m)^` + name + `\s+(\d+)`).FindStringSubmatch(text)
	if match == nil {
		s.w.Fatalf("no %s in:\n%s", name, text)
	}
	n, err := strconv.Atoi(match[1])
	s.w.must(err)
	return n
}

// files lists all that is in the home folder, the temporary folder and the workspace.
func (s *soak) files() (names []string) {
	s.w.must(fs.WalkDir(os.DirFS(s.w.root), ".", func(name string, _ fs.DirEntry, _ error) error {
		names = append(names, name)
		return nil
	}))
	return names
}
