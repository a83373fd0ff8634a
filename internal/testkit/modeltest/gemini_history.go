package modeltest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// geminiHistory records enough of the contents so far to judge the next content.
type geminiHistory struct {
	old      bool // The model is from before Gemini 3.
	messages []Message
	last     string // last is the role of the previous content.
	open     []Call // open holds the calls that await results.
	unsigned string // unsigned is the tool of a call in the current turn that lacks its signature.
}

func (h *geminiHistory) system(raw []byte) error {
	if raw == nil {
		return nil
	}
	c, err := parseGeminiContent(raw)
	h.messages = append(h.messages, c.message("system", raw))
	return err
}

func (h *geminiHistory) add(raw []byte) error {
	c, err := parseGeminiContent(raw)
	if err != nil {
		return err
	}
	prev := h.last
	h.last = c.Role
	switch {
	case len(h.open) > 0 || slices.ContainsFunc(c.Parts, func(p geminiPart) bool { return p.Result != nil }):
		return h.results(c, raw)
	case c.Role == "user":
		h.messages, h.unsigned = append(h.messages, c.message("user", raw)), ""
		return nil
	case c.Role != "model":
		return fmt.Errorf("unknown role %q", c.Role)
	}
	m := c.message("assistant", raw)
	h.messages, h.open = append(h.messages, m), m.Calls
	first := slices.IndexFunc(c.Parts, func(p geminiPart) bool { return p.Call != nil })
	switch {
	case first < 0:
	case prev != "user":
		return errors.New("calls must come straight after the user or results")
	case c.Parts[first].Signature == "" && !h.old:
		h.unsigned = m.Calls[0].Tool
	}
	return nil
}

func (h *geminiHistory) results(c geminiContent, raw []byte) error {
	if c.Role != "user" || len(c.Parts) != len(h.open) {
		return fmt.Errorf("%d calls are followed by %d parts from the %s", len(h.open), len(c.Parts), c.Role)
	}
	for i, p := range c.Parts {
		r, call := p.Result, h.open[i]
		switch {
		case r == nil || r.ID != call.ID || r.Name != call.Tool:
			return fmt.Errorf("part %d is not the result of call %q to %s", i, call.ID, call.Tool)
		case h.old && len(r.Parts) > 0:
			return errors.New("this model takes no images inside a result")
		}
		output, _ := r.Response["output"].(string)
		failure, _ := r.Response["error"].(string)
		m := Message{Role: "tool", CallID: r.ID, Content: cmp.Or(output, failure), Raw: raw}
		for _, inner := range r.Parts {
			if err := inner.Image.validate(); err != nil {
				return err
			}
			m.Content += "\n" + inner.Image.mark()
		}
		h.messages = append(h.messages, m)
	}
	h.open = nil
	return nil
}

func (h *geminiHistory) end() error {
	switch {
	case h.last != "user":
		return errors.New("the last content is not from the user")
	case h.unsigned != "":
		return fmt.Errorf("a call to %s is missing a thought signature", h.unsigned)
	}
	return nil
}
