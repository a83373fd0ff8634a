package redact

import (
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
