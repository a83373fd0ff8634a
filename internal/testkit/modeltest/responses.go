package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Responses is OpenAI's Responses API, for a client that has it store nothing.
// The items of one reply become one assistant message.
var Responses = Dialect{base: "/v1", path: "/responses", openIDs: true, parse: parseResponses, render: renderResponses}

type responsesRequest struct {
	Model     string   `json:"model"`
	Stream    bool     `json:"stream"`
	Store     *bool    `json:"store"`
	Include   []string `json:"include"`
	MaxOutput *int     `json:"max_output_tokens"`
	Reasoning struct {
		Effort  string `json:"effort"`
		Summary string `json:"summary"`
	} `json:"reasoning"`
	Instructions string            `json:"instructions"`
	Tools        json.RawMessage   `json:"tools"`
	Input        []json.RawMessage `json:"input"`
}

type responsesItem struct {
	Type      string           `json:"type"`
	ID        string           `json:"id"`
	Role      string           `json:"role"`
	Phase     string           `json:"phase"`
	Content   json.RawMessage  `json:"content"`
	Summary   []responsesBlock `json:"summary"`
	Encrypted string           `json:"encrypted_content"`
	CallID    string           `json:"call_id"`
	Name      string           `json:"name"`
	Arguments string           `json:"arguments"`
	Output    json.RawMessage  `json:"output"`
}

type responsesBlock struct {
	Type   string `json:"type"`
	Text   string `json:"text"`
	Image  string `json:"image_url"`
	Detail string `json:"detail"`
	Name   string `json:"filename"`
	File   string `json:"file_data"`
}

// decodeKnown refuses unknown fields, as the API does.
func decodeKnown(data []byte, v any) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	return d.Decode(v)
}

func parseResponses(_ *http.Request, body []byte) (Request, error) {
	var wire responsesRequest
	err := decodeKnown(body, &wire)
	switch {
	case err != nil:
		return Request{}, fmt.Errorf("the body: %w", err)
	case wire.Model == "" || !wire.Stream || wire.Store == nil || *wire.Store:
		return Request{}, errors.New("a request must name a model, ask for a stream and turn off store")
	case wire.MaxOutput != nil && *wire.MaxOutput < 16:
		return Request{}, errors.New("max_output_tokens is below 16")
	case !slices.Contains([]string{"", "none", "minimal", "low", "medium", "high"}, wire.Reasoning.Effort):
		return Request{}, fmt.Errorf("unknown effort %q", wire.Reasoning.Effort)
	}
	req := Request{rawTools: wire.Tools}
	if wire.MaxOutput != nil {
		req.MaxOutput = *wire.MaxOutput
	}
	if req.Tools, err = parseResponsesTools(wire.Tools); err != nil {
		return Request{}, fmt.Errorf("tools: %w", err)
	}
	if req.Messages, err = wire.messages(); err != nil {
		return Request{}, err
	}
	// The shared rules hold, except that a user message may follow anything.
	bridged := Request{Tools: req.Tools}
	for i, m := range req.Messages {
		if i > 0 && m.Role == "user" && (req.Messages[i-1].Role == "user" || req.Messages[i-1].Role == "tool") {
			bridged.Messages = append(bridged.Messages, Message{Role: "assistant", Content: "-"})
		}
		bridged.Messages = append(bridged.Messages, m)
	}
	return req, bridged.validate()
}

func parseResponsesTools(raw []byte) (names []string, err error) {
	if raw == nil {
		return nil, nil
	}
	var tools []struct {
		Type, Name, Description string
		Parameters              object
		Strict                  *bool
	}
	if err := decodeKnown(raw, &tools); err != nil {
		return nil, err
	}
	for _, t := range tools {
		if t.Type != "function" || t.Strict == nil || t.Parameters["type"] != "object" || t.Parameters["properties"] == nil {
			return nil, fmt.Errorf("%q must be a function, set strict and take an object with properties", t.Name)
		}
		names = append(names, t.Name)
	}
	return names, nil
}

func (r responsesRequest) messages() ([]Message, error) {
	var out []Message
	if r.Instructions != "" {
		out = append(out, Message{Role: "system", Content: r.Instructions, Raw: []byte(r.Instructions)})
	}
	dangling := false // This is set while the last item is reasoning.
	for i, raw := range r.Input {
		var item responsesItem
		if err := decodeKnown(raw, &item); err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
		m, err := item.message(r.Model)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
		if dangling && m.Role != "assistant" {
			return nil, fmt.Errorf("item %d: reasoning without the item that followed it", i-1)
		}
		dangling = item.Type == "reasoning"
		if m.Role != "assistant" || len(out) == 0 || out[len(out)-1].Role != "assistant" {
			out = append(out, Message{Role: m.Role, CallID: m.CallID})
		}
		last := &out[len(out)-1]
		last.Content, last.Reasoning = last.Content+m.Content, last.Reasoning+m.Reasoning
		last.Calls, last.Raw = append(last.Calls, m.Calls...), append(last.Raw, raw...)
	}
	return out, nil
}

func (item responsesItem) message(model string) (m Message, err error) {
	switch {
	case item.Type == "reasoning":
		if item.Summary == nil || item.Encrypted != sealed(model, item.ID) {
			return m, fmt.Errorf("reasoning %q lacks a summary or the encrypted content that %s gave it", item.ID, model)
		}
		m.Role = "assistant"
		for _, s := range item.Summary {
			m.Reasoning += s.Text
		}
	case item.ID != "":
		err = fmt.Errorf("the ID %q ties an item to reasoning that was not stored", item.ID)
	case item.Phase != "" && (item.Role != "assistant" || item.Phase != "commentary" && item.Phase != "final_answer"):
		err = fmt.Errorf("invalid phase %q", item.Phase)
	case item.Type == "function_call":
		m = Message{Role: "assistant", Calls: []Call{{ID: item.CallID, Tool: item.Name, Input: item.Arguments}}}
	case item.Type == "function_call_output":
		m = Message{Role: "tool", CallID: item.CallID}
		m.Content, err = parseResponsesContent(m.Role, item.Output)
	case item.Type == "message" && item.Role != "tool":
		m.Role = item.Role
		m.Content, err = parseResponsesContent(m.Role, item.Content)
	default:
		err = fmt.Errorf("unknown type %q or role %q", item.Type, item.Role)
	}
	return m, err
}

func parseResponsesContent(role string, raw []byte) (string, error) {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text, nil
	}
	var blocks []responsesBlock
	if err := decodeKnown(raw, &blocks); err != nil {
		return "", fmt.Errorf("content: %w", err)
	}
	texts := make([]string, len(blocks))
	for i, b := range blocks {
		switch said := role == "assistant"; {
		case !said && b.Type == "input_image" && strings.HasPrefix(b.Image, "data:image/"):
			texts[i] = "[image]"
		case !said && b.Type == "input_file" && isPDF(b.Name, b.File):
			texts[i] = "[pdf]"
		case !said && b.Type == "input_text", said && b.Type == "output_text":
			texts[i] = b.Text
		default:
			return "", fmt.Errorf("a %s message cannot hold this %s", role, b.Type)
		}
	}
	return strings.Join(texts, "\n"), nil
}

// sealed stands for encrypted reasoning, which only its own model and item can open.
func sealed(model, id string) string { return "sealed:" + model + ":" + id }
