package redact

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"sort"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// minPart is the length of the shortest prefix or suffix that is masked. It
	// is more than the part that all of a vendor's keys share.
	minPart = 16

	// maxAlike bounds the suffixes that start alike, so that a value which repeats itself is not slow to find.
	maxAlike = 8
)

// index finds held values.
type index struct {
	targets []target // These are sorted by their first minValue bytes.

	// These rule out nearly every place in a text before targets is searched.
	firsts [256]bool
	pairs  bitset // This has the first two bytes of each target.
	quads  bitset // This has a hash of every four bytes in a row.
}

// target is one form of a value, or a suffix of one.
type target struct {
	text  string
	whole bool
}

type bitset [1 << 10]uint64

func (b *bitset) add(n uint16)      { b[n>>6] |= 1 << (n & 63) }
func (b *bitset) has(n uint16) bool { return b[n>>6]&(1<<(n&63)) != 0 }

func pair(s string) uint16 { return uint16(s[0]) | uint16(s[1])<<8 }

func quad(s string) uint16 {
	return uint16((uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24) * 2654435761 >> 16)
}

func newIndex(values []string) *index {
	if len(values) == 0 {
		return nil
	}
	x := new(index)
	for _, value := range values {
		for _, form := range forms(value) {
			x.add(form)
		}
	}
	slices.SortFunc(x.targets, func(a, b target) int { return strings.Compare(a.text[:minValue], b.text[:minValue]) })
	return x
}

func (x *index) add(form string) {
	for i := range len(form) - 3 {
		x.quads.add(quad(form[i:]))
	}
	alike := map[string]int{}
	for i := max(0, len(form)-minPart); i >= 0; i-- {
		text := form[i:]
		alike[text[:minValue]]++
		if i == 0 || utf8.RuneStart(text[0]) && alike[text[:minValue]] <= maxAlike {
			x.targets = append(x.targets, target{text, i == 0})
			x.firsts[text[0]] = true
			x.pairs.add(pair(text))
		}
	}
}

// run masks the held values in m, and returns how much of the text is decided.
func (x *index) run(m *masker) int {
	return m.betweenMasks(func(from, to int, last bool) int { return x.runPart(m, from, to, last) })
}

func (x *index) runPart(m *masker, i, end int, last bool) int {
	s := m.text[:end]
	for i < len(s) {
		// A match that starts in the next nine places covers these four bytes.
		if i+minValue <= len(s) && !x.quads.has(quad(s[i+minValue-4:i+minValue])) {
			i += minValue - 3
			continue
		}
		rest := len(s) - i
		if !x.firsts[s[i]] || rest >= 2 && !x.pairs.has(pair(s[i:])) || rest >= 4 && !x.quads.has(quad(s[i:])) {
			i++
			continue
		}
		if rest <= 2 && !last {
			return i // With so few bytes, firsts and pairs are exact.
		}
		switch n := x.match(s[i:], last); n {
		case undecided:
			return i
		case 0:
			i++
		default:
			m.mask(i, i+n)
			i += n
		}
	}
	return len(s)
}

// match measures the longest value, suffix or prefix that s starts with.
func (x *index) match(s string, last bool) int {
	start := s[:min(len(s), minValue)]
	first := sort.Search(len(x.targets), func(i int) bool { return x.targets[i].text >= start })
	var complete, prefix int
	for _, t := range x.targets[first:] {
		if !strings.HasPrefix(t.text, start) {
			break
		}
		switch {
		case strings.HasPrefix(s, t.text):
			complete = max(complete, len(t.text))
		case !last && strings.HasPrefix(t.text, s):
			return undecided
		case t.whole:
			prefix = max(prefix, sharedPrefix(s, t.text))
		}
	}
	if prefix < minPart || prefix <= complete {
		return complete
	}
	// If the word goes on, it is another key that starts the same way. Masking
	// only its start would hide its shape from the next pass.
	more := dotted.span(s[prefix:], maxToken, last)
	if more == undecided {
		return undecided
	}
	return prefix + more
}

// sharedPrefix measures the whole characters that s shares with the start of
// value, which it does not hold in full.
func sharedPrefix(s, value string) int {
	n := 0
	for n < len(s) && s[n] == value[n] {
		n++
	}
	for n > 0 && !utf8.RuneStart(value[n]) {
		n--
	}
	return n
}

// forms lists the ways in which a value may be written.
func forms(value string) []string {
	var all []string
	for _, part := range secretParts(value) {
		quoted := string(appendEscaped(nil, part))
		html, _ := json.Marshal(part) // A string always encodes.
		query := url.QueryEscape(part)
		spaced := strings.ReplaceAll(query, "+", "%20")
		all = append(all, part,
			quoted, string(html[1:len(html)-1]), asciiOnly(quoted), strings.ReplaceAll(quoted, "/", `\/`),
			query, spaced, strings.ReplaceAll(spaced, "%2F", "/"), url.PathEscape(part))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// secretParts drops the start that a value shares with others of its kind. That start would
// otherwise be masked wherever it stood, and the later passes need it to find other secrets.
func secretParts(value string) []string {
	parts := []string{value}
	switch scheme, rest, _ := strings.Cut(value, " "); {
	case strings.EqualFold(scheme, "Bearer"), strings.EqualFold(scheme, "Basic"):
		parts = []string{rest}
	case strings.HasPrefix(value, keyOpen):
		parts = strings.Fields(strings.ReplaceAll(value, `\n`, "\n"))
		parts = slices.DeleteFunc(parts, func(part string) bool { return strings.Contains(part, keyDashes) })
	case strings.HasSuffix(value, "\n"):
		parts = []string{strings.TrimSpace(value)}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) < minValue })
	if len(parts) == 0 {
		return []string{value}
	}
	return parts
}

// asciiOnly escapes other characters, as Python's JSON encoder does.
func asciiOnly(s string) string {
	var out []byte
	for _, r := range s {
		if r < utf8.RuneSelf {
			out = append(out, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}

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
