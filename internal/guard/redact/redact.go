// Package redact replaces secrets in text with masks. It does no I/O.
//
// Text goes through four passes, which mask the values that a [Redactor] holds, the values that were found in
// variables, the shapes of well-known credentials, and the lines of private keys. Each pass can stop where it cannot
// yet decide, so a [Stream] runs the same code and gives the same result. No pass reads inside a mask, so masking
// twice changes nothing.
package redact

import (
	"slices"
	"sync"
	"unicode/utf8"
)

// minValue is the length of the shortest value that is held. Shorter ones turn
// up in ordinary text, so they are masked only as [Redactor.WithVariables] judges them.
const minValue = 12

// Redactor masks secrets. It never changes, and is safe for concurrent use.
type Redactor struct {
	key      Key
	values   []string  // These are sorted.
	literals []literal // These are sorted by compareLiterals.

	once         sync.Once
	index        *index
	literalIndex *literalIndex
}

// New returns a redactor that holds those of the values that have at least 12
// characters. Its masks differ from one process to the next.
func New(values ...string) *Redactor { return Keyed(processKey).With(values...) }

// Keyed returns a redactor whose masks are the same wherever the key is.
func Keyed(key Key) *Redactor { return &Redactor{key: key} }

// Only returns a redactor with the same key that holds these values and no others.
func (r *Redactor) Only(values ...string) *Redactor { return Keyed(r.key).With(values...) }

// With returns a redactor that holds these values too.
//
// A held value is masked whatever its characters. One that a model chose can
// therefore hide any text, including part of a command.
func (r *Redactor) With(values ...string) *Redactor {
	all := slices.Clip(r.values)
	for _, value := range values {
		if _, old := slices.BinarySearch(r.values, value); !old && utf8.RuneCountInString(value) >= minValue {
			all = append(all, value)
		}
	}
	if len(all) == len(r.values) {
		return r
	}
	slices.Sort(all)
	return &Redactor{key: r.key, values: slices.Compact(all), literals: r.literals}
}

// passes returns the state in which a text begins.
func (r *Redactor) passes() passes {
	r.once.Do(func() { r.index, r.literalIndex = newIndex(r.values), newLiteralIndex(r.literals) })
	return passes{key: r.key, held: r.index, literals: literalPass{index: r.literalIndex}}
}

// held returns the index of the values, which is nil if there are none.
func (r *Redactor) held() *index { return r.passes().held }

// Text masks held values, their escaped forms and their long prefixes and
// suffixes, and what is unmistakably a credential. If there are none it returns
// s without allocating.
func (r *Redactor) Text(s string) string {
	p := r.passes()
	return p.write(s, true)
}

// Hidden lists the parts of s that [Redactor.Text] masks.
func (r *Redactor) Hidden(s string) (parts []string) {
	p := r.passes()
	p.onMask = func(_, secret string) { parts = append(parts, secret) }
	p.write(s, true)
	return parts
}

// passes is the state of the four passes over one text.
type passes struct {
	key Key

	held     *index
	literals literalPass
	shapes   shapePass
	keys     keyPass

	undecided [4]string // Each pass has yet to hand this text on to the next.

	onMask func(mask, secret string) // This may be nil.
}

// write takes more of the text, and returns what is now decided. If last is set, no more follows and all is decided.
func (p *passes) write(s string, last bool) string {
	m := masker{key: p.key, last: last, onMask: p.onMask}
	if p.held != nil {
		m.begin(p.undecided[0], s)
		s, p.undecided[0] = m.cut(p.held.run(&m))
	}
	if p.literals.index != nil {
		m.begin(p.undecided[1], s)
		s, p.undecided[1] = m.cut(p.literals.run(&m))
	}
	m.begin(p.undecided[2], s)
	s, p.undecided[2] = m.cut(p.shapes.run(&m))

	m.begin(p.undecided[3], s)
	s, p.undecided[3] = m.cut(p.keys.run(&m))
	return s
}

// Stream masks text that arrives in chunks. It is not safe for concurrent use.
type Stream struct {
	text passes
	args *arguments // An argument stream uses this in place of text.
}

// Stream returns a stream whose output, put together, is the [Redactor.Text]
// of its input, however that was split.
func (r *Redactor) Stream() *Stream { return &Stream{text: r.passes()} }

// ArgumentStream returns a stream for a call's arguments. It masks what
// [Redactor.Arguments] does, except a secret field's value where that also
// stands before the field. Input with no secrets comes out as it went in.
func (r *Redactor) ArgumentStream() *Stream { return &Stream{args: newArguments(r)} }

// Write takes a chunk and returns what is now safe to pass on. It holds back only an end that could begin a secret.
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
	*p = passes{key: p.key, held: p.held, literals: literalPass{index: p.literals.index}}
	return rest
}

// Peek gives what [Stream.Write] would return for a chunk, and leaves the stream as it is. It is not for an argument stream.
func (s *Stream) Peek(chunk string) string {
	ahead := s.text
	return ahead.write(chunk, false)
}
