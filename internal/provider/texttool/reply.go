package texttool

import (
	"strings"

	"github.com/belay/belay/model"
)

const none = -1

// reply turns the inner model's chunks into ours. Its text goes through the
// scanner, and its other parts only get new numbers.
type reply struct {
	scanner scanner
	numbers []int // ours for each inner part, or none for text
	started int   // how many parts we have started
	open    int   // our open text part, or none
	pending []byte
	out     []model.Chunk
}

func newReply(tools []model.Tool) *reply {
	r := &reply{open: none}
	r.scanner = scanner{tools: tools, text: r.text, call: r.call}
	return r
}

// add returns the chunks that one gives rise to. They are valid until the next add.
func (r *reply) add(chunk model.Chunk) []model.Chunk {
	r.out = r.out[:0]
	switch c := chunk.(type) {
	case model.Start:
		number := none
		if c.Kind != model.Text {
			number = r.start(c)
		}
		r.numbers = append(r.numbers, number)
	case model.Delta:
		if r.isText(c.Part) {
			r.scanner.write(c.Text)
			r.flush()
		} else {
			c.Part = r.number(c.Part)
			r.out = append(r.out, c)
		}
	case model.End:
		// A text's signature is dropped, since it would not fit what is left of the text.
		if !r.isText(c.Part) {
			c.Part = r.number(c.Part)
			r.out = append(r.out, c)
		}
	case model.Done:
		r.scanner.close()
		r.endText()
		r.out = append(r.out, c)
	default:
		r.out = append(r.out, c)
	}
	return r.out
}

func (r *reply) isText(part int) bool {
	return part >= 0 && part < len(r.numbers) && r.numbers[part] == none
}

// number gives none for a part that never started, which the engine reports.
func (r *reply) number(part int) int {
	if part < 0 || part >= len(r.numbers) {
		return none
	}
	return r.numbers[part]
}

func (r *reply) start(c model.Start) int {
	r.endText()
	r.out = append(r.out, c)
	r.started++
	return r.started - 1
}

// text opens a part only for more than white space, such as lies between calls.
func (r *reply) text(b byte) {
	r.pending = append(r.pending, b)
	if r.open == none && !isSpace(b) {
		r.out = append(r.out, model.Start{Kind: model.Text})
		r.open = r.started
		r.started++
	}
}

func (r *reply) flush() {
	if r.open != none && len(r.pending) > 0 {
		r.out = append(r.out, model.Delta{Part: r.open, Text: string(r.pending)})
		r.pending = r.pending[:0]
	}
}

func (r *reply) endText() {
	if r.flush(); r.open != none {
		r.out = append(r.out, model.End{Part: r.open})
	}
	r.open, r.pending = none, r.pending[:0]
}

func (r *reply) call(c call) {
	part := r.start(model.Start{Kind: model.Call, Tool: c.tool})
	r.out = append(r.out, model.Delta{Part: part, Text: c.arguments}, model.End{Part: part})
}

const space = " \t\r\n"

func isSpace(b byte) bool { return strings.IndexByte(space, b) >= 0 }
