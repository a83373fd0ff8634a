// Package shell provides the tools that run commands: bash, and job for the
// commands that bash started in the background. It may start processes only through the call's sandbox.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

// The schemas state these values too.
const (
	defaultTimeout = 120 * time.Second
	maxTimeout     = time.Hour
)

const (
	bashDescription = "Run a shell command. Each call is a fresh shell in the workspace, with no stdin, terminal, editor or pager. " +
		"Returns stdout and stderr; long output is saved to a file."
	bashProperties = `"command":{"type":"string"},` +
		`"timeout":{"type":"number","description":"Seconds; default 120, at most 3600"},` +
		`"background":{"type":"boolean","description":"Return a job id at once, with no default timeout. For servers"},` +
		`"no_undo":{"type":"boolean","description":"Only when a result says so"}`
)

// Tools returns bash and job. They share a table of background commands, so
// each owner of a session needs a set of its own.
func Tools() []tool.Tool {
	table := &jobs{byID: map[string]*job{}}
	return []tool.Tool{{
		Tool:    tool.Declare("bash", bashDescription, bashProperties, "command"),
		Prepare: tool.Typed(func(in bashInput) (tool.Action, error) { return prepareBash(table, in, false) }),
	}, jobTool(table)}
}

// ConfinedTools is [Tools] for a session whose sandbox confines commands. Its
// bash tells the model so, and has arguments that ask for more access.
func ConfinedTools() []tool.Tool {
	table := &jobs{byID: map[string]*job{}}
	return []tool.Tool{{
		Tool: tool.Declare("bash", bashDescription+confinedDescription, bashProperties+accessProperties, "command"),
		Prepare: tool.Typed(func(in confinedInput) (tool.Action, error) {
			action, err := prepareBash(table, in.bashInput, true)
			if err == nil {
				action.Access, err = in.access()
			}
			return action, err
		}),
	}, jobTool(table)}
}

func jobTool(table *jobs) tool.Tool {
	return tool.Tool{
		Tool: tool.Declare("job", "Read a background command's status and its output since the last read, or stop it.",
			`"id":{"type":"string"},"action":{"type":"string","enum":["read","stop"]},`+
				`"wait":{"type":"number","description":"Seconds that read waits for it to end; default 0"}`, "id", "action"),
		Prepare: tool.Typed(func(in jobInput) (tool.Action, error) { return prepareJob(table, in) }),
	}
}

type bashInput struct {
	Command    string  `json:"command"`
	Timeout    float64 `json:"timeout"`
	Background bool    `json:"background"`
	NoUndo     bool    `json:"no_undo"`
}

func prepareBash(table *jobs, in bashInput, confined bool) (tool.Action, error) {
	switch {
	case strings.TrimSpace(in.Command) == "":
		return tool.Action{}, errors.New("command is empty")
	case strings.ContainsRune(in.Command, 0):
		return tool.Action{}, errors.New(`command contains a NUL byte; to produce one, use printf '\0'`)
	case in.Timeout < 0:
		return tool.Action{}, errors.New("timeout is negative")
	}
	cmd := command{script: in.Command, timeout: seconds(in.Timeout), confined: confined}
	return tool.Action{Command: in.Command, Access: sandbox.Access{NoUndo: in.NoUndo}, Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
		if in.Background {
			return table.start(ctx, call, cmd)
		}
		return runForeground(ctx, call, cmd)
	}}, nil
}

// seconds caps a value rather than refuse it, since models used to other
// agents give milliseconds and the command would mostly finish anyway.
func seconds(n float64) time.Duration {
	return time.Duration(min(n, maxTimeout.Seconds()) * float64(time.Second))
}

func runForeground(ctx context.Context, call tool.Call, cmd command) (tool.Result, error) {
	if cmd.timeout == 0 {
		cmd.timeout = defaultTimeout
	}
	r, err := start(ctx, call, cmd, call.Output)
	if err != nil {
		return tool.Result{}, err
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		r.stop()
		return tool.Result{}, ctx.Err()
	}
	if r.timedOut {
		return tool.Result{Text: r.notes()}, fmt.Errorf("%w; if it needs longer, raise timeout (at most %g) or set background",
			r.failure(), maxTimeout.Seconds())
	}
	if r.exit.Lingering {
		return tool.Result{Text: strings.TrimSpace(r.notes() + "\n" + lingeringNote), Background: true}, r.failure()
	}
	return tool.Result{Text: r.notes()}, r.failure()
}

const lingeringNote = "[Processes were left running. Their further output is dropped, and they end when the session parks or restarts.]"

// command is what a call of bash asks to run.
type command struct {
	script   string
	timeout  time.Duration // Zero means no timeout.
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

	exit        sandbox.Exit
	err         error
	timedOut    bool
	hint        string // The hint explains a failure that seems to be the sandbox's doing.
	differences string // These notes say how the result may differ from a run by hand.

	refused *refusals // The refusals can be read at any time.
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
			explainMissingLogin(end.output, call.Access, refused)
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
	r.timedOut = !timer.Stop()
	if r.timedOut {
		r.process.Stop() // The shell may have ended before its children.
	}
}

// notes gives what the sandbox has refused since it was last asked or, failing that, a guess
// from the output of a command that has ended. Any differences from a run by hand follow.
func (r *run) notes() string {
	return strings.Trim(cmp.Or(r.refused.take(), r.hint)+"\n"+r.differences, "\n")
}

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
