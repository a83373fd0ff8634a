package test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// TestKillAtRandom runs BELAY_TEST_SEEDS seeds. A seed fixes the choices and
// not the scheduler, so a failure may take a few runs of its seed to recur.
func TestKillAtRandom(t *testing.T) {
	t.Parallel()
	for seed := range seeds(t, 4, 10) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			o := &killedSession{
				world: scriptedWorld(t, followPlan), random: rand.New(rand.NewPCG(seed, 0)),
				approve: []string{"all", "ask"}[seed%2], kills: 6, answers: map[string]string{},
			}
			o.write("input", "some input\n")
			o.write("edited", "END\n")
			for o.advance() {
			}
			o.check()
		})
	}
}

// plan is the model's calls, step by step. A call that has an effect puts its
// own ID into a file, once each time that it runs.
func plan() [][]call {
	named := func(id string, c call) call { c.ID = id; return c }
	effect := func(id, then string) call { return named(id, bash("echo "+id+" >> effects; echo working; "+then)) }
	return [][]call{
		{read("input"), read("edited"), use("glob", args{"pattern": "*"}), use("grep", args{"pattern": "input"})},
		{effect("fx_slow", "sleep 0.05"), named("fx_write", write("written", "fx_write\n")), read("input")},
		{named("fx_edit", use("edit", args{"path": "edited", "old_text": "END", "new_text": "fx_edit END"})), effect("fx_daemon", "setsid sleep 600 & sleep 600 &")},
		{read("input"), effect("fx_quick", ":"), effect("fx_last", "sleep 0.01")},
	}
}

// followPlan keeps no state, so a request that is sent again gets the same reply.
func followPlan(r modeltest.Request) reply {
	step := 0
	for _, m := range r.Messages {
		step += min(len(m.Calls), 1)
	}
	if step == len(plan()) {
		return say("The work is done.")
	}
	return reply{Reasoning: "What next?", Text: "On to the next step.", Calls: plan()[step]}
}

// killedSession takes a session through the plan while its processes are killed.
type killedSession struct {
	*world
	random  *rand.Rand
	approve string
	kills   int // kills is how many kills are left.

	shown   []string          // shown holds the events that were printed.
	inputs  []string          // inputs holds the steering and follow-ups that were acknowledged.
	answers map[string]string // answers holds the decisions that were acknowledged, by approval.
}

// advance does what a person would do next, and reports whether there was anything to do.
func (o *killedSession) advance() bool {
	log := events(decodeLines[event](o.world, o.start("log", "--json", "s").wait(0, 1).stdout))
	started, ended := log.of("turn.started"), log.of("turn.finished")
	if len(started) == 0 {
		o.attempt(run(o.approve, "--json", "do the work"))
		return true
	}
	open := len(started) > len(ended)
	if !open && ended[len(ended)-1].Outcome == "completed" && log.queued() == 0 {
		return false
	}
	if len(log) > 500 || o.Failed() {
		o.Fatalf("the session is getting nowhere: %+v", log)
	}
	if open && o.kills > 0 && o.random.IntN(3) == 0 {
		text := fmt.Sprintf("input-%d.", len(o.inputs))
		o.belay(0, []string{"steer", "queue"}[o.random.IntN(2)], "s", text)
		o.inputs = append(o.inputs, text)
	}
	o.answer(log)

	if !open && log.queued() == 0 || open && !log.parked() && o.random.IntN(4) == 0 {
		o.attempt(run(o.approve, "--json", "go on"))
	} else {
		o.attempt([]string{"resume", "--json", "s"})
	}
	return true
}

// queued counts the inputs that have not been delivered.
func (es events) queued() int {
	n := len(es.of("input.queued"))
	for _, e := range es {
		n -= len(e.Inputs)
		if seq, ok := e.Input.(float64); ok && seq > 0 {
			n--
		}
	}
	return n
}

func (es events) parked() (parked bool) {
	for _, e := range es {
		if strings.HasPrefix(e.Type, "turn.") {
			parked = e.Type == "turn.parked"
		}
	}
	return parked
}

func (o *killedSession) answer(log events) {
	for _, e := range log.of("approval.requested") {
		if slices.ContainsFunc(log.of("approval.resolved"), func(r event) bool { return r.Approval == e.Approval }) {
			continue
		}
		command, decision := "approve", "allow"
		if o.random.IntN(6) == 0 {
			command, decision = "deny", "deny"
		}
		o.belay(0, command, e.Approval)
		o.answers[e.Approval] = decision
	}
}

// attempt runs belay, and kills it at a random moment while there are kills left.
func (o *killedSession) attempt(args []string) {
	requests, effects := len(o.model.Requests()), o.effects()
	p := o.start(args...)
	if o.kills > 0 {
		lines, delay := 1+o.random.IntN(30), o.random.Int64N(int64(3*time.Millisecond))
		moment := func() bool { return strings.Count(p.stdout.String(), "\n") >= lines }
		switch o.random.IntN(6) {
		case 0:
			moment = func() bool { return len(o.model.Requests()) > requests }
		case 1, 2:
			moment = func() bool { return o.effects() != effects }
		case 3: // while it starts up and recovers
			moment, delay = func() bool { return true }, delay*20
		}
		o.await("the moment to kill", func() bool { return p.exited() || moment() })
		time.Sleep(time.Duration(delay))
		p.kill()
	}
	r := p.wait(0, 1, 3, killed)
	switch code := p.cmd.ProcessState.ExitCode(); {
	case code == killed:
		o.kills--
	case code == 1 && !strings.Contains(r.stderr, "crashed three times"):
		o.Fatalf("%q failed: %s", args, r.stderr)
	}
	o.Logf("%q: exit %d after %d lines", args, p.cmd.ProcessState.ExitCode(), strings.Count(r.stdout, "\n"))
	for line := range strings.Lines(r.stdout) {
		if !strings.HasPrefix(line, `{"type":"delta"`) {
			o.shown = append(o.shown, line)
		}
	}
	o.awaitNoProcesses()
}

func (o *killedSession) effects() string {
	return o.read("effects") + o.read("written") + o.read("edited")
}

func (o *killedSession) check() {
	log := o.checkedLog()
	o.has(o.belay(0, "log", "--json", "s").stdout, o.shown...)
	for _, text := range o.inputs {
		o.equal("times the model got "+text, strings.Count(o.seen(), text), 1)
	}
	allowed := map[string]bool{}
	for _, e := range log.of("approval.resolved") {
		o.equal("the decision on "+e.Approval, e.Decision, cmp.Or(o.answers[e.Approval], "cancelled"))
		delete(o.answers, e.Approval)
		allowed[e.Call] = e.Decision == "allow"
	}
	o.equal("answers that were lost", len(o.answers), 0)

	o.equal("results", len(log.of("call.finished")), len(slices.Concat(plan()...)))
	for _, e := range log.of("call.finished") {
		if !strings.HasPrefix(e.Call, "fx_") {
			continue
		}
		times := strings.Count(o.effects(), e.Call)
		if times > 1 || e.Status != "unknown" && (times == 1) != (e.Status == "ok") {
			o.Errorf("%s took effect %d times, and is logged as %s: %s", e.Call, times, e.Status, e.Output)
		}
		if times > 0 && o.approve == "ask" && !allowed[e.Call] {
			o.Errorf("%s ran without approval", e.Call)
		}
	}
}
