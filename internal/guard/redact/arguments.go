package redact

import (
	"strings"
	"unicode/utf8"
)

// maxLearned bounds how often a stream rebuilds its index to take in a secret
// field's value.
const maxLearned = 16

// arguments reads JSON as it arrives, and accepts anything: it follows only
// strings, names, and the brackets within a secret field.
type arguments struct {
	redactor *Redactor
	valid    bool // the input is known to be JSON, and the output must be
	secrets  []string

	out    []byte
	text   passes // over the current string, or the text since the last
	escape string // the start of one that the last chunk cut
	unsent string // output that may begin a held value

	quote byte   // that opened the current string; 0 outside one
	word  bool   // within a word outside a string
	name  []byte // the start of the latest string or word
	prior byte   // the latest byte outside a string

	expect bool   // a secret field's value comes next
	nested []byte // the open brackets within one
	hiding bool   // the current string or word is secret
	value  []byte // what it has had so far

	// What text holds back of the current string, as written and as decoded.
	// Once it has masked something they no longer line up, and the rest of the
	// string is encoded anew.
	raw, decoded []byte
	recode       bool
}

func newArguments(r *Redactor) *arguments {
	return &arguments{redactor: r, text: r.passes()}
}

func (a *arguments) write(chunk string, last bool) string {
	s := a.escape + chunk
	a.escape, a.out = "", a.out[:0]
	for s != "" {
		var n int
		if a.quote == 0 {
			n = a.outside(s)
		} else if n = a.inside(s, last); n == undecided {
			a.escape = s
			break
		}
		s = s[n:]
	}
	if last {
		a.endPart()
	}
	held := a.redactor.held()
	if a.valid || held == nil {
		return string(a.out)
	}
	// In text that is not JSON, a value with a quote in it spans two parts.
	m := masker{key: a.redactor.key, text: a.unsent + string(a.out), last: last}
	s, a.unsent = m.cut(held.scan(&m))
	return s
}

// outside takes one byte that is not in a string.
func (a *arguments) outside(s string) int {
	c := s[0]
	if a.hiding {
		if strings.IndexByte(" \t\r\n,}]&", c) < 0 {
			a.value = append(a.value, c)
			return 1
		}
		a.endPart()
	}
	secret := a.expect || len(a.nested) > 0 && a.nested[len(a.nested)-1] == '['
	prior, inWord := a.prior, a.word
	a.prior, a.word = c, false
	switch {
	case c == '"', c == '\'' && secret:
		a.endPart()
		a.quote, a.hiding, a.expect, a.name = c, secret, false, a.name[:0]
		a.out = append(a.out, c)
		return 1
	case c == ':', c == '=':
		a.expect = a.expect || len(a.nested) > 0 || isSecretField(a.name)
		a.name = a.name[:0]
	case c == '{', c == '[':
		if secret {
			a.nested = append(a.nested, c)
		}
		a.expect = false
	case c == '}', c == ']':
		a.nested, a.expect = a.nested[:max(0, len(a.nested)-1)], false
	case c == ',':
		a.expect = false
	case c == ' ', c == '\t', c == '\r', c == '\n':
	case secret:
		a.endPart()
		a.hiding, a.expect, a.value = true, false, append(a.value, c)
		return 1
	case dashed.has(c):
		if a.word = true; !inWord {
			a.name = a.name[:0]
			if prior == '[' {
				a.addToName("[") // so that the inside of a mask is no field
			}
		}
		a.addToName(s[:1])
	}
	a.passOutside(s[:1])
	return 1
}

// passOutside passes on a byte that is in no string and no secret field.
func (a *arguments) passOutside(s string) {
	switch {
	case !a.valid:
		a.out = append(a.out, a.text.write(s, false)...)
	case dashed.has(s[0]) || s == "." || s == "+":
		a.value = append(a.value, s...)
	default:
		a.endLiteral()
		a.out = append(a.out, s...)
	}
}

// endLiteral ends a number or a keyword in JSON. A held value may be a number,
// and its mask needs quotes.
func (a *arguments) endLiteral() {
	literal := string(a.value)
	if len(literal) >= minLiteral {
		if masked := a.redactor.Text(literal); masked != literal {
			literal = `"` + masked + `"`
		}
	}
	a.out, a.value = append(a.out, literal...), a.value[:0]
}

// inside takes a stretch of a string, or its closing quote.
func (a *arguments) inside(s string, last bool) int {
	if s[0] == a.quote {
		a.endPart()
		a.out, a.quote = append(a.out, a.quote), 0
		return 1
	}
	text, n := decode(s, a.quote, last)
	if n == 0 {
		return undecided
	}
	if a.hiding {
		a.value = append(a.value, text...)
		return n
	}
	a.addToName(text)
	if !a.recode {
		a.raw, a.decoded = append(a.raw, s[:n]...), append(a.decoded, text...)
	}
	a.passInside(a.text.write(text, false))
	return n
}

func (a *arguments) addToName(s string) {
	a.name = append(a.name, s[:min(len(s), maxField-len(a.name))]...)
}

// passInside passes on settled text of a string, as it was written if it can.
func (a *arguments) passInside(text string) {
	if a.recode || len(text) > len(a.decoded) || string(a.decoded[:len(text)]) != text {
		a.out, a.recode = appendEscaped(a.out, text), true
		return
	}
	n := len(a.raw)
	if len(text) < len(a.decoded) {
		n = escapedLen(a.raw, len(text))
	}
	a.out = append(a.out, a.raw[:n]...)
	a.raw = a.raw[:copy(a.raw, a.raw[n:])]
	a.decoded = a.decoded[:copy(a.decoded, a.decoded[len(text):])]
}

// endPart settles the current string, secret word, or text between those.
func (a *arguments) endPart() {
	switch {
	case a.hiding:
		a.endSecret()
	case a.quote != 0:
		a.passInside(a.text.flush())
		a.raw, a.decoded, a.recode = a.raw[:0], a.decoded[:0], false
	case a.valid:
		a.endLiteral()
	default:
		a.out = append(a.out, a.text.flush()...)
	}
}

func (a *arguments) endSecret() {
	value := string(a.value)
	a.hiding, a.value, a.name = false, a.value[:0], a.name[:0]
	mask := ShortMask
	if utf8.RuneCountInString(value) >= minValue {
		mask = a.redactor.key.maskOf(value)
	}
	switch {
	case a.quote == 0 && (strings.HasPrefix("true", value) || strings.HasPrefix("false", value) || strings.HasPrefix("null", value)):
		mask = value // perhaps cut off
	case a.quote == 0:
		mask = `"` + mask + `"`
	case value == "" || value == ShortMask || len(value) == maskLen && HasMask(value):
		mask = value
	default:
		if a.secrets = append(a.secrets, value); !a.valid && len(a.secrets) <= maxLearned {
			a.text.held = a.redactor.With(a.secrets...).held()
		}
	}
	a.out = append(a.out, mask...)
}
