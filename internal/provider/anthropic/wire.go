package anthropic

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/model"
)

// These are the types of block.
const (
	typeText     = "text"
	typeImage    = "image"
	typeDocument = "document"
	typeThinking = "thinking"
	typeRedacted = "redacted_thinking"
	typeCall     = "tool_use"
	typeResult   = "tool_result"
)

// belay sends these types.
type (
	settings struct {
		Model     string       `json:"model"`
		Stream    bool         `json:"stream"`
		MaxTokens int          `json:"max_tokens"`
		Thinking  thinking     `json:"thinking,omitzero"`
		Output    outputConfig `json:"output_config,omitzero"`
	}
	// cloudSettings leaves out what the path gives, which a cloud refuses: the model and, at Bedrock, streaming.
	cloudSettings struct {
		Version   string       `json:"anthropic_version"`
		MaxTokens int          `json:"max_tokens"`
		Output    outputConfig `json:"output_config,omitzero"`
		Stream    bool         `json:"stream,omitzero"`
		Thinking  thinking     `json:"thinking,omitzero"`
	}
	thinking struct {
		Type    string `json:"type"`
		Budget  int    `json:"budget_tokens,omitzero"`
		Display string `json:"display,omitempty"`
	}
	outputConfig struct {
		Effort model.Thinking `json:"effort"`
	}
	prefix struct {
		Tools    []tool    `json:"tools,omitempty"`
		System   []block   `json:"system,omitempty"`
		Messages []message `json:"messages"` // Messages is last, so that the history can be appended.
	}
	tool struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitempty"`
		Schema      jsontext.Value `json:"input_schema"`
		Cache       jsontext.Value `json:"cache_control,omitzero"`
	}
	message struct {
		Role    model.Role `json:"role"`
		Content []block    `json:"content"` // Content is last, so that a breakpoint can be spliced in.
	}
	block struct {
		Type      string         `json:"type"`
		Text      string         `json:"text,omitempty"`
		Thinking  *string        `json:"thinking,omitzero"` // The API requires Thinking even if it is empty.
		Signature string         `json:"signature,omitempty"`
		Data      string         `json:"data,omitempty"`
		Source    source         `json:"source,omitzero"`
		ID        string         `json:"id,omitempty"`
		Name      string         `json:"name,omitempty"`
		Input     jsontext.Value `json:"input,omitzero"`
		CallID    string         `json:"tool_use_id,omitempty"`
		Failed    bool           `json:"is_error,omitzero"`
		Content   []block        `json:"content,omitempty"`
		Cache     jsontext.Value `json:"cache_control,omitzero"`
	}
	source struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
	}
)

// belay receives these types.
type (
	event struct {
		Type    string         `json:"type"`
		Index   int            `json:"index"`
		Block   content        `json:"content_block"`
		Delta   content        `json:"delta"`
		Message jsontext.Value `json:"message"` // Message is the opening of a reply, or the text of an error.
		Usage   jsontext.Value `json:"usage"`
		Error   jsontext.Value `json:"error"`

		// These are set if the server does not stream.
		Content []content `json:"content"`
		Stop    string    `json:"stop_reason"`
	}
	// content is a block or a delta, which share their fields.
	content struct {
		Type      string         `json:"type"`
		Text      string         `json:"text"`
		Thinking  string         `json:"thinking"`
		Signature string         `json:"signature"`
		Data      string         `json:"data"`
		ID        string         `json:"id"`
		Name      string         `json:"name"`
		Input     jsontext.Value `json:"input"`
		JSON      string         `json:"partial_json"`
		Stop      string         `json:"stop_reason"`
	}
)
