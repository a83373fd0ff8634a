//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strings"
)

// dialects maps the end of a URL path to its API. All of them report a small,
// fixed token usage, so that no agent compacts during a measurement.
var dialects = map[string]*dialect{
	"completions": {history: "messages", adjacent: true, decode: decodeChat, render: renderChat},
	"messages":    {history: "messages", system: "system", adjacent: true, decode: decodeMessage, render: renderMessage},
	"responses":   {history: "input", system: "instructions", decode: decodeResponse, render: renderResponse},
}

// rendering is what one response says: text, a tool call, or both.
type rendering struct {
	id         string
	deltas     []string
	tool, args string
}

// stream is a response as server-sent events.
type stream struct{ head, tail []byte }

func quote(s string) string {
	b, _ := json.Marshal(s) // A string always encodes.
	return string(b)
}

// event appends a named event whose data has a type field and the given other fields.
func event(b []byte, name, fields string, args ...any) []byte {
	b = fmt.Appendf(b, "event: %s\ndata: {\"type\":%q", name, name)
	if fields != "" {
		b = fmt.Appendf(b, ","+fields, args...)
	}
	return append(b, "}\n\n"...)
}

// What follows speaks OpenAI's Chat Completions.

func decodeChat(raw []byte) (it item, err error) {
	var m struct {
		Role       string
		Content    json.RawMessage
		ToolCallID string                `json:"tool_call_id"`
		ToolCalls  []struct{ ID string } `json:"tool_calls"`
	}
	err = json.Unmarshal(raw, &m)
	for _, c := range m.ToolCalls {
		it.calls = append(it.calls, c.ID)
	}
	if m.Role == "tool" {
		it.results = []toolResult{{m.ToolCallID, string(m.Content)}}
	}
	return it, err
}

func renderChat(r rendering) (s stream) {
	open := `data: {"id":"chatcmpl-` + r.id + `","object":"chat.completion.chunk","created":1,"model":"mock",`
	chunk := func(b []byte, delta, finish string) []byte {
		return fmt.Appendf(b, `%s"choices":[{"index":0,"delta":{%s},"finish_reason":%s}]}`+"\n\n", open, delta, finish)
	}
	s.head = chunk(s.head, `"role":"assistant","content":""`, "null")
	for _, d := range r.deltas {
		s.head = chunk(s.head, `"content":`+quote(d), "null")
	}
	finish := `"stop"`
	if r.tool != "" {
		finish = `"tool_calls"`
		s.tail = chunk(s.tail, fmt.Sprintf(`"tool_calls":[{"index":0,"id":"call_%s","type":"function","function":{"name":%q,"arguments":""}}]`, r.id, r.tool), "null")
		s.tail = chunk(s.tail, `"tool_calls":[{"index":0,"function":{"arguments":`+quote(r.args)+`}}]`, "null")
	}
	s.tail = chunk(s.tail, "", finish)
	s.tail = append(s.tail, open+`"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":10,"total_tokens":1010}}`+"\n\ndata: [DONE]\n\n"...)
	return s
}

// What follows speaks Anthropic's Messages.

func decodeMessage(raw []byte) (it item, err error) {
	var m struct{ Content json.RawMessage }
	if err := json.Unmarshal(raw, &m); err != nil || len(m.Content) > 0 && m.Content[0] == '"' {
		return it, err
	}
	var blocks []struct {
		Type, ID  string
		ToolUseID string `json:"tool_use_id"`
		Content   json.RawMessage
	}
	err = json.Unmarshal(m.Content, &blocks)
	for _, b := range blocks {
		switch b.Type {
		case "tool_use":
			it.calls = append(it.calls, b.ID)
		case "tool_result":
			it.results = append(it.results, toolResult{b.ToolUseID, string(b.Content)})
		}
	}
	return it, err
}

func renderMessage(r rendering) (s stream) {
	s.head = event(s.head, "message_start", `"message":{"id":"msg_%s","type":"message","role":"assistant","model":"mock","content":[],"stop_reason":null,"usage":{"input_tokens":1000,"output_tokens":1}}`, r.id)
	index, stop := 0, "end_turn"
	if len(r.deltas) > 0 {
		s.head = event(s.head, "content_block_start", `"index":0,"content_block":{"type":"text","text":""}`)
		for _, d := range r.deltas {
			s.head = event(s.head, "content_block_delta", `"index":0,"delta":{"type":"text_delta","text":%s}`, quote(d))
		}
		s.tail = event(s.tail, "content_block_stop", `"index":0`)
		index++
	}
	if r.tool != "" {
		stop = "tool_use"
		s.tail = event(s.tail, "content_block_start", `"index":%d,"content_block":{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, index, r.id, r.tool)
		s.tail = event(s.tail, "content_block_delta", `"index":%d,"delta":{"type":"input_json_delta","partial_json":%s}`, index, quote(r.args))
		s.tail = event(s.tail, "content_block_stop", `"index":%d`, index)
	}
	s.tail = event(s.tail, "message_delta", `"delta":{"stop_reason":%q,"stop_sequence":null},"usage":{"output_tokens":10}`, stop)
	s.tail = event(s.tail, "message_stop", "")
	return s
}

// What follows speaks OpenAI's Responses.

func decodeResponse(raw []byte) (it item, err error) {
	var m struct {
		Type   string
		CallID string `json:"call_id"`
		Output json.RawMessage
	}
	err = json.Unmarshal(raw, &m)
	switch m.Type {
	case "function_call":
		it.calls = []string{m.CallID}
	case "function_call_output":
		it.results = []toolResult{{m.CallID, string(m.Output)}}
	}
	return it, err
}

func renderResponse(r rendering) (s stream) {
	response := `{"id":"resp_` + r.id + `","object":"response","created_at":1,"model":"mock",`
	s.head = event(s.head, "response.created", `"response":%s"status":"in_progress","output":[]}`, response)
	var output []string
	if len(r.deltas) > 0 {
		const message = `{"type":"message","id":"msg_%s","role":"assistant","status":%q,"content":[%s]}`
		const part = `{"type":"output_text","text":%s,"annotations":[]}`
		at := `"item_id":"msg_` + r.id + `","output_index":0,"content_index":0`
		text := quote(strings.Join(r.deltas, ""))
		done := fmt.Sprintf(message, r.id, "completed", fmt.Sprintf(part, text))
		s.head = event(s.head, "response.output_item.added", `"output_index":0,"item":`+message, r.id, "in_progress", "")
		s.head = event(s.head, "response.content_part.added", `%s,"part":`+part, at, `""`)
		for _, d := range r.deltas {
			s.head = event(s.head, "response.output_text.delta", `%s,"delta":%s`, at, quote(d))
		}
		s.tail = event(s.tail, "response.output_text.done", `%s,"text":%s`, at, text)
		s.tail = event(s.tail, "response.content_part.done", `%s,"part":`+part, at, text)
		s.tail = event(s.tail, "response.output_item.done", `"output_index":0,"item":%s`, done)
		output = append(output, done)
	}
	if r.tool != "" {
		const call = `{"type":"function_call","id":"fc_%s","call_id":"call_%[1]s","name":%q,"status":%q,"arguments":%s}`
		index := len(output)
		at := fmt.Sprintf(`"item_id":"fc_%s","output_index":%d`, r.id, index)
		done := fmt.Sprintf(call, r.id, r.tool, "completed", quote(r.args))
		s.tail = event(s.tail, "response.output_item.added", `"output_index":%d,"item":%s`, index, fmt.Sprintf(call, r.id, r.tool, "in_progress", `""`))
		s.tail = event(s.tail, "response.function_call_arguments.delta", `%s,"delta":%s`, at, quote(r.args))
		s.tail = event(s.tail, "response.function_call_arguments.done", `%s,"arguments":%s`, at, quote(r.args))
		s.tail = event(s.tail, "response.output_item.done", `"output_index":%d,"item":%s`, index, done)
		output = append(output, done)
	}
	s.tail = event(s.tail, "response.completed", `"response":%s"status":"completed","output":[%s],"usage":{"input_tokens":1000,"output_tokens":10,"total_tokens":1010}}`, response, strings.Join(output, ","))
	return s
}
