//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// result is what a scenario measured, in milliseconds and megabytes.
type result map[string]float64

var scenarios = map[string]func(*sandbox) (result, error){
	"start": benchStart, "stored": benchStored, "tls": benchTLS, "step": benchStep, "shell": benchShell,
	"growth": benchGrowth, "stream": benchStream, "flood": benchFlood, "repository": benchRepository, "binary": benchBinary,
	"large": benchLarge, "gobuild": benchGoBuild, "npm": benchNPM, "unpack": benchUnpack, "remove": benchRemove,
}

const timeout = 200 * time.Second // The timeout is for one process.

const prompt = "Do the task."

// step is a reply, and text that the agent's next request must show for it.
type step struct {
	reply
	want string
}

// outcome is a finished run.
type outcome struct {
	transcript
	peakRSS int64
	started time.Time
}

// runSteps plays the steps and then a final answer. It fails unless the agent
// carried out every step and exited with status 0.
func (b *sandbox) runSteps(argv []string, steps []step) (outcome, error) {
	var running atomic.Pointer[process]
	var wrong atomic.Pointer[string]
	p, err := b.start(argv, prompt, func(n int, req *request) reply {
		if n > 0 && n <= len(steps) && !strings.Contains(req.lastResult(), steps[n-1].want) {
			wrong.CompareAndSwap(nil, new(fmt.Sprintf("step %d gave %.300s", n, req.lastResult())))
		}
		if n < len(steps) && wrong.Load() == nil {
			return steps[n].reply
		}
		if p := running.Load(); p != nil {
			p.sample() // The agent may be gone before the next timed sample.
		}
		return say("Done.")
	})
	if err != nil {
		return outcome{}, err
	}
	running.Store(p)
	rss := p.finish()
	o := outcome{b.transcript(), rss, p.started}
	switch broken := slices.IndexFunc(o.exchanges, func(ex exchange) bool { return ex.prefixBreak != "" }); {
	case broken >= 0: // A provider's cache would miss, which costs more than any step saves.
		err = fmt.Errorf("request %d does not extend the last: %s", broken, o.exchanges[broken].prefixBreak)
	case len(o.errors) > 0:
		err = errors.New("request refused: " + o.errors[0])
	case wrong.Load() != nil:
		err = errors.New(*wrong.Load())
	case p.timedOut:
		err = fmt.Errorf("timed out after %v and %d of %d steps", timeout, len(o.gaps()), len(steps))
	case !p.cmd.ProcessState.Success() || len(o.exchanges) != len(steps)+1:
		err = fmt.Errorf("%v after %d requests: %s", p.cmd.ProcessState, len(o.exchanges), p.lastOutput())
	}
	return o, err
}

// reads makes n files of the given size, and a step to read each. The calls
// all differ because some agents stop a run that repeats itself.
func (b *sandbox) reads(n, size int) ([]step, error) {
	steps := make([]step, n)
	for i := range steps {
		path, mark := fmt.Sprintf("%s/data/%04d.txt", b.work, i), fmt.Sprintf("mark-%04d", i)
		line := fmt.Sprintf("%s %s\n", mark, strings.Repeat("word ", 11)[:53]) // The line has 64 bytes.
		if err := writeFile(path, strings.Repeat(line, size/len(line))); err != nil {
			return nil, err
		}
		steps[i] = step{use("read", path), mark}
	}
	return steps, nil
}

// benchStart times runs of one request and one answer. The first run makes the HOME, and does not count.
func benchStart(b *sandbox) (result, error) {
	var first []time.Duration
	var rss []int64
	for range 1 + 11 {
		o, err := b.runSteps(b.profile.Argv, nil)
		if err != nil {
			return nil, err
		}
		first, rss = append(first, o.exchanges[0].arrived.Sub(o.started)), append(rss, o.peakRSS)
	}
	return result{"first": ms(median(first[1:])), "memory": mb(median(rss[1:]))}, nil
}

func benchStep(b *sandbox) (result, error) {
	steps, err := b.reads(200, 64)
	if err != nil {
		return nil, err
	}
	return b.timeSteps(steps)
}

func benchShell(b *sandbox) (result, error) {
	steps := []step{{use("shell", "echo $((6*7))-works"), "42-works"}} // The output of true could not show that the tool works.
	for i := range 200 - 1 {
		steps = append(steps, step{reply: use("shell", fmt.Sprint("true ", i))})
	}
	return b.timeSteps(steps)
}

// benchGrowth reports the median overhead of the ten steps up to the thousandth.
func benchGrowth(b *sandbox) (result, error) {
	steps, err := b.reads(1000, 2048)
	if err != nil {
		return nil, err
	}
	o, err := b.runSteps(b.profile.Argv, steps)
	if err != nil {
		return nil, err
	}
	return result{"last": ms(median(o.gaps()[990:])), "memory": mb(o.peakRSS)}, nil
}

// benchStream times a long reply that ends in a tool call, from its first byte
// to the next request. An earlier step takes the tool's first-use cost.
func benchStream(b *sandbox) (result, error) {
	steps, err := b.reads(2, 64)
	if err != nil {
		return nil, err
	}
	n := 100_000
	steps[1].deltas = slices.Repeat([]string{" tok"}, n)
	o, err := b.runSteps(b.profile.Argv, steps)
	if err != nil {
		return nil, err
	}
	if !o.last.has(strings.Repeat(" tok", n-1)) {
		return nil, errors.New("the next request lacks the streamed text")
	}
	return result{"time": ms(o.gaps()[1])}, nil
}

func (b *sandbox) timeSteps(steps []step) (result, error) {
	o, err := b.runSteps(b.profile.Argv, steps)
	if err != nil {
		return nil, err
	}
	return result{"median": ms(median(o.gaps())), "p99": ms(quantile(o.gaps(), 0.99))}, nil
}

func benchFlood(b *sandbox) (result, error) {
	command := fmt.Sprintf("yes %s | head -c 500000000; echo $((6*7))-printed", strings.Repeat("x", 99))
	var o outcome
	ran := make(chan error)
	go func() {
		var err error
		o, err = b.runSteps(b.profile.Argv, []step{{use("shell", command), "42-printed"}})
		ran <- err
	}()
	for shared := int64(0); ; shared = max(shared, treePSS()) {
		select {
		case err := <-ran:
			return result{"memory": mb(o.peakRSS), "shared": mb(shared)}, err
		case <-time.After(sampleEvery):
		}
	}
}

func benchBinary(b *sandbox) (result, error) {
	info, err := os.Stat(b.command(b.profile.Argv, "").Path)
	if err != nil {
		return nil, err
	}
	return result{"size": mb(info.Size())}, nil
}
