// Package custom runs the tools that a request defines: callbacks, code, and
// those that the caller runs itself. It may not decide whether a call is allowed.
package custom

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const (
	defaultTimeout = 30 * time.Second

	// maxReply bounds memory. The gate cuts what the model reads to [tool.MaxText], once it is masked.
	maxReply = 32 << 20
)

var errTooLong = fmt.Errorf("the result is over the limit of %d MiB", maxReply>>20)

// Tools makes the tools of a kit that has passed its check.
func Tools(k kit.Kit, secrets map[string]string, r *redact.Redactor) (tools []tool.Tool) {
	for _, def := range k.Tools {
		given := kit.Named(secrets, slices.AppendSeq(slices.Collect(maps.Values(def.Env)), maps.Values(def.Headers))...)
		def.Headers, def.Env = kit.FillAll(def.Headers, secrets), kit.FillAll(def.Env, secrets)
		if len(decode(def.Schema)) == 0 {
			def.Schema = json.RawMessage(`{"type":"object","properties":{},"additionalProperties":true}`)
		}
		tools = append(tools, tool.Tool{
			Tool:     model.Tool{Name: def.Name, Description: def.Description, Schema: def.Schema},
			ReadOnly: def.ReadOnly, Unchecked: !tool.Checkable(def.Schema),
			Prepare: func(input json.RawMessage) (tool.Action, error) {
				return Masking(prepare(def, k.Context, input), given, r), nil
			},
		})
	}
	return tools
}

// Masking keeps the values that a tool was given out of its results, though they may stand elsewhere.
func Masking(action tool.Action, given []string, r *redact.Redactor) tool.Action {
	if run := action.Run; run != nil && len(given) > 0 {
		action.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
			result, err := run(ctx, call)
			return tool.Masked(result, err, func(text string) string { return r.Own(text, given) })
		}
	}
	return action
}

func prepare(def kit.Tool, runContext, input json.RawMessage) tool.Action {
	if def.Kind == kit.Client {
		return tool.Action{Need: tool.Never, Ask: &tool.Ask{Kind: session.KindTool, Text: def.Name}}
	}
	return tool.Action{Need: tool.Never, Run: func(ctx context.Context, call tool.Call) (result tool.Result, err error) {
		limit := cmp.Or(time.Duration(def.TimeoutMS)*time.Millisecond, defaultTimeout)
		ctx, cancel := awake.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %g seconds", limit.Seconds()))
		defer cancel()
		if def.Kind == kit.Code {
			result.Text, err = runCode(ctx, sandbox.Host(call.Sandbox), def, input)
		} else {
			result.Text, err = callback{def, decode(runContext)}.run(ctx, call.ID, decode(input))
		}
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		return result, err
	}}
}

// Each of these programs reads a job on stdin, calls the job's main, and writes the result to descriptor 3.
var (
	//go:embed main.py
	pythonMain string
	//go:embed main.js
	nodeMain string
)

const (
	inherited  = "PATH HOME NODE_PATH LANG LANGUAGE LC_ALL LC_CTYPE TMPDIR TMP TEMP"
	maxPrinted = 8 << 10 // A failure shows this much of what the code printed.
)

// runCode sends the variables on stdin, because other commands can read a process's
// arguments and the environment that it started with.
func runCode(ctx context.Context, box sandbox.Sandbox, def kit.Tool, args json.RawMessage) (string, error) {
	job, err := json.Marshal(object{"code": def.Code, "env": def.Env, "args": args})
	if err != nil {
		return "", err
	}
	result, printed := tool.NewBuffer(maxReply), tool.NewBuffer(maxPrinted)
	process, err := box.Start(ctx, sandbox.Command{Script: script(def.Runtime), Input: bytes.NewReader(job), Output: result, Errors: printed})
	if err != nil {
		return "", err
	}
	defer process.Stop() // A child that the code left running would still hold its secrets.
	defer context.AfterFunc(ctx, process.Stop)()
	exit, err := process.Wait()
	switch {
	case err != nil || exit.Code != 0:
		return printed.String(), cmp.Or(err, fmt.Errorf("the code failed with exit code %d", exit.Code))
	case result.Total() == 0:
		return printed.String(), errors.New("the code exited before main returned")
	case result.Total() > maxReply:
		return "", errTooLong
	}
	return result.String(), nil
}

func script(runtime string) string {
	text := "exec env -i"
	for _, name := range append(strings.Fields(inherited), sandbox.NetworkVariables()...) {
		text += fmt.Sprintf(` ${%[1]s+"%[1]s=$%[1]s"}`, name)
	}
	program, source := "python3 -B -c", pythonMain
	if runtime == "node" {
		program, source = "node -e", nodeMain
	}
	return fmt.Sprintf("%s %s %s 3>&1 1>&2", text, program, sandbox.Quote(source))
}
