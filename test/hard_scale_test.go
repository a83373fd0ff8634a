//go:build hard

package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// job is work of some size, whose cost is the sum over the processes that it ran.
type job struct {
	*world
	cost
}

func (j *job) belay(args ...string) result {
	j.Helper()
	p := j.start(args...)
	used := p.meter()
	<-p.done // This may take longer than patience allows.
	j.cost = j.plus(used())
	return p.wait(0)
}

// serving counts a server's whole life.
func (j *job) serving(work func(*apiServer)) {
	s := j.serveAPI("all")
	used := s.meter()
	work(s)
	s.terminate()
	s.wait(0)
	j.cost = j.plus(used())
}

// scaled is a kind of job, at a size n.
type scaled struct {
	name  string
	usual int
	model func(n int, r modeltest.Request) reply
	work  func(j *job, n int)
}

func scaledJobs() []scaled {
	once := func(c func(n int) call) func(int, modeltest.Request) reply {
		return func(n int, r modeltest.Request) reply {
			if r.N == 0 {
				return calls(c(n))
			}
			return say("done")
		}
	}
	done := func(int, modeltest.Request) reply { return say("done") }
	turn := func(j *job, _ int) { j.belay(run("all", "go")...); j.belay("log", "s") }
	return []scaled{
		{"steps", 50, func(n int, r modeltest.Request) reply {
			if r.N == n {
				return say("done")
			}
			return calls(write(fmt.Sprint("f", r.N%10), fmt.Sprint(r.N)))
		}, func(j *job, n int) {
			turn(j, n)
			j.belay("export", "s", "-o", j.root+"/s.zip")
			j.belay("undo", "s")
		}},
		{"turns", 50, done, func(j *job, n int) {
			j.serving(func(s *apiServer) {
				s.create(args{})
				for seq := 0; n > 0; n-- {
					f := s.follow(fmt.Sprint("?after=", seq))
					s.prompt("go")
					seq = f.until("turn.finished").Seq
					f.body.Close()
					s.do(200, "GET /v1/sessions/s", nil)
				}
			})
		}},
		{"sessions", 100, done, func(j *job, n int) {
			j.serving(func(s *apiServer) {
				for i := range n {
					s.do(201, "POST /v1/sessions", args{"id": fmt.Sprint(i)})
					s.do(202, fmt.Sprintf("POST /v1/sessions/%d/prompts", i), args{"text": "go"})
					j.awaitRequests(i + 1)
				}
				j.equal("sessions", len(pages[event](s, "/v1/sessions?limit=100")), n)
			})
		}},
		{"files", 3000, func(_ int, r modeltest.Request) reply {
			return []reply{
				calls(use("grep", args{"pattern": "absent"}), use("glob", args{"pattern": "**/*.c"})),
				calls(bash(`for f in */*0; do echo more >> $f; done`)), say("done"),
			}[r.N]
		}, func(j *job, n int) {
			for i := range n {
				j.write(fmt.Sprint(i/50, "/", i), counted(50, fmt.Sprintf("line %%d of %d\n", i)))
			}
			turn(j, n)
			j.equal("changed files", strings.Count(j.belay("diff", "s").stdout, "+more"), n/10)
			j.belay("undo", "s")
		}},
		{"lines of output", 2_000_000, once(func(n int) call { return bash(fmt.Sprint("seq ", n)) }), turn},
		{"words of a reply", 20_000, func(n int, _ modeltest.Request) reply { return say(strings.Repeat("word ", n)) }, turn},
		{"lines of a rewritten file", 10_000, once(func(n int) call { return write("a", counted(n, "%d\nnew\n")) }), func(j *job, n int) {
			j.write("a", counted(n, "%d\nold\n"))
			turn(j, n)
			j.belay("diff", "s")
			j.belay("undo", "s")
		}},
	}
}

// TestHardScale allows for noise: ten times the job may take fifteen times the CPU time, where a square would take a hundred.
func TestHardScale(t *testing.T) {
	for _, s := range scaledJobs() {
		t.Run(s.name, func(t *testing.T) {
			var costs [2]cost
			var sent [2]int
			for i, n := range []int{s.usual, 10 * s.usual} {
				t.Run(fmt.Sprint(n), func(t *testing.T) {
					j := job{world: scriptedWorld(t, func(r modeltest.Request) reply { return s.model(n, r) })}
					s.work(&j, n)
					costs[i] = j.cost
					for _, r := range j.model.Requests() {
						sent[i] += len(r.Body)
					}
				})
			}
			t.Cleanup(func() {
				usual, large, growth := costs[0], costs[1], 15.0
				if s.name == "turns" { // Each turn reads the whole context back and sends it, so the bytes sent are the size of the job.
					growth = float64(sent[1]) / float64(sent[0])
				}
				t.Logf("%d: %v; ten times: %v; allowed: %.0f times", s.usual, usual, large, growth)
				if large.cpu.Seconds() > growth*usual.cpu.Seconds() || large.mib > 10*usual.mib {
					t.Error("the cost grows faster than the job")
				}
			})
		})
	}
}
