package anthropic

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// reply turns blocks into parts. The two are numbered differently, because a
// block of a type that we do not know makes no part.
type reply struct {
	provider.Reply
	parts   []*part
	skipped []int // skipped lists the blocks that made no part.
	calls   bool  // calls means that some part is a call.
}

type part struct {
	provider.Part
	block int
	kind  model.Kind
	input string // input holds the arguments that a call began with, which deltas replace.
}

func (r *reply) start(index int, b content) {
	p := &part{block: index}
	switch b.Type {
	case typeText:
		p.kind = model.Text
	case typeThinking:
		p.kind, p.Signature = model.Reasoning, b.Signature
	case typeRedacted:
		// Like a signature, the data is a sealed copy of the reasoning.
		p.kind, p.Signature, p.Opaque = model.Reasoning, b.Data, typeRedacted
	case typeCall:
		p.kind = model.Call
		r.calls = true
		if len(b.Input) > len("{}") && b.Input.Kind() == '{' {
			p.input = string(b.Input)
		}
	default:
		r.skipped = append(r.skipped, index)
		return
	}
	r.parts = append(r.parts, p)
	r.Start(&p.Part, model.Start{Kind: p.kind, Call: b.ID, Tool: b.Name})
	r.Add(&p.Part, cmp.Or(b.Text, b.Thinking))
}

// find returns the open part of a block, or nil.
func (r *reply) find(index int) *part {
	for _, p := range slices.Backward(r.parts) {
		if p.block == index && p.Open {
			return p
		}
	}
	return nil
}

// delta adds to a block, and reports whether that block has started.
func (r *reply) delta(index int, d content) bool {
	p := r.find(index)
	switch {
	case p == nil:
		return slices.Contains(r.skipped, index)
	case p.kind == model.Text:
		r.Add(&p.Part, d.Text)
	case p.kind == model.Call:
		r.Add(&p.Part, d.JSON)
	default:
		p.Signature += d.Signature
		r.Add(&p.Part, d.Thinking)
	}
	return true
}

func (r *reply) stop(index int) {
	p := r.find(index)
	if p == nil {
		return
	}
	if !p.Filled {
		r.Add(&p.Part, p.input)
	}
	// Only the stop reason tells a call that has no arguments from a call that was cut before them.
	if p.Filled || p.kind != model.Call {
		r.End(&p.Part)
	}
}

func (r *reply) finish(done model.Done) {
	for _, p := range r.parts {
		if p.kind == model.Call && !p.Filled && done.Stop == model.StopEnd {
			r.Add(&p.Part, cmp.Or(p.input, "{}"))
		}
		r.End(&p.Part)
	}
	r.Emit(done)
}
