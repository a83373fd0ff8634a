package openai

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// openCall is a call that is arriving. Its part starts with its first arguments,
// since until then its name may be missing or in pieces.
type openCall struct {
	part
	index *int
	id    string
	name  string
	input []byte

	dropped string // It is the text that was left out of input as a repeat.
}

// complete reports whether the arguments so far are a whole object.
func (c *openCall) complete() bool {
	return bytes.HasSuffix(bytes.TrimSpace(c.input), []byte("}")) && jsontext.Value(c.input).IsValid(provider.Lenient)
}

func (r *reply) call(d callDelta) {
	name, input := d.Function.Name, unquote(d.Function.Arguments)
	if raw := d.Function.Arguments; len(raw) > 0 && raw.Kind() != '"' && raw.Kind() != 'n' {
		input = string(raw)
	}
	if d.ID == "" && name == "" && input == "" && !present(d.Extra) {
		return
	}
	r.end(&r.reasoning)

	c := r.findCall(d)
	if c != nil {
		input = c.fresh(d, input)
	}
	if c == nil || c.isOver(d.ID, name, input) {
		c = &openCall{index: d.Index}
		r.calls = append(r.calls, c)
	}
	if c.id == "" {
		c.id = d.ID
	}
	if !c.open && name != c.name {
		c.name += name
	}
	if present(d.Extra) {
		c.opaque = string(d.Extra)
	}
	c.input = append(c.input, input...)
	switch {
	case c.open:
		r.add(&c.part, input)
	case c.name != "" && len(c.input) > 0:
		// Calls run in the order of their parts, so earlier ones start first.
		for _, earlier := range r.calls[:slices.Index(r.calls, c)+1] {
			if earlier.name != "" {
				r.startCall(earlier)
			}
		}
	}
}

// findCall returns the call that d most likely continues: of those at its index,
// if it has one, the latest with its ID, else the latest.
func (r *reply) findCall(d callDelta) *openCall {
	var latest *openCall
	for _, c := range slices.Backward(r.calls) {
		switch {
		case d.Index != nil && c.index != nil && *d.Index != *c.index:
		case d.ID == "" || d.ID == c.id:
			return c
		case latest == nil:
			latest = c
		}
	}
	return latest
}

// isOver reports whether a delta that points at c begins another call, as it
// does with servers that give every call the same index, or none.
func (c *openCall) isOver(id, name, input string) bool {
	if id != "" && id != c.id {
		// But an ID can come late, and some servers make a new one for each fragment.
		late := c.id == "" && (name == "" || c.name == "")
		fragment := name == "" && input != "" && c.name != ""
		return !late && !fragment || c.name != "" && c.complete()
	}
	opens := name != c.name || strings.HasPrefix(strings.TrimSpace(input), "{")
	return name != "" && c.name != "" && opens && c.complete()
}

func (r *reply) startCall(c *openCall) {
	if !c.open {
		r.start(&c.part, model.Start{Kind: model.Call, Call: c.id, Tool: c.name})
		r.add(&c.part, string(c.input))
	}
}
