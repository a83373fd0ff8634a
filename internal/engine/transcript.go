package engine

import (
	"fmt"
	"strings"

	"github.com/belay/belay/model"
)

// maxExcerpt is how many bytes are kept of each argument list and result in a transcript, and of an error.
const maxExcerpt = 2000

// Transcript gives messages as text, with each call and result cut short.
func Transcript(messages []*model.Message) string {
	var b strings.Builder
	for _, m := range messages {
		for _, p := range m.Parts {
			switch p.Kind {
			case model.Text:
				fmt.Fprintf(&b, "%s: %s\n", m.Role, p.Text)
			case model.Call:
				fmt.Fprintf(&b, "call of %s: %s\n", p.Tool, Excerpt(string(p.Input), maxExcerpt))
			}
		}
		for _, r := range m.Results {
			fmt.Fprintf(&b, "result of %s: %s\n", r.Tool, Excerpt(r.Output, maxExcerpt))
		}
	}
	return b.String()
}

// Excerpt keeps both ends of a text that is over a size.
func Excerpt(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size/2]+"\n[...]\n"+text[len(text)-size/2:], "")
}
