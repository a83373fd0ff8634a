// Package output turns what a call prints into what the model reads: rendered as a
// terminal would show it, masked, and cut to its two ends, with the whole kept in a file.
package output

import (
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/tool/screen"
)

// MaxShown is the most bytes of a call's output that its result holds.
const MaxShown = 32 << 10

// Masks gives the redactor that is in force. Texts that are about to be masked may lead it to more secrets.
type Masks func(texts ...string) *redact.Redactor

// Collector implements [tool.Collector], in bounded memory however much is written. It is not safe for concurrent use.
//
// Masking comes after rendering, which can join the parts of a secret, and before
// any cut, which could leave a piece that no longer looks like one.
type Collector struct {
	// Settled, unless it is nil, hears the text as it becomes final.
	Settled func(text string)

	masks    Masks
	redactor *redact.Redactor // It is the one that masking uses.
	screen   *screen.Screen
	masking  *redact.Stream
	kept     keeper
}

// NewCollector returns a collector that keeps long output in a folder, which may be nil.
func NewCollector(folder *Folder, masks Masks) *Collector {
	r := masks()
	return &Collector{masks: masks, redactor: r, screen: screen.New(r.Hidden), masking: r.Stream(), kept: keeper{folder: folder, size: MaxShown}}
}

// Write never fails.
func (c *Collector) Write(p []byte) (int, error) {
	if settled := c.screen.Write(p); settled != "" {
		c.keep(c.masking.Write(settled))
	}
	return len(p), nil
}

func (c *Collector) keep(text string) {
	c.kept.add(text)
	if c.Settled != nil {
		c.Settled(text)
	}
}

// Peek gives the text that is not final yet, and the result that the output would make if it were cut off now.
func (c *Collector) Peek() (pending, draft string) {
	pending = c.masking.Peek(c.screen.Pending())
	return pending, c.kept.draft(pending)
}

// Take implements [tool.Collector].
func (c *Collector) Take(ended bool) string {
	c.keep(c.masking.Write(c.screen.Take(ended)))
	if ended {
		c.keep(c.masking.Flush())
	}
	if c.kept.file != nil {
		// The command may have written a .env file, and printed it.
		if r := c.masks(c.kept.ends.String()); r != c.redactor {
			c.kept.maskAgain(r)
		}
	}
	text, note := c.kept.finish(), c.screen.TakeNote()
	if note == "" {
		return text
	}
	return strings.TrimSuffix(text, "\n") + "\n" + note
}
