package openai

import (
	"bytes"
	"strings"

	"github.com/belay/belay/internal/provider"
)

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

// restored gives a call's arguments if what was taken for a repeat was an object
// inside another that starts alike, as in {"a": and {"a":1}}. Otherwise it gives "".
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
