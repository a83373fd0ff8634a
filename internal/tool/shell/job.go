package shell

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/tool"
)

type jobInput struct {
	ID     string  `json:"id"`
	Action string  `json:"action"`
	Wait   float64 `json:"wait"`
}

func prepareJob(table *jobs, in jobInput) (tool.Action, error) {
	if in.Wait < 0 {
		return tool.Action{}, errors.New("wait is negative")
	}
	return tool.Action{Need: tool.Never, Contained: true, Run: func(ctx context.Context, _ tool.Call) (tool.Result, error) {
		j, err := table.find(in.ID)
		if err != nil {
			return tool.Result{}, err
		}
		if in.Action == "stop" {
			j.stop()
			return j.report(), nil
		}
		select {
		case <-j.run.done:
		case <-time.After(seconds(in.Wait)):
		case <-ctx.Done():
		}
		if err := ctx.Err(); err != nil {
			return tool.Result{}, err
		}
		return j.report(), nil
	}}, nil
}

// jobs is the background commands of one owner of a session.
type jobs struct {
	mu   sync.Mutex
	byID map[string]*job
}

func (t *jobs) start(ctx context.Context, call tool.Call, cmd command) (tool.Result, error) {
	j := &job{unread: call.Collect()}
	var err error
	if j.run, err = start(ctx, call, cmd, j); err != nil {
		return tool.Result{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// A counter would give an earlier owner's IDs, which the model still
	// remembers, to other commands. So could call IDs: some providers reuse them.
	for j.id == "" || t.byID[j.id] != nil {
		j.id = "job-" + strings.ToLower(rand.Text()[:6])
	}
	t.byID[j.id] = j
	return tool.Result{Text: "Started " + j.id + ". Use the job tool to read its output or stop it.", Background: true}, nil
}

func (t *jobs) find(id string) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.byID[id]; j != nil {
		return j, nil
	}
	known := ""
	if len(t.byID) > 0 {
		known = "; the current jobs are " + strings.Join(slices.Sorted(maps.Keys(t.byID)), ", ")
	}
	return nil, fmt.Errorf("no job %q: background commands end when a session parks or restarts%s", id, known)
}

// job is one background command.
type job struct {
	id  string
	run *run

	mu      sync.Mutex
	unread  tool.Collector
	stopped bool // No process of the job is left.
	cut     bool // The job was still running when it was stopped.
}

// Write takes the command's output.
func (j *job) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.unread.Write(p)
}

func (j *job) running() bool {
	select {
	case <-j.run.done:
		return false
	default:
		return true
	}
}

func (j *job) stop() {
	cut := j.running()
	j.run.stop()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stopped = true
	j.cut = j.cut || cut
}

// report takes the unread output, and ends it with the job's status. A job
// that failed is news, not a failure of the call that asked.
func (j *job) report() tool.Result {
	j.mu.Lock()
	defer j.mu.Unlock()
	ended := !j.running() // The state is read first, so that a job which is said to have ended has no output left.
	status, alive := j.status(ended)
	text := j.unread.Take(ended)
	switch {
	case text == "":
		status += "; no new output"
	case !strings.HasSuffix(text, "\n"):
		text += "\n"
	}
	takeNotes := j.run.refused.take
	if ended && !j.cut {
		takeNotes = j.run.notes
	}
	if notes := takeNotes(); notes != "" {
		text += notes + "\n"
	}
	return tool.Result{Text: text + "[" + j.id + " " + status + "]", Background: alive}
}

func (j *job) status(ended bool) (status string, alive bool) {
	switch {
	case !ended:
		// The age tells the model, and the check for loops, that waiting is not repeating.
		return "is running, " + time.Since(j.run.began).Round(time.Second).String() + " so far", true
	case j.cut:
		return "was stopped", false
	}
	status = "ended: exit code 0"
	if err := j.run.failure(); err != nil {
		status = "ended: " + err.Error()
	}
	switch {
	case !j.run.exit.Lingering || j.run.timedOut:
		return status, false
	case j.stopped:
		return status + "; the processes that it left were stopped", false
	}
	return status + "; it left processes running, whose output is dropped and which stop would end", true
}
