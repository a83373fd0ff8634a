package openai

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/model"
)

// belay sends these types to Chat Completions.
type (
	request struct {
		Model         string         `json:"model"`
		Stream        bool           `json:"stream"`
		StreamOptions streamOptions  `json:"stream_options,omitzero"`
		MaxTokens     int            `json:"max_tokens,omitzero"`
		MaxCompletion int            `json:"max_completion_tokens,omitzero"`
		Effort        string         `json:"reasoning_effort,omitempty"`
		Reasoning     reasoning      `json:"reasoning,omitzero"`     // OpenRouter takes this field.
		Cache         jsontext.Value `json:"cache_control,omitzero"` // OpenRouter takes this field.
		Thinking      jsontext.Value `json:"thinking,omitzero"`
		Tools         []tool         `json:"tools,omitempty"`
		Messages      []message      `json:"messages"` // Messages is last, so that the history can be appended.
	}
	reasoning struct {
		Effort  string `json:"effort,omitempty"`
		Summary string `json:"summary,omitempty"`
	}
	streamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	}
	tool struct {
		Type     string   `json:"type"`
		Function function `json:"function"`
	}
	function struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
	}
	message struct {
		Role             model.Role     `json:"role"`
		CallID           string         `json:"tool_call_id,omitempty"`
		Content          any            `json:"content"` // Content is a string, a []content or nil.
		ReasoningContent string         `json:"reasoning_content,omitempty"`
		Reasoning        string         `json:"reasoning,omitempty"`
		Details          jsontext.Value `json:"reasoning_details,omitzero"`
		Calls            []call         `json:"tool_calls,omitempty"`
	}
	content struct {
		Type  string         `json:"type"`
		Text  string         `json:"text,omitempty"`
		Image imageURL       `json:"image_url,omitzero"`
		File  file           `json:"file,omitzero"`
		Cache jsontext.Value `json:"cache_control,omitzero"`
	}
	file struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	}
	imageURL struct {
		URL string `json:"url"`
	}
	call struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
		Extra jsontext.Value `json:"extra_content,omitzero"`
	}
)

// belay receives these types from Chat Completions. A field is raw where servers disagree about its type.
type (
	chunk struct {
		Choices []choice       `json:"choices"`
		Usage   jsontext.Value `json:"usage"`
		Timings jsontext.Value `json:"timings"` // llama-server sends this field.
		Error   jsontext.Value `json:"error"`
		Message jsontext.Value `json:"message"` // Message is an error that is not wrapped.
		Groq    struct {
			Usage jsontext.Value `json:"usage"`
			Error jsontext.Value `json:"error"`
		} `json:"x_groq"`

		Progress jsontext.Value `json:"prompt_progress"` // llama-server sends this field if it is asked to.
	}
	choice struct {
		Delta  delta          `json:"delta"`
		Whole  *delta         `json:"message"` // Whole replaces Delta if the server does not stream.
		Finish string         `json:"finish_reason"`
		Native jsontext.Value `json:"native_finish_reason"` // OpenRouter sends this field.
		Usage  jsontext.Value `json:"usage"`                // Kimi sends this field.
		Error  jsontext.Value `json:"error"`                // OpenRouter sends this field.
	}
	delta struct {
		Content          jsontext.Value `json:"content"` // Content is a string or a []block.
		ReasoningContent jsontext.Value `json:"reasoning_content"`
		Reasoning        jsontext.Value `json:"reasoning"`
		ReasoningText    jsontext.Value `json:"reasoning_text"` // Copilot sends this field.
		Details          jsontext.Value `json:"reasoning_details"`
		Refusal          string         `json:"refusal"`
		Calls            []callDelta    `json:"tool_calls"`
	}
	block struct {
		Text     string         `json:"text"`
		Thinking jsontext.Value `json:"thinking"` // Mistral sends a string or a []block.
	}
	callDelta struct {
		Index    *int   `json:"index"`
		ID       string `json:"id"`
		Function struct {
			Name      string         `json:"name"`
			Arguments jsontext.Value `json:"arguments"` // Arguments is JSON text in a string, or an object.
		} `json:"function"`
		Extra jsontext.Value `json:"extra_content"`
	}
)

// present reports whether a raw field was sent with something in it.
func present(v jsontext.Value) bool {
	switch string(v) {
	case "", "null", `""`, "{}", "false":
		return false
	}
	return true
}

// unquote returns the text of a raw field, or nothing if it is not a string.
func unquote(v jsontext.Value) string {
	if v.Kind() != '"' {
		return ""
	}
	// The decoder has checked the syntax. Invalid UTF-8 is reported, but replaced too.
	var small [64]byte
	text, _ := jsontext.AppendUnquote(small[:0], v)
	return string(text)
}
