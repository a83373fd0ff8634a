// Package plan provides the update_plan tool. It may keep no state: the plan is
// the arguments of the session's last call, which the log already holds.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
)

type input struct {
	Plan []struct {
		Step   string `json:"step"`
		Status string `json:"status"`
	} `json:"plan"`
}

// Tool returns update_plan, whose result is the plan as a checklist.
func Tool() tool.Tool {
	return tool.Tool{
		Tool: tool.Declare(state.PlanTool, "Show the user your plan for a task of several steps. Send the whole plan each time, with one step in_progress.",
			`"plan":{"type":"array","items":{"type":"object","properties":{"step":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","completed"]}},"required":["step","status"],"additionalProperties":false}},"explanation":{"type":"string","description":"Why the plan changed"}`, "plan"),
		ReadOnly: true,
		Prepare:  tool.Typed(prepare),
	}
}

func prepare(in input) (tool.Action, error) {
	boxes := map[string]string{"pending": "[ ] ", "in_progress": "[>] ", "completed": "[x] "}
	lines := make([]string, len(in.Plan))
	for i, item := range in.Plan {
		step := strings.Join(strings.Fields(item.Step), " ")
		if step == "" {
			return tool.Action{}, fmt.Errorf("step %d of the plan is blank; describe it or leave it out", i+1)
		}
		lines[i] = boxes[item.Status] + step
	}
	result := tool.Result{Text: cmp.Or(strings.Join(lines, "\n"), "The plan is now empty.")}
	return tool.Action{Need: tool.Never, Run: func(context.Context, tool.Call) (tool.Result, error) { return result, nil }}, nil
}
