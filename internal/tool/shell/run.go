package shell

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

// command is what a call of bash asks to run.
type command struct {
	script   string
	timeout  time.Duration // zero for none
	confined bool
}

// linger is how long to wait for what the command's shell leaves behind. It must not use up a short timeout.
func (c command) linger() time.Duration {
	const usual = 250 * time.Millisecond
	if c.timeout == 0 {
		return usual
	}
	return min(usual, c.timeout/4)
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

	differences string // It says how its result may differ from that by hand.

	refused *refusals // It can be read at any time.
}

// start runs a command with the access that its call was allowed.
func start(ctx context.Context, call tool.Call, cmd command, output io.Writer) (*run, error) {
	seen, refused := tool.NewBuffer(hintWindow), &refusals{}
	process, err := call.Sandbox.Start(ctx, sandbox.Command{
		Script: cmd.script, Env: unattended(), Unlisted: needsUnlisting(cmd.script), Linger: cmd.linger(),
		Call: call.ID, Access: call.Access, Refused: refused.add, Output: io.MultiWriter(seen, output),
	})
	if err != nil {
		return nil, err
	}
	r := &run{process: process, began: time.Now(), timeout: cmd.timeout, done: make(chan struct{}), refused: refused}
	go func() {
		defer close(r.done)
		r.wait()
		end := ending{command: cmd, process: process, output: seen.String(), failed: r.failure() != nil}
		r.differences = end.differences()
		if cmd.confined {
			if refusal, ok := missingLogin(end.output, call.Access); ok {
				refused.add(refusal)
			}
			explainDenials(process, end.output, refused)
			r.hint = hint(end.output, end.failed, call.Sandbox.Dir(), call.Access)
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
// from the output of a command that has ended. Any differences from a run by hand follow.
func (r *run) notes() string { return joinNotes(cmp.Or(r.refused.take(), r.hint), r.differences) }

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
