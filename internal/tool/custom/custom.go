// Package custom runs the tools that a request defines: callbacks, code, and
// those that the caller runs itself.
package custom

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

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
			ReadOnly: def.ReadOnly, Unchecked: !checkable(def.Schema),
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
			if result.Text = r.Own(result.Text, given); err != nil {
				if masked := r.Own(err.Error(), given); masked != err.Error() {
					err = errors.New(masked)
				}
			}
			return result, err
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

// checkable reports whether the gate can check arguments against a schema. References are
// left to the tool, since a loop of them would overflow the validator's stack.
func checkable(schema []byte) bool {
	plain, _ := json.Marshal(decode(schema)) // with no key hidden by escapes
	var parsed jsonschema.Schema
	if bytes.Contains(plain, []byte(`"$ref"`)) || bytes.Contains(plain, []byte(`"$dynamicRef"`)) || json.Unmarshal(schema, &parsed) != nil {
		return false
	}
	_, err := parsed.Resolve(nil)
	return err == nil && slices.Contains([]string{"", "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"}, parsed.Schema)
}
