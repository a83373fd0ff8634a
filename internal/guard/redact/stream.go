package redact

// Stream masks text that arrives in chunks. It is not safe for concurrent use.
type Stream struct {
	text passes
	args *arguments // set instead for an argument stream
}

// Stream returns a stream whose output, put together, is the [Redactor.Text]
// of its input, however that was split.
func (r *Redactor) Stream() *Stream { return &Stream{text: r.passes()} }

// ArgumentStream returns a stream for a call's arguments. It masks what
// [Redactor.Arguments] does, except a secret field's value where that also
// stands before the field. Input with no secrets comes out as it went in.
func (r *Redactor) ArgumentStream() *Stream { return &Stream{args: newArguments(r)} }

// Write takes a chunk and returns what is now safe to pass on. It holds back
// only an end that could begin a secret.
func (s *Stream) Write(chunk string) string {
	if s.args != nil {
		return s.args.write(chunk, false)
	}
	return s.text.write(chunk, false)
}

// Flush ends the text and returns what was held back. A later Write begins a
// new text, so a secret that a Flush splits may go unmasked.
func (s *Stream) Flush() string {
	if s.args != nil {
		rest := s.args.write("", true)
		s.args = newArguments(s.args.redactor)
		return rest
	}
	return s.text.flush()
}

func (p *passes) flush() string {
	rest := p.write("", true)
	*p = passes{key: p.key, held: p.held, literals: literalScanner{index: p.literals.index}}
	return rest
}
