// Package delegate declares the tools that hand work to a subagent or to the person.
// It may not carry their calls out, which the gate does.
package delegate

import (
	"errors"
	"strings"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

type taskInput struct {
	Prompt   string `json:"prompt"`
	ReadOnly bool   `json:"read_only"`
}

// Task returns the task tool. The tool counts as read-only so that several run at once, and each call of a subagent is judged by itself.
func Task() tool.Tool {
	return tool.Tool{
		Tool: tool.Declare("task", "Give a large, self-contained piece of work to a subagent, and get its report. It shares your workspace and sees only the prompt. "+
			"Calls in one reply run at once.",
			`"prompt":{"type":"string"},`+
				`"read_only":{"type":"boolean","description":"It may change nothing"}`, "prompt"),
		ReadOnly: true,
		Prepare: tool.Typed(func(in taskInput) (tool.Action, error) {
			return tool.Action{Need: tool.Never, Task: &tool.Task{Prompt: in.Prompt, ReadOnly: in.ReadOnly}}, state.CheckPrompt(in.Prompt)
		}),
	}
}

type questionInput struct {
	Question string   `json:"question"`
	Options  []string `json:"options"`
}

// AskUser returns ask_user.
func AskUser() tool.Tool {
	return tool.Tool{
		Tool: tool.Declare("ask_user", "Ask the user a question and wait for the answer. Only for a choice that is theirs and that you cannot work out.",
			`"question":{"type":"string"},`+
				`"options":{"type":"array","items":{"type":"string"}}`, "question"),
		ReadOnly: true,
		Prepare: tool.Typed(func(in questionInput) (tool.Action, error) {
			text := strings.TrimSpace(in.Question)
			if text == "" {
				return tool.Action{}, errors.New("question is empty")
			}
			for _, option := range in.Options {
				text += "\n- " + option
			}
			return tool.Action{Need: tool.Never, Ask: &tool.Ask{Kind: session.KindQuestion, Text: text}}, nil
		}),
	}
}
