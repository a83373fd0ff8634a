package shell

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

// command is what a call of bash asks to run.
type command struct {
	script   string
	timeout  time.Duration // zero for none
	confined bool
}

// run is a started command. How it ended may be read once done is closed.
type run struct {
	process sandbox.Process
	began   time.Time
	timeout time.Duration
	done    chan struct{}

	exit     sandbox.Exit
	err      error
	timedOut bool
	hint     string // for a failure that looks like the sandbox's doing

	refused *refusals // It can be read at any time.
}

// start runs a command with the access that its call was allowed.
func start(ctx context.Context, call tool.Call, cmd command, output io.Writer) (*run, error) {
	var seen *tool.Buffer
	if cmd.confined {
		seen = tool.NewBuffer(hintWindow)
		output = io.MultiWriter(seen, output)
	}
	refused := &refusals{}
	process, err := call.Sandbox.Start(ctx, sandbox.Command{
		Script: cmd.script, Env: unattended(), Call: call.ID, Access: call.Access, Refused: refused.add, Output: output,
	})
	if err != nil {
		return nil, err
	}
	r := &run{process: process, began: time.Now(), timeout: cmd.timeout, done: make(chan struct{}), refused: refused}
	go func() {
		defer close(r.done)
		r.wait()
		if cmd.confined {
			if refusal, ok := missingLogin(seen.String(), call.Access); ok {
				refused.add(refusal)
			}
			explainDenials(process, seen.String(), refused)
			r.hint = hint(seen.String(), r.failure() != nil, call.Sandbox.Dir(), call.Access)
		}
	}()
	return r, nil
}

func (r *run) wait() {
	if r.timeout == 0 {
		r.exit, r.err = r.process.Wait()
		return
	}
	timer := awake.AfterFunc(r.timeout, r.process.Stop)
	r.exit, r.err = r.process.Wait()
	if r.timedOut = !timer.Stop(); r.timedOut {
		r.process.Stop() // the shell may have gone ahead of its children
	}
}

// notes gives what the sandbox has refused since it was last asked or, failing that, a guess
// from the output of a command that has ended.
func (r *run) notes() string { return cmp.Or(r.refused.take(), r.hint) }

// stop returns once the command is gone and writes no more output.
func (r *run) stop() {
	r.process.Stop()
	<-r.done
}

// failure says how the command ended, unless it succeeded.
func (r *run) failure() error {
	switch {
	case r.timedOut:
		return fmt.Errorf("timed out after %g seconds and was stopped", r.timeout.Seconds())
	case r.err != nil:
		return r.err
	case r.exit.Signal != "":
		return fmt.Errorf("exit code %d (%s)", r.exit.Code, r.exit.Signal)
	case r.exit.Code != 0:
		return fmt.Errorf("exit code %d", r.exit.Code)
	}
	return nil
}
