package openai

import "github.com/belay/belay/model"

// reply gives the wire's unframed deltas their starts and ends. Reasoning ends
// when anything else arrives. Text and calls stay open to the last, because
// servers interleave them.
type reply struct {
	emit func(model.Chunk)

	parts     int // how many have started
	text      part
	reasoning part
	calls     []*openCall
	details   details
}

type part struct {
	open      bool
	number    int
	opaque    string
	signature string
	final     string
}

func (r *reply) begun() bool { return r.parts > 0 || len(r.calls) > 0 }

func (r *reply) start(p *part, start model.Start) {
	if !p.open {
		p.open, p.number = true, r.parts
		r.parts++
		r.emit(start)
	}
}

func (r *reply) add(p *part, text string) {
	if text != "" {
		r.emit(model.Delta{Part: p.number, Text: text})
	}
}

func (r *reply) end(p *part) {
	if p.open {
		p.open = false
		r.emit(model.End{Part: p.number, Opaque: p.opaque, Signature: p.signature, Final: p.final})
	}
}

func (r *reply) reason(field, text string) {
	if text != "" {
		if r.reasoning.opaque != field { // each goes back in the field that it came in
			r.end(&r.reasoning)
		}
		r.start(&r.reasoning, model.Start{Kind: model.Reasoning})
		r.reasoning.opaque = field
		r.add(&r.reasoning, text)
	}
}

func (r *reply) say(text string) {
	if text != "" {
		r.end(&r.reasoning)
		r.start(&r.text, model.Start{Kind: model.Text})
		r.add(&r.text, text)
	}
}

func (r *reply) finish(done model.Done) {
	r.end(&r.reasoning)
	r.end(&r.text)
	for _, c := range r.calls {
		r.startCall(c)
		// Some servers send nothing for a tool without parameters.
		if len(c.input) == 0 && done.Stop == model.StopEnd {
			r.add(&c.part, "{}")
		}
		c.final = c.restored()
		r.end(&c.part)
	}
	// They get a part of their own, since they can arrive after the reasoning has ended.
	if list := r.details.signed(); list != "" {
		p := part{opaque: fieldDetails, signature: list}
		r.start(&p, model.Start{Kind: model.Reasoning})
		r.end(&p)
	}
	r.emit(done)
}
