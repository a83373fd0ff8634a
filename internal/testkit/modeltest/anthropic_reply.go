package modeltest

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

const anthropicRedacted = "[redacted]"

// anthropicSign returns a signature that ties thinking to the tools and messages that precede it.
func anthropicSign(model string, before Request, thinking string) string {
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%q%q", model, thinking)
	if strings.Contains(model, "-5-1") || strings.Contains(model, "-5-5") {
		sum.Write(before.rawTools)
		for _, m := range before.Messages {
			sum.Write(m.Raw)
		}
	}
	return base64.StdEncoding.EncodeToString(sum.Sum(nil))
}

func renderAnthropic(r Reply, req Request) (content, end []event) {
	var asked struct{ Model string }
	_ = json.Unmarshal(req.Body, &asked) // The body has been parsed before.
	prompt, output := r.usage(req)
	usage := func(output int) object {
		return object{"input_tokens": prompt - r.Cached, "cache_read_input_tokens": r.Cached, "cache_creation_input_tokens": 0, "output_tokens": output}
	}
	content = []event{
		anthropicEvent("message_start", object{"message": object{
			"id": fmt.Sprint("msg_", req.N), "type": "message", "role": "assistant", "model": asked.Model,
			"content": []object{}, "stop_reason": nil, "stop_sequence": nil, "usage": usage(1),
		}}),
		anthropicEvent("ping", object{}),
	}
	content = append(content, anthropicBlocks(r, anthropicSign(asked.Model, req, r.Reasoning))...)

	stop := "end_turn"
	if len(r.Calls) > 0 {
		stop = "tool_use"
	}
	stop = cmp.Or(map[string]string{"length": "max_tokens", "content_filter": "refusal"}[r.Finish], r.Finish, stop)
	return content, []event{
		// The input is counted again, as it is by the real API.
		anthropicEvent("message_delta", object{"delta": object{"stop_reason": stop, "stop_sequence": nil}, "usage": usage(output)}),
		anthropicEvent("message_stop", object{}),
	}
}

func anthropicBlocks(r Reply, signature string) (events []event) {
	index := 0
	block := func(start object, deltas ...object) {
		events = append(events, anthropicEvent("content_block_start", object{"index": index, "content_block": start}))
		for _, d := range deltas {
			events = append(events, anthropicEvent("content_block_delta", object{"index": index, "delta": d}))
		}
		events = append(events, anthropicEvent("content_block_stop", object{"index": index}))
		index++
	}
	deltas := func(kind, field, text string) (out []object) {
		for _, word := range words(text) {
			out = append(out, object{"type": kind, field: word})
		}
		return out
	}
	if r.Reasoning == anthropicRedacted {
		block(object{"type": "redacted_thinking", "data": signature})
	} else if r.Reasoning != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""},
			append(deltas("thinking_delta", "thinking", r.Reasoning), object{"type": "signature_delta", "signature": signature})...)
	}
	if r.Text != "" {
		block(object{"type": "text", "text": ""}, deltas("text_delta", "text", r.Text)...)
	}
	for _, c := range r.Calls {
		block(object{"type": "tool_use", "id": c.ID, "name": c.Tool, "input": object{}}, deltas("input_json_delta", "partial_json", c.Input)...)
	}
	return events
}

func anthropicEvent(name string, data object) event {
	data["type"] = name
	return event{name: name, data: data}
}
