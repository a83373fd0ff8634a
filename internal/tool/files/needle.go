package files

import (
	"bytes"
	"encoding/binary"
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxNeedles bounds the passes over a file, of which each needle takes one.
const maxNeedles = 32

// needle is a literal to look for.
type needle struct {
	text   []byte
	rare   int  // This is the offset of the text's least common byte.
	folded bool // The text is in lower case, and so must be the text that is searched.
}

func newNeedle(text string, folded bool) needle {
	n := needle{text: []byte(text), folded: folded}
	for i, b := range n.text {
		if rarity(b) > rarity(n.text[n.rare]) {
			n.rare = i
		}
	}
	return n
}

// rarity ranks a byte by how seldom source code has it.
func rarity(b byte) int {
	const common = " \tetrsnaiolcdup0,.f()m_/g\"h=1bx:v-y2{}TSEARICw*kNOLP"
	if i := strings.IndexByte(common, b); i >= 0 {
		return i
	}
	return len(common)
}

// index returns the needle's first offset in text from from on, or len(text).
// It hops between the rare bytes, where bytes.Index would stop at each first one.
func (n needle) index(text []byte, from int) int {
	for ; from+len(n.text) <= len(text); from++ {
		i := bytes.IndexByte(text[from+n.rare:], n.text[n.rare])
		if i < 0 {
			break
		}
		from += i
		if text[from] == n.text[0] && bytes.HasPrefix(text[from:], n.text) {
			return from
		}
	}
	return len(text)
}

// needlesOf returns literals of which every match of re holds one, or nil.
func needlesOf(re *syntax.Regexp) []needle {
	var needles []needle
	switch re.Op {
	case syntax.OpLiteral:
		return literalNeedles(string(re.Rune), re.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if re.Op != syntax.OpRepeat || re.Min > 0 {
			return needlesOf(re.Sub[0])
		}
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(re.Rune, 2) {
			for r := bounds[0]; r <= bounds[1]; r++ {
				if r >= utf8.RuneSelf || len(needles) == 10 { // No class larger than the digits is worth searching for.
					return nil
				}
				needles = append(needles, newNeedle(string(r), false))
			}
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if next := needlesOf(sub); next != nil && (needles == nil || frequency(next) < frequency(needles)) {
				needles = next
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			next := needlesOf(sub)
			if next == nil {
				return nil
			}
			for _, n := range next {
				if !slices.ContainsFunc(needles, func(o needle) bool { return o.folded == n.folded && bytes.Equal(o.text, n.text) }) {
					needles = append(needles, n)
				}
			}
		}
	}
	if len(needles) > maxNeedles {
		return nil
	}
	return needles
}

// literalNeedles uses the longest part of a literal that bytes can find. That
// leaves out U+FFFD, which matches any invalid byte, and cases beyond ASCII.
func literalNeedles(literal string, folded bool) []needle {
	runs := strings.FieldsFunc(literal, func(r rune) bool {
		return r == utf8.RuneError || folded && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
	})
	if len(runs) == 0 {
		return nil
	}
	text := slices.MaxFunc(runs, func(a, b string) int { return len(a) - len(b) })
	if !folded {
		return []needle{newNeedle(text, false)}
	}
	lower := []byte(text)
	lowerASCII(lower)
	needles := []needle{newNeedle(string(lower), true)}
	// Two ASCII letters have a third case: the Kelvin sign and the long s.
	if bytes.ContainsRune(lower, 'k') {
		needles = append(needles, newNeedle("\u212a", false))
	}
	if bytes.ContainsRune(lower, 's') {
		needles = append(needles, newNeedle("\u017f", false))
	}
	return needles
}

// frequency estimates how often any of the needles occurs.
func frequency(needles []needle) (sum float64) {
	for _, n := range needles {
		bits := 0
		for _, b := range n.text {
			bits += 2 + rarity(b)/10
			if b >= utf8.RuneSelf {
				bits += 10
			}
		}
		sum += math.Ldexp(1, -bits)
	}
	return sum
}

// lowerASCII lowers the ASCII letters of text in place, eight bytes at a time.
func lowerASCII(text []byte) {
	const ones = 0x0101010101010101
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		low := word & (0x7f * ones)
		// The top bit of a byte ends up set if it is at least A, not past Z, and ASCII.
		upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ word & (0x80 * ones)
		binary.LittleEndian.PutUint64(text, word|upper>>2)
	}
	for i, b := range text {
		if 'A' <= b && b <= 'Z' {
			text[i] += 'a' - 'A'
		}
	}
}

// shape is a run of ASCII classes that every match holds, such as the two dozen of [A-Z]{12}\d{12}.
// It stands in for needles where a pattern has no literal, and is sought with shift-and.
type shape struct {
	fits [256]uint64 // For each byte, the bits are the places in the run that the byte may take.
	size int
}

// shapeOf returns the longest run in re, which must be simplified, or nil.
func shapeOf(re *syntax.Regexp) *shape {
	var best, run shape
	var visit func(*syntax.Regexp)
	visit = func(re *syntax.Regexp) {
		switch {
		case re.Op == syntax.OpConcat || re.Op == syntax.OpCapture:
			for _, sub := range re.Sub {
				visit(sub)
			}
		case re.Op == syntax.OpPlus: // The first round ends one run, and the last round begins the next.
			visit(re.Sub[0])
			run = shape{}
			if re.Sub[0].Op == syntax.OpCharClass {
				visit(re.Sub[0])
			}
		case re.Op == syntax.OpCharClass && len(re.Rune) > 0 && re.Rune[len(re.Rune)-1] < utf8.RuneSelf && run.size < 64:
			for i := 0; i < len(re.Rune); i += 2 {
				for b := re.Rune[i]; b <= re.Rune[i+1]; b++ {
					run.fits[b] |= 1 << run.size
				}
			}
			run.size++
			if run.size > best.size {
				best = run
			}
		default:
			run = shape{}
		}
	}
	visit(re)
	if best.size == 0 {
		return nil
	}
	return &best
}

// index returns where the next run ends in text from from on, or len(text).
func (s *shape) index(text []byte, from int) int {
	var matched uint64
	last := uint64(1) << (s.size - 1)
	for i, b := range text[from:] {
		matched = (matched<<1 | 1) & s.fits[b]
		if matched&last != 0 {
			return from + i
		}
	}
	return len(text)
}
