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
	provider.Part
	index    *int
	id, name string
	input    []byte
	dropped  string // dropped is the text that was left out of input as a repeat.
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
	r.End(&r.reasoning)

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
	if !c.Open && name != c.name {
		c.name += name
	}
	if present(d.Extra) {
		c.Opaque = string(d.Extra)
	}
	c.input = append(c.input, input...)
	switch {
	case c.Open:
		r.Add(&c.Part, input)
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
// if d has an index, the latest with d's ID, or else the latest.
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
		// An ID can come late, though, and some servers make a new ID for each fragment.
		late := c.id == "" && (name == "" || c.name == "")
		fragment := name == "" && input != "" && c.name != ""
		sameCall := late || fragment
		return !sameCall || c.name != "" && c.complete()
	}
	opens := name != c.name || strings.HasPrefix(strings.TrimSpace(input), "{")
	return name != "" && c.name != "" && opens && c.complete()
}

func (r *reply) startCall(c *openCall) {
	if !c.Open {
		r.Start(&c.Part, model.Start{Kind: model.Call, Call: c.id, Tool: c.name})
		r.Add(&c.Part, string(c.input))
	}
}

// maxDropped bounds what a call keeps of the text that was taken for a repeat. Real arguments repeat far less.
const maxDropped = 4 << 10

// fresh gives what a delta adds to a call's arguments. Some servers send all of
// them so far in each delta, and others send them again once they are whole.
func (c *openCall) fresh(d callDelta, input string) string {
	hasSameID := d.ID != "" && d.ID == c.id
	// With a name and no ID, the same arguments are those of a second call.
	continuesWithoutID := d.ID == "" && (d.Function.Name == "" || !c.complete())
	isSameCall := hasSameID || continuesWithoutID
	if !isSameCall || len(c.input) == 0 || !strings.HasPrefix(strings.TrimSpace(input), "{") {
		return input
	}
	if rest, repeats := strings.CutPrefix(input, string(c.input)); repeats {
		if len(c.dropped) <= maxDropped {
			c.dropped += string(c.input)
		}
		return rest
	}
	if c.complete() && bytes.Equal(provider.NormalObject(c.input), provider.NormalObject([]byte(input))) {
		return ""
	}
	return input
}

// restored returns a call's arguments if the text that was dropped as a repeat was really the start of
// an outer object, as with the deltas {"a": and {"a":1}}. Otherwise it returns "".
func (c *openCall) restored() string {
	if c.dropped == "" || c.complete() {
		return ""
	}
	all := c.dropped + string(c.input)
	if provider.NormalObject([]byte(all)) == nil {
		return ""
	}
	return all
}
