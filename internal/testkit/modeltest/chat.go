package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// Chat is the Chat Completions API. It also refuses what strict chat templates do.
var Chat = Dialect{base: "/v1", path: "/chat/completions", openIDs: true, parse: parseChat, render: renderChat}

type chatTool struct {
	Function struct {
		Name string `json:"name"`
	} `json:"function"`
}

func parseChat(_ *http.Request, body []byte) (Request, error) {
	var wire struct {
		Model    string            `json:"model"`
		Stream   bool              `json:"stream"`
		Tools    json.RawMessage   `json:"tools"`
		Messages []json.RawMessage `json:"messages"`

		MaxTokens     int `json:"max_tokens"`
		MaxCompletion int `json:"max_completion_tokens"`
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, fmt.Errorf("the body: %w", err)
	}
	if wire.Model == "" || !wire.Stream {
		return Request{}, errors.New("a request must name a model and ask for a stream")
	}
	if wire.MaxTokens != 0 && wire.MaxCompletion != 0 {
		return Request{}, errors.New("both max_tokens and max_completion_tokens are set")
	}
	req := Request{MaxOutput: wire.MaxTokens + wire.MaxCompletion, rawTools: wire.Tools, kimi: strings.Contains(wire.Model, "kimi")}
	if wire.Tools != nil {
		var tools []chatTool
		if err := json.Unmarshal(wire.Tools, &tools); err != nil {
			return Request{}, fmt.Errorf("tools: %w", err)
		}
		if len(tools) == 0 {
			return Request{}, errors.New("tools is present but empty")
		}
		for _, t := range tools {
			req.Tools = append(req.Tools, t.Function.Name)
		}
	}
	for i, raw := range wire.Messages {
		m, err := parseChatMessage(raw)
		if err != nil {
			return Request{}, fmt.Errorf("message %d: %w", i, err)
		}
		req.Messages = append(req.Messages, m)
	}
	return req, req.validate()
}

func parseChatMessage(raw []byte) (Message, error) {
	var wire struct {
		Role             string `json:"role"`
		Content          any    `json:"content"`
		CallID           string `json:"tool_call_id"`
		Reasoning        string `json:"reasoning"`
		ReasoningContent string `json:"reasoning_content"`
		Calls            []struct {
			ID       string `json:"id"`
			Function struct {
				Name      string `json:"name"`
				Arguments string `json:"arguments"`
			} `json:"function"`
		} `json:"tool_calls"`
	}
	if err := json.Unmarshal(raw, &wire); err != nil {
		return Message{}, err
	}
	m := Message{Role: wire.Role, Reasoning: wire.Reasoning + wire.ReasoningContent, CallID: wire.CallID, Raw: raw}
	for _, c := range wire.Calls {
		m.Calls = append(m.Calls, Call{ID: c.ID, Tool: c.Function.Name, Input: c.Function.Arguments})
	}
	var err error
	m.Content, err = parseChatContent(m.Role, wire.Content)
	return m, err
}

func parseChatContent(role string, content any) (string, error) {
	switch content := content.(type) {
	case nil:
		return "", nil
	case string:
		return content, nil
	case []any:
		texts := make([]string, len(content))
		for i, p := range content {
			part, _ := p.(map[string]any)
			text, _ := part["text"].(string)
			switch {
			case part["type"] == "image_url" && role == "user":
				texts[i] = "[image]"
			case part["type"] == "file" && role == "user":
				file, _ := part["file"].(map[string]any)
				if !isPDF(file["filename"], file["file_data"]) {
					return "", errors.New("a file needs a name, and a PDF as a data URL")
				}
				texts[i] = "[pdf]"
			case part["type"] != "text":
				return "", fmt.Errorf("a %s message cannot hold a part of type %v", role, part["type"])
			case blank(text):
				return "", errors.New("blank content")
			default:
				texts[i] = text
			}
		}
		return strings.Join(texts, "\n"), nil
	}
	return "", errors.New("content is neither a string nor an array")
}

// isPDF reports whether a file has a name, and a data URL whose content begins with "%PDF-".
func isPDF(name, data any) bool {
	return strings.HasSuffix(fmt.Sprint(name), ".pdf") && strings.HasPrefix(fmt.Sprint(data), "data:application/pdf;base64,JVBERi")
}
