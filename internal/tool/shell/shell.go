// Package shell provides the tools that run commands: bash, and job for the
// commands that bash started in the background.
package shell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

// The schemas state these too.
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
	table := &jobs{}
	return []tool.Tool{{
		Tool:    declareBash(bashDescription, bashProperties),
		Prepare: tool.Typed(func(in bashInput) (tool.Action, error) { return prepareBash(table, in, false) }),
	}, jobTool(table)}
}

// ConfinedTools is [Tools] for a session whose sandbox confines commands. Its
// bash tells the model so, and has arguments that ask for more access.
func ConfinedTools() []tool.Tool {
	table := &jobs{}
	return []tool.Tool{{
		Tool: declareBash(bashDescription+confinedDescription, bashProperties+accessProperties),
		Prepare: tool.Typed(func(in confinedInput) (tool.Action, error) {
			action, err := prepareBash(table, in.bashInput, true)
			if err == nil {
				action.Access, err = in.access()
			}
			return action, err
		}),
	}, jobTool(table)}
}

func declareBash(description, properties string) model.Tool {
	schema := `{"type":"object","properties":{` + properties + `},"required":["command"],"additionalProperties":false}`
	return model.Tool{Name: "bash", Description: description, Schema: json.RawMessage(schema)}
}

func jobTool(table *jobs) tool.Tool {
	return tool.Tool{
		Tool:    model.Tool{Name: "job", Description: jobDescription, Schema: json.RawMessage(jobSchema)},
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
