package provider

import "github.com/belay/belay/model"

// Reply numbers the parts of a reply, and emits their chunks. Any number of parts may be open at once.
type Reply struct {
	Emit    func(model.Chunk)
	Started int // Started counts the parts so far.
}

// Part is a part of a [Reply]. The zero value has not started.
type Part struct {
	Opaque, Signature, Final string // These go in the part's [model.End].

	Number int
	Open   bool
	Filled bool // Filled means that some text has been added.
}

// Start opens p as the next part, unless p is open.
func (r *Reply) Start(p *Part, start model.Start) {
	if !p.Open {
		p.Open, p.Number = true, r.Started
		r.Started++
		r.Emit(start)
	}
}

// Add adds text to p, unless the text is empty.
func (r *Reply) Add(p *Part, text string) {
	if text != "" {
		p.Filled = true
		r.Emit(model.Delta{Part: p.Number, Text: text})
	}
}

// End closes p, if p is open.
func (r *Reply) End(p *Part) {
	if p.Open {
		p.Open = false
		r.Emit(model.End{Part: p.Number, Opaque: p.Opaque, Signature: p.Signature, Final: p.Final})
	}
}

// Whole emits a part that has arrived in one piece.
func (r *Reply) Whole(p Part, start model.Start, text string) {
	r.Start(&p, start)
	r.Add(&p, text)
	r.End(&p)
}
