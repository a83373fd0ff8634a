// Package delegate declares the tools that hand work to someone else: a subagent or the person. The gate carries them out.
package delegate

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

type taskInput struct {
	Prompt   string `json:"prompt"`
	ReadOnly bool   `json:"read_only"`
}

// Task returns task. It counts as read-only, so that several run at once: each of its subagent's calls is judged by itself.
func Task() tool.Tool {
	return tool.Tool{
		Tool: model.Tool{
			Name: "task",
			Description: "Give a large, self-contained piece of work to a subagent, and get its report. It shares your workspace and sees only the prompt. " +
				"Calls in one reply run at once.",
			Schema: json.RawMessage(`{"type":"object","properties":{"prompt":{"type":"string"},` +
				`"read_only":{"type":"boolean","description":"It may change nothing"}},"required":["prompt"],"additionalProperties":false}`),
		},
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
		Tool: model.Tool{
			Name:        "ask_user",
			Description: "Ask the user a question and wait for the answer. Only for a choice that is theirs and that you cannot work out.",
			Schema: json.RawMessage(`{"type":"object","properties":{"question":{"type":"string"},` +
				`"options":{"type":"array","items":{"type":"string"}}},"required":["question"],"additionalProperties":false}`),
		},
		ReadOnly: true,
		Prepare: tool.Typed(func(in questionInput) (tool.Action, error) {
			text := strings.TrimSpace(in.Question)
			if text == "" {
				return tool.Action{}, errors.New("question is empty")
			}
			for _, option := range in.Options {
				text += fmt.Sprint("\n- ", option)
			}
			return tool.Action{Need: tool.Never, Ask: &tool.Ask{Kind: session.KindQuestion, Text: text}}, nil
		}),
	}
}
