package redact

import "strings"

const (
	keyDashes = "-----"
	keyOpen   = keyDashes + "BEGIN "
	maxLabel  = 40 // This bounds what follows keyOpen, with its dashes.

	fullLine = 40 // A run of base64 this long is a line of a key. A shorter run may be the key's last line.

	// maxStrays is how many other words in a row end a key that has no END
	// line. It leaves room for headers, and for the file names that grep adds.
	maxStrays = 24
)

// keyPass masks the body of a PEM private key, one line at a time. It
// passes over digits and punctuation, so a line gets the same mask when it is
// numbered, indented or quoted.
type keyPass struct {
	previous byte // This byte came before the text.

	inKey  bool
	added  bool // The key is in a diff, so a line's first "+" is not part of the key.
	begun  bool // A line of the key's body has been seen.
	strays int
	line   lineState
}

// lineState is what the current line has had so far.
type lineState int

const (
	lineEmpty  lineState = iota
	linePlain            // The line has no words.
	lineWorded           // The line has words, but nothing that would make the next word an argument.
	lineProse            // The line is a sentence or a command, so none of it is masked.
)

// run masks the keys in m, and returns how much of the text is decided.
func (k *keyPass) run(m *masker) int {
	i := 0
	for i < len(m.text) {
		if !k.inKey {
			i += nextKeyOpen(m.text[i:])
			if i == len(m.text) {
				break
			}
		}
		n := k.step(m, i)
		if n == undecided {
			break
		}
		i += n
	}
	if i > 0 {
		k.previous = m.text[i-1]
	}
	return i
}

// nextKeyOpen finds keyOpen, or the start of one that s ends with, or else its end.
func nextKeyOpen(s string) int {
	first := strings.IndexByte(s, '-')
	if first < 0 {
		return len(s)
	}
	if i := strings.Index(s[first:], keyOpen); i >= 0 {
		return first + i
	}
	i := max(first, len(s)-len(keyOpen))
	for !strings.HasPrefix(keyOpen, s[i:]) {
		i++
	}
	return i
}

// step takes a header, a mask, a word or one other character.
func (k *keyPass) step(m *masker, i int) int {
	s := m.text[i:]
	switch c := s[0]; {
	case c == '-':
		n := keyHeader(s, m.last)
		if n > 0 {
			added := i > 0 && m.text[i-1] == '+' || i == 0 && k.previous == '+'
			*k = keyPass{inKey: true, added: added, line: linePlain}
		}
		if n != 0 {
			return n
		}
	case c == '\n':
		k.line = lineEmpty
		return 1
	case c == '\\' && len(s) == 1 && !m.last:
		return undecided
	case strings.HasPrefix(s, `\n`):
		k.line = lineEmpty
		return 2
	case strings.HasPrefix(s, `\r`), strings.HasPrefix(s, `\t`):
		return 2
	case c == '[' && beginsMask(s):
		if len(s) >= maskLen {
			k.sawBody()
			return maskLen
		}
		if !m.last {
			return undecided
		}
	case c == '+' && k.added && k.line == lineEmpty:
	case base64.has(c):
		return k.word(m, i)
	case c == '$', k.line == lineWorded && (c == ' ' || c == '\t'):
		k.line = lineProse
	}
	k.line = max(k.line, linePlain)
	return 1
}

func (k *keyPass) sawBody() {
	k.begun, k.strays, k.line = true, 0, max(k.line, linePlain)
}

// word takes a run of base64, and masks it if it is a line of the key.
func (k *keyPass) word(m *masker, i int) int {
	s := m.text[i:]
	n := base64.span(s, maxToken, m.last)
	if n == undecided {
		return undecided
	}
	for padding := 0; padding < 2 && n < len(s) && s[n] == '='; padding++ {
		n++
	}
	if n == len(s) && !m.last {
		return undecided
	}
	switch word := s[:n]; {
	case word == "END":
		k.inKey = false
	case k.isBody(word, s[n:]):
		m.mask(i, i+n)
		k.sawBody()
	case strings.Trim(word, "0123456789+/") == "":
		k.line = max(k.line, linePlain)
	default:
		k.line = max(k.line, lineWorded)
		k.strays++
		k.inKey = k.strays <= maxStrays
	}
	return n
}

// isBody reports whether a word is a line of a key. The word must have a capital or
// padding, which base64 nearly always has and the name of a program nearly never.
func (k *keyPass) isBody(word, rest string) bool {
	padded := strings.HasSuffix(word, "=")
	if k.line == lineProse || !padded && !strings.ContainsAny(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") {
		return false
	}
	endsLine := rest == "" || strings.IndexByte("\r\n\"'`\\", rest[0]) >= 0
	if len(word) >= fullLine {
		return endsLine || padded || len(word) >= maxToken || strings.IndexByte(" \t-<[", rest[0]) >= 0
	}
	return k.begun && len(word) >= 4 && (endsLine || padded && rest[0] == ' ')
}

// keyHeader measures the first line of a private key, if s starts with one.
func keyHeader(s string, last bool) int {
	rest, ok := strings.CutPrefix(s, keyOpen)
	if !ok {
		return withoutPrefix(s, keyOpen, last)
	}
	label, _, closed := strings.Cut(rest[:min(len(rest), maxLabel)], keyDashes)
	switch {
	case strings.Trim(label, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 -") != "":
		return 0
	case !closed && !last && len(rest) < maxLabel:
		return undecided
	case !closed || !strings.Contains(label, "PRIVATE KEY"):
		return 0
	}
	return len(keyOpen) + len(label) + len(keyDashes)
}
