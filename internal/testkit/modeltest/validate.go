package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	validID   = regexp.MustCompile(`^[A-Za-z0-9_-]{1,40}$`)
	kimiID    = regexp.MustCompile(`^functions\.[\w-]+:\d+$`)
	validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

// validate applies the rules of the hosted APIs and of strict chat templates.
func (r Request) validate() error {
	for i, name := range r.Tools {
		if !validName.MatchString(name) {
			return fmt.Errorf("invalid tool name %q", name)
		}
		if slices.Contains(r.Tools[:i], name) {
			return fmt.Errorf("duplicate tool name %q", name)
		}
	}
	h := history{}
	for i, m := range r.Messages {
		if err := h.add(m); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
	}
	switch {
	case len(h.open) > 0:
		return fmt.Errorf("call %q has no result", h.open[0])
	case h.last == "assistant":
		return errors.New("the last message is from the assistant")
	case h.last == "" || h.last == "system":
		return errors.New("there is no user message")
	}
	return nil
}

// history records enough of the messages so far to judge the next message.
type history struct {
	last string   // last is the role of the previous message.
	open []string // open holds the calls that await a result.
}

func (h *history) add(m Message) error {
	prev := h.last
	h.last = m.Role
	switch {
	case len(h.open) > 0 && m.Role != "tool":
		return fmt.Errorf("call %q has no result", h.open[0])
	case len(m.Calls) > 0 && m.Role != "assistant":
		return fmt.Errorf("calls in a %s message", m.Role)
	case blank(m.Content) && (m.Content != "" || len(m.Calls) == 0):
		return errors.New("blank content")
	}
	switch m.Role {
	case "system":
		if prev != "" {
			return errors.New("a system message that is not first")
		}
	case "user":
		if prev == "user" || prev == "tool" {
			return fmt.Errorf("a user message straight after a %s message", prev)
		}
	case "assistant":
		if prev != "user" && prev != "tool" {
			return errors.New("an assistant message that follows no user or tool message")
		}
		return h.call(m.Calls)
	case "tool":
		i := slices.Index(h.open, m.CallID)
		if i < 0 {
			return fmt.Errorf("result %q has no call", m.CallID)
		}
		h.open = slices.Delete(h.open, i, i+1)
	default:
		return fmt.Errorf("unknown role %q", m.Role)
	}
	return nil
}

func (h *history) call(calls []Call) error {
	for _, c := range calls {
		switch {
		case slices.Contains(h.open, c.ID):
			return fmt.Errorf("duplicate call ID %q", c.ID)
		case !validName.MatchString(c.Tool):
			return fmt.Errorf("invalid tool name %q", c.Tool)
		case !json.Valid([]byte(c.Input)) || !strings.HasPrefix(strings.TrimSpace(c.Input), "{"):
			return fmt.Errorf("the arguments of call %q are not a JSON object: %s", c.ID, c.Input)
		}
		h.open = append(h.open, c.ID)
	}
	return nil
}

// checkIDs refuses a call's ID that is of an unusual form or is repeated, unless
// the server gave out that ID. An ID in Kimi's own form may always be repeated.
func (r Request) checkIDs(issued map[string]bool) error {
	seen := map[string]bool{}
	for _, m := range r.Messages {
		for _, c := range m.Calls {
			switch {
			case kimiID.MatchString(c.ID) && (r.kimi || issued[c.ID]):
			case !validID.MatchString(c.ID) && !issued[c.ID]:
				return fmt.Errorf("invalid call ID %q", c.ID)
			case seen[c.ID]:
				return fmt.Errorf("duplicate call ID %q", c.ID)
			}
			seen[c.ID] = true
		}
	}
	return nil
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
