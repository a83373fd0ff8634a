package redact

import (
	"cmp"
	"slices"
	"strings"
)

// minLiteral is the length of the shortest literal.
const minLiteral = 4

// literal is a text that is masked only where it stands in full. So it may be short, or begin with ordinary words.
type literal struct {
	text    string
	keep    int  // This many bytes at the start are a variable's name, which stays.
	bounded bool // The text is not masked inside a longer word.
}

// compareLiterals puts the literals that start alike together, the longest first.
func compareLiterals(a, b literal) int {
	return cmp.Or(strings.Compare(a.text[:minLiteral], b.text[:minLiteral]), len(b.text)-len(a.text), strings.Compare(a.text, b.text))
}

// literalIndex finds literals.
type literalIndex struct {
	literals []literal // These are sorted by compareLiterals.

	// These rule out nearly every place in a text before literals is searched.
	firsts [256]bool
	pairs  bitset
}

func newLiteralIndex(literals []literal) *literalIndex {
	if len(literals) == 0 {
		return nil
	}
	x := &literalIndex{literals: literals}
	for _, l := range literals {
		x.firsts[l.text[0]] = true
		x.pairs.add(pair(l.text))
	}
	return x
}

// match finds the longest literal that s starts with, and measures it.
func (x *literalIndex) match(s string, startsWord, last bool) (keep, n int) {
	start := s[:min(len(s), minLiteral)]
	first, _ := slices.BinarySearchFunc(x.literals, start, func(l literal, start string) int { return strings.Compare(l.text[:minLiteral], start) })
	for _, l := range x.literals[first:] {
		if !strings.HasPrefix(l.text, start) {
			break
		}
		rest, found := strings.CutPrefix(s, l.text)
		mayBeCutOff := !found && strings.HasPrefix(l.text, s)
		wordMayGoOn := found && l.bounded && rest == ""
		switch {
		case l.bounded && !startsWord:
		case !last && (mayBeCutOff || wordMayGoOn):
			return 0, undecided
		case found && (!l.bounded || rest == "" || !isWordByte(rest[0])):
			return l.keep, len(l.text)
		}
	}
	return 0, 0
}

// literalPass masks the literals of an index, which may be nil.
type literalPass struct {
	index *literalIndex
	history
}

// run masks the literals in m, and returns how much of the text is decided.
func (p *literalPass) run(m *masker) int {
	n := m.betweenMasks(func(from, to int, last bool) int { return p.runPart(m, from, to, last) })
	p.remember(m, n)
	return n
}

func (p *literalPass) runPart(m *masker, i, end int, last bool) int {
	s, x := m.text[:end], p.index
	for ; i < len(s); i = max(i+1, m.done) {
		if !x.firsts[s[i]] || i+2 <= len(s) && !x.pairs.has(pair(s[i:])) {
			continue
		}
		startsWord := p.startsWord(m, i) && p.before(m, i, 1) != '_'
		switch keep, n := x.match(s[i:], startsWord, last); {
		case n == undecided:
			return i
		case n > 0:
			m.mask(i+keep, i+n)
		}
	}
	return len(s)
}

func isWordByte(c byte) bool { return isAlnum(c) || c == '_' }
