package modeltest

import (
	"cmp"
	"encoding/json"
)

// renderGemini signs the first call, or else an empty text at the very end.
func renderGemini(r Reply, req Request) (content, end []event) {
	prompt, output := r.usage(req)
	add := func(part object) {
		content = append(content, geminiChunk(object{}, part, object{"promptTokenCount": prompt}))
	}
	thoughts := words(r.Reasoning)
	for _, word := range thoughts {
		add(object{"text": word, "thought": true})
	}
	for _, word := range words(r.Text) {
		add(object{"text": word})
	}
	for i, c := range r.Calls {
		var args any = c.Input // Arguments that are not JSON can only go as a string.
		if input := []byte(cmp.Or(c.Input, "{}")); json.Valid(input) {
			args = json.RawMessage(input)
		}
		part := object{"functionCall": object{"id": c.ID, "name": c.Tool, "args": args}}
		if i == 0 {
			part["thoughtSignature"] = geminiCallSignature
		}
		add(part)
	}
	last := object{"text": ""}
	if len(r.Calls) == 0 && r.Text != "" {
		last["thoughtSignature"] = geminiTextSignature
	}
	finish := map[string]string{"": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}[r.Finish]
	return content, []event{geminiChunk(object{"finishReason": cmp.Or(finish, r.Finish)}, last, object{
		"promptTokenCount": prompt, "cachedContentTokenCount": r.Cached, "totalTokenCount": prompt + output,
		"candidatesTokenCount": output - len(thoughts), "thoughtsTokenCount": len(thoughts),
	})}
}

func geminiChunk(candidate, part, usage object) event {
	candidate["content"] = object{"role": "model", "parts": []object{part}}
	return event{data: object{"candidates": []object{candidate}, "usageMetadata": usage}}
}
