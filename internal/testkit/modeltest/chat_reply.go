package modeltest

import "cmp"

func renderChat(r Reply, req Request) (content, end []event) {
	content = []event{chatChoice(object{"role": "assistant"}, nil)}
	for _, d := range chatDeltas(r) {
		content = append(content, chatChoice(d, nil))
	}
	finish := "stop"
	if len(r.Calls) > 0 {
		finish = "tool_calls"
	}
	prompt, output := r.usage(req)
	usage := object{"prompt_tokens": prompt, "completion_tokens": output, "prompt_tokens_details": object{"cached_tokens": r.Cached}}
	return content, []event{
		chatChoice(object{}, cmp.Or(r.Finish, finish)),
		{data: object{"object": "chat.completion.chunk", "choices": []object{}, "usage": usage}},
		{data: "[DONE]"},
	}
}

func chatDeltas(r Reply) []object {
	var deltas []object
	for _, word := range words(r.Reasoning) {
		deltas = append(deltas, object{"reasoning_content": word})
	}
	for _, word := range words(r.Text) {
		deltas = append(deltas, object{"content": word})
	}
	for i, c := range r.Calls {
		deltas = append(deltas, object{"tool_calls": []object{
			{"index": i, "id": c.ID, "type": "function", "function": object{"name": c.Tool, "arguments": ""}},
		}})
		for _, word := range words(c.Input) {
			deltas = append(deltas, object{"tool_calls": []object{{"index": i, "function": object{"arguments": word}}}})
		}
	}
	return deltas
}

func chatChoice(delta object, finish any) event {
	return event{data: object{"object": "chat.completion.chunk", "choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}}}
}
