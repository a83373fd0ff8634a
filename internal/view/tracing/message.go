package tracing

import (
	"fmt"

	"github.com/belay/belay/model"
)

// message is an input or the output of a request to a model.
type message struct {
	role, text string
	answers    string // A tool's message answers the call with this ID.
	calls      []model.Part
	stop       model.Stop // Only an output has a stop.
}

// setMessages records the messages of a side, "input" or "output", twice: flat as
// OpenInference has them, and as the JSON that the GenAI conventions define.
func (s *Span) setMessages(side string, messages ...message) {
	list := document{}
	for i, m := range messages {
		at := fmt.Sprintf("llm.%s_messages.%d.message.", side, i)
		s.set(at+"role", content(m.role))
		if m.text != "" {
			s.set(at+"content", clip(m.text))
		}
		var parts []fields
		if m.answers != "" {
			s.set(at+"tool_call_id", content(m.answers))
			parts = append(parts, fields{"type": "tool_call_response", "id": m.answers, "response": clip(m.text)})
		} else if m.text != "" {
			parts = append(parts, fields{"type": "text", "content": clip(m.text)})
		}
		for j, call := range m.calls {
			at := fmt.Sprintf("%stool_calls.%d.tool_call.", at, j)
			s.set(at+"id", content(call.Call))
			s.set(at+"function.name", content(call.Tool))
			s.set(at+"function.arguments", clip(string(call.Input)))
			parts = append(parts, fields{"type": "tool_call", "id": call.Call, "name": call.Tool, "arguments": clipObject(call.Input)})
		}
		entry := fields{"role": m.role, "parts": append([]fields{}, parts...)}
		if side == "output" {
			entry["finish_reason"] = m.finishReason()
		}
		list = append(list, entry)
	}
	s.set("gen_ai."+side+".messages", list)
}

// finishReason returns the GenAI conventions' word for why a reply stopped.
func (m message) finishReason() string {
	switch {
	case m.stop == model.StopLength:
		return "length"
	case m.stop == model.StopRefusal:
		return "content_filter"
	case len(m.calls) > 0:
		return "tool_call"
	case m.stop == model.StopAborted:
		return "error"
	}
	return "stop"
}
