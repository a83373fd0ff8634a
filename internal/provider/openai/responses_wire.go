package openai

import "github.com/go-json-experiment/json/jsontext"

// belay sends these types to the Responses API.
type (
	itemRequest struct {
		Model        string     `json:"model"`
		Stream       bool       `json:"stream"`
		Store        bool       `json:"store"`
		Include      []string   `json:"include,omitempty"`
		MaxOutput    int        `json:"max_output_tokens,omitzero"`
		Reasoning    reasoning  `json:"reasoning,omitzero"`
		Instructions string     `json:"instructions,omitempty"`
		Tools        []itemTool `json:"tools,omitempty"`
		Input        []item     `json:"input"` // Input is last, so that the history can be appended.
	}
	itemTool struct {
		Type        string         `json:"type"`
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
		Strict      bool           `json:"strict"` // If Strict were left out, every parameter would be required.
	}
	item struct {
		Type      string        `json:"type"`
		ID        string        `json:"id,omitempty"`
		Role      string        `json:"role,omitempty"`
		Phase     string        `json:"phase,omitempty"`
		Content   any           `json:"content,omitzero"` // Content is a string or a []itemContent.
		Summary   []itemContent `json:"summary,omitzero"`
		Encrypted string        `json:"encrypted_content,omitempty"`
		CallID    string        `json:"call_id,omitempty"`
		Name      string        `json:"name,omitempty"`
		Arguments string        `json:"arguments,omitempty"`
		Output    any           `json:"output,omitzero"` // Output is a string or a []itemContent.
	}
	itemContent struct {
		Type     string `json:"type"`
		Text     string `json:"text,omitempty"`
		Refusal  string `json:"refusal,omitempty"`
		Image    string `json:"image_url,omitempty"`
		Detail   string `json:"detail,omitempty"`
		FileName string `json:"filename,omitempty"`
		FileData string `json:"file_data,omitempty"`
	}
)

// belay receives these types from the Responses API.
type (
	itemEvent struct {
		Type     string         `json:"type"`
		Index    int            `json:"output_index"`
		Section  int            `json:"summary_index"`
		Delta    jsontext.Value `json:"delta"`
		Whole    jsontext.Value `json:"arguments"` // Whole holds a call's arguments once they are done.
		Item     outputItem     `json:"item"`
		Response response       `json:"response"`
		Error    jsontext.Value `json:"error"`
	}
	outputItem struct {
		Type      string         `json:"type"`
		ID        string         `json:"id"`
		Phase     string         `json:"phase"`
		Content   []itemContent  `json:"content"`
		Summary   []itemContent  `json:"summary"`
		Encrypted string         `json:"encrypted_content"`
		CallID    string         `json:"call_id"`
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	}
	response struct {
		Status     string         `json:"status"`
		Output     []outputItem   `json:"output"`
		Usage      jsontext.Value `json:"usage"`
		Error      jsontext.Value `json:"error"`
		Incomplete struct {
			Reason string `json:"reason"`
		} `json:"incomplete_details"`
	}
)
