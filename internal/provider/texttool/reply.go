package texttool

import (
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// These stand for the number of an inner part that is not passed on under a new number.
const neverStarted, innerText = -1, -2

// reply turns the inner model's chunks into ours. Its text goes through the
// scanner, and its other parts only get new numbers.
type reply struct {
	provider.Reply
	scanner  scanner
	numbers  []int // numbers holds the new number of each inner part.
	textPart provider.Part
	pending  []byte
	out      []model.Chunk
}

func newReply(tools []model.Tool) *reply {
	r := &reply{}
	r.Emit = func(c model.Chunk) { r.out = append(r.out, c) }
	r.scanner = scanner{tools: tools, text: r.text, call: r.call}
	return r
}

// add returns the chunks that an inner chunk gives rise to. They are valid until the next add.
func (r *reply) add(chunk model.Chunk) []model.Chunk {
	r.out = r.out[:0]
	switch c := chunk.(type) {
	case model.Start:
		part := provider.Part{Number: innerText}
		if c.Kind != model.Text {
			r.endText()
			r.Start(&part, c)
		}
		r.numbers = append(r.numbers, part.Number)
	case model.Delta:
		c.Part = r.number(c.Part)
		if c.Part == innerText {
			r.scanner.write(c.Text)
			r.flush()
		} else {
			r.Emit(c)
		}
	case model.End:
		// A text's signature is dropped, since it would not fit what is left of the text.
		c.Part = r.number(c.Part)
		if c.Part != innerText {
			r.Emit(c)
		}
	case model.Done:
		r.scanner.close()
		r.endText()
		r.Emit(c)
	default:
		r.Emit(c)
	}
	return r.out
}

// number returns an inner part's new number. The engine reports a part that never started.
func (r *reply) number(part int) int {
	if part < 0 || part >= len(r.numbers) {
		return neverStarted
	}
	return r.numbers[part]
}

// text opens a part only for more than white space, such as lies between calls.
func (r *reply) text(b byte) {
	r.pending = append(r.pending, b)
	if !r.textPart.Open && !isSpace(b) {
		r.Start(&r.textPart, model.Start{Kind: model.Text})
	}
}

func (r *reply) flush() {
	if r.textPart.Open {
		r.Add(&r.textPart, string(r.pending))
		r.pending = r.pending[:0]
	}
}

func (r *reply) endText() {
	r.flush()
	r.End(&r.textPart)
	r.pending = r.pending[:0]
}

func (r *reply) call(c call) {
	r.endText()
	r.Whole(provider.Part{}, model.Start{Kind: model.Call, Tool: c.tool}, c.arguments)
}

const space = " \t\r\n"

func isSpace(b byte) bool { return strings.IndexByte(space, b) >= 0 }
