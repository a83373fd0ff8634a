// Package tracing turns a session's log into OpenTelemetry spans, and sends
// them as OTLP over HTTP. Nothing is instrumented: [Project] is a function of
// events, so a turn runs the same whether or not it is traced, and every engine
// gets the same tree.
//
// The package owns the spans' names and attributes. It may not read a store, and
// takes the items and their times from package view.
package tracing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/model"
)

// Span is a finished span.
type Span struct {
	Parent     Context
	ID         [8]byte
	Name       string
	Remote     bool // Remote marks a request to another service.
	Start, End time.Time
	Attrs      []Attr
	Events     []Event
	Failure    string // Failure is the kind of error, or empty.
}

// Attr is an attribute. Its value is a string, []string, int64, float64, [content] or [document].
type Attr struct {
	Key   string
	Value any
}

// content is text that a person, a model or a tool may have written. It is left out when capture is off.
type content string

// document is content that is sent as JSON text. It is encoded only if capture is on.
type document []fields

type fields map[string]any

// Event is a moment in a span.
type Event struct {
	Name  string
	Time  time.Time
	Attrs []Attr
}

// maxText is the most bytes that are kept of one text.
const maxText = 64 << 10

func clip(text string) content {
	if len(text) > maxText {
		text = fmt.Sprintf("%s\n[%d more bytes]", strings.ToValidUTF8(text[:maxText], ""), len(text)-maxText)
	}
	return content(text)
}

func (s *Span) set(key string, value any) { s.Attrs = append(s.Attrs, Attr{key, value}) }

func (s *Span) context() Context { return Context{s.Parent.Trace, s.ID, s.Parent.Sampled} }

// fail treats the message as content, since errors quote their input.
func (s *Span) fail(kind, message string) {
	s.Failure = kind
	s.set("error.type", kind)
	if message != "" {
		s.Events = append(s.Events, Event{"exception", s.End, []Attr{{"exception.type", kind}, {"exception.message", clip(message)}}})
	}
}

// clipObject keeps a JSON object an object however long it is, since Agenta reads nothing else.
func clipObject(input json.RawMessage) json.RawMessage {
	if len(input) > maxText {
		return object("truncated", string(input))
	}
	return input
}

func (s *Span) setInput(input json.RawMessage) {
	s.set("input.value", content(input))
	s.set("input.mime_type", content("application/json"))
}

func object(key, text string) json.RawMessage {
	data, _ := json.Marshal(fields{key: clip(text)}) // A string always encodes.
	return data
}

// providerName returns the name that the GenAI conventions give a provider, or else belay's name for it.
func providerName(ours string) string {
	return cmp.Or(map[string]string{
		"openai-responses": "openai", "gemini": "gcp.gemini", "vertex": "gcp.vertex_ai", "bedrock": "aws.bedrock",
		"azure": "azure.ai.openai", "mistral": "mistral_ai", "mistralai": "mistral_ai", "xai": "x_ai", "watsonx": "ibm.watsonx.ai",
	}[ours], ours)
}

func (s *Span) setModel(name string) {
	provider, _, _ := strings.Cut(name, "/")
	s.set("gen_ai.operation.name", "chat")
	s.set("gen_ai.system", providerName(provider))
	s.set("gen_ai.provider.name", providerName(provider))
	s.set("gen_ai.request.model", modelID(name))
	s.Remote = true
}

// modelID leaves out the provider, which an external agent may not name.
func modelID(name string) string { return name[strings.Index(name, "/")+1:] }

// setUsage counts cached tokens as input, as the conventions do. Some counts
// have an older name too, which back ends still read.
func (s *Span) setUsage(u model.Usage) {
	input := u.Input + u.CacheRead + u.CacheWrite
	for _, a := range []Attr{
		{"input_tokens", input}, {"prompt_tokens", input},
		{"output_tokens", u.Output}, {"completion_tokens", u.Output},
		{"total_tokens", input + u.Output},
		{"cache_read.input_tokens", u.CacheRead}, {"cache_read_input_tokens", u.CacheRead},
		{"cache_creation.input_tokens", u.CacheWrite}, {"cache_creation_input_tokens", u.CacheWrite},
	} {
		s.set("gen_ai.usage."+a.Key, a.Value)
	}
	if u.Cost != nil {
		s.set("gen_ai.usage.cost", *u.Cost)
	}
}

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
