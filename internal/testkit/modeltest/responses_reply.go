package modeltest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// responsesStream numbers events and items.
type responsesStream struct {
	events []event
	output []object
}

func (s *responsesStream) emit(name string, fields object) {
	fields["type"], fields["sequence_number"] = "response."+name, len(s.events)
	s.events = append(s.events, event{name: "response." + name, data: fields})
}

// item streams text as the deltas of an item, which then ends with the fields of final.
func (s *responsesStream) item(item object, delta, text string, final object) {
	index := len(s.output)
	s.emit("output_item.added", object{"output_index": index, "item": maps.Clone(item)})
	for _, word := range words(text) {
		s.emit(delta+".delta", object{"output_index": index, "item_id": item["id"], "delta": word})
	}
	maps.Copy(item, final)
	s.emit("output_item.done", object{"output_index": index, "item": item})
	s.output = append(s.output, item)
}

func renderResponses(r Reply, req Request) (content, end []event) {
	var asked responsesRequest
	_ = json.Unmarshal(req.Body, &asked) // The body has been parsed before.
	s := responsesStream{output: []object{}}
	id := func(prefix string) string { return fmt.Sprintf("%s_%d_%d", prefix, req.N, len(s.output)) }
	response := object{"id": id("resp"), "object": "response", "model": asked.Model, "status": "in_progress", "output": s.output}
	s.emit("created", object{"response": maps.Clone(response)})
	if r.Reasoning != "" {
		item := object{"type": "reasoning", "id": id("rs"), "summary": []object{}}
		final := object{"summary": []object{{"type": "summary_text", "text": r.Reasoning}}}
		if slices.Contains(asked.Include, "reasoning.encrypted_content") {
			item["encrypted_content"], final["encrypted_content"] = "unfinished", sealed(asked.Model, id("rs"))
		}
		s.item(item, "reasoning_summary_text", r.Reasoning, final)
	}
	if r.Text != "" {
		phase := "final_answer"
		if len(r.Calls) > 0 {
			phase = "commentary"
		}
		s.item(object{"type": "message", "id": id("msg"), "role": "assistant", "phase": phase, "content": []object{}},
			"output_text", r.Text, object{"content": []object{{"type": "output_text", "text": r.Text}}})
	}
	for _, c := range r.Calls {
		s.item(object{"type": "function_call", "id": id("fc"), "call_id": c.ID, "name": c.Tool, "arguments": ""},
			"function_call_arguments", c.Input, object{"arguments": c.Input})
	}

	status, reason := "completed", r.Finish
	if reason == "length" {
		reason = "max_output_tokens"
	}
	if reason != "" {
		status, response["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	prompt, output := r.usage(req)
	response["status"], response["output"] = status, s.output
	response["usage"] = object{
		"input_tokens": prompt, "input_tokens_details": object{"cached_tokens": r.Cached},
		"output_tokens": output, "total_tokens": prompt + output,
	}
	s.emit(status, object{"response": response})
	return s.events[:len(s.events)-1], s.events[len(s.events)-1:]
}
