package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// anthropicHistory records enough of the messages so far to judge the next message.
type anthropicHistory struct {
	model   string
	req     Request
	markers int

	last    string          // last is the role of the previous message.
	said    bool            // said is set if the user has sent more than results since the last reply.
	opening string          // opening is the type of the first block of the turn in progress.
	open    []string        // open holds the calls that await a result.
	seen    map[string]bool // seen holds every call's ID.
}

type anthropicBlock struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Thinking  *string         `json:"thinking"`
	Signature string          `json:"signature"`
	Data      string          `json:"data"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	CallID    string          `json:"tool_use_id"`
	Failed    bool            `json:"is_error"`
	Content   json.RawMessage `json:"content"`
	Cache     object          `json:"cache_control"`
	Source    struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
	} `json:"source"`
}

// blocks reads content of the given types, and returns its text too.
func (h *anthropicHistory) blocks(raw []byte, types ...string) ([]anthropicBlock, string, error) {
	blocks := []anthropicBlock{{Type: "text"}}
	if json.Unmarshal(raw, &blocks[0].Text) != nil {
		blocks = nil
		if err := anthropicDecode(raw, &blocks); err != nil {
			return nil, "", err
		}
	}
	var texts []string
	for _, b := range blocks {
		if b.Cache != nil {
			h.markers++
		}
		switch {
		case !slices.Contains(types, b.Type):
			return nil, "", fmt.Errorf("a block of type %q is not allowed here", b.Type)
		case b.Cache != nil && (b.Cache["type"] != "ephemeral" || strings.HasSuffix(b.Type, "thinking")):
			return nil, "", fmt.Errorf("invalid cache breakpoint on a %s block", b.Type)
		case b.Type == "text" && blank(b.Text):
			return nil, "", errors.New("blank content")
		case b.Type == "text":
			texts = append(texts, b.Text)
		case b.Type == "image":
			known := slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, b.Source.MediaType)
			if !known || b.Source.Type != "base64" || len(b.Source.Data) == 0 {
				return nil, "", errors.New("invalid image")
			}
			texts = append(texts, "[image]")
		case b.Type == "document":
			if b.Source.MediaType != "application/pdf" || b.Source.Type != "base64" || len(b.Source.Data) == 0 {
				return nil, "", errors.New("invalid document")
			}
			texts = append(texts, "[pdf]")
		}
	}
	return blocks, strings.Join(texts, "\n"), nil
}

func (h *anthropicHistory) system(raw []byte) error {
	if raw == nil {
		return nil
	}
	_, text, err := h.blocks(raw, "text")
	h.req.Messages = append(h.req.Messages, Message{Role: "system", Content: text, Raw: anthropicUnmarked(raw)})
	return err
}

func (h *anthropicHistory) add(raw []byte) error {
	var wire struct {
		Role    string          `json:"role"`
		Content json.RawMessage `json:"content"`
	}
	if err := anthropicDecode(raw, &wire); err != nil {
		return err
	}
	types, add := []string{"text", "image", "document", "tool_result"}, h.user
	switch {
	case wire.Role == "assistant" && h.last != "":
		types, add = []string{"text", "thinking", "redacted_thinking", "tool_use"}, h.assistant
	case wire.Role != "user":
		return fmt.Errorf("the role %q is not allowed here", wire.Role)
	}
	blocks, text, err := h.blocks(wire.Content, types...)
	if err != nil {
		return err
	}
	if len(blocks) == 0 {
		return errors.New("no content")
	}
	h.last = wire.Role
	return add(Message{Role: wire.Role, Content: text, Raw: anthropicUnmarked(raw)}, blocks)
}

func (h *anthropicHistory) user(m Message, blocks []anthropicBlock) error {
	for _, b := range blocks {
		if b.Type != "tool_result" {
			h.said = true
			continue
		}
		i := slices.Index(h.open, b.CallID)
		if i < 0 || h.said {
			return fmt.Errorf("result %q does not come straight after a call", b.CallID)
		}
		h.open = slices.Delete(h.open, i, i+1)
		result, types := Message{Role: "tool", CallID: b.CallID, Raw: m.Raw}, []string{"text", "image", "document"}
		if b.Failed {
			types = types[:1]
		}
		var err error
		if _, result.Content, err = h.blocks(b.Content, types...); err != nil {
			return fmt.Errorf("result %q: %w", b.CallID, err)
		}
		h.req.Messages = append(h.req.Messages, result)
	}
	if len(h.open) > 0 {
		return fmt.Errorf("call %q has no result", h.open[0])
	}
	if m.Content != "" {
		h.req.Messages = append(h.req.Messages, m)
	}
	return nil
}

func (h *anthropicHistory) assistant(m Message, blocks []anthropicBlock) error {
	if len(h.open) > 0 {
		return fmt.Errorf("call %q has no result", h.open[0])
	}
	if blocks[len(blocks)-1].Type == "thinking" {
		return errors.New("the last block is thinking")
	}
	for _, b := range blocks {
		switch b.Type {
		case "thinking":
			if b.Thinking == nil || b.Signature != anthropicSign(h.model, h.req, *b.Thinking) {
				return errors.New("invalid `signature` in `thinking` block")
			}
			m.Reasoning += *b.Thinking
		case "redacted_thinking":
			if b.Data != anthropicSign(h.model, h.req, anthropicRedacted) {
				return errors.New("invalid `data` in `redacted_thinking` block")
			}
			m.Reasoning += anthropicRedacted
		case "tool_use":
			if !validID.MatchString(b.ID) || h.seen[b.ID] {
				return fmt.Errorf("invalid or duplicate call ID %q", b.ID)
			}
			if !validName.MatchString(b.Name) || !strings.HasPrefix(string(b.Input), "{") {
				return fmt.Errorf("call %q has an invalid name or input", b.ID)
			}
			h.seen[b.ID], h.open = true, append(h.open, b.ID)
			m.Calls = append(m.Calls, Call{ID: b.ID, Tool: b.Name, Input: string(b.Input)})
		}
	}
	h.said, h.opening = false, cmp.Or(h.opening, blocks[0].Type)
	if len(m.Calls) == 0 {
		h.opening = ""
	}
	h.req.Messages = append(h.req.Messages, m)
	return nil
}
