package redact

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxLearned bounds how often a stream rebuilds its index to take in a secret field's value.
const maxLearned = 16

// arguments reads JSON as it arrives, and accepts anything: it follows only
// strings, names, and the brackets within a secret field.
type arguments struct {
	redactor *Redactor
	valid    bool // The input is known to be JSON, and the output must be JSON too.
	secrets  []string

	out    []byte
	text   passes // These run over the current string, or the text since the last string.
	escape string // This is the start of an escape that the last chunk cut off.
	unsent string // This output is held back, since it may begin a held value.

	quote byte   // This opened the current string. It is 0 outside a string.
	word  bool   // The reader is in a word outside a string.
	name  []byte // This is the start of the latest string or word.
	prior byte   // This is the latest byte outside a string.

	expect bool   // A secret field's value comes next.
	nested []byte // These brackets are open within a secret field.
	hiding bool   // The current string or word is secret.
	value  []byte // This is the secret or the literal that has been read so far.

	// These hold the part of the current string that the passes hold back, as written and as decoded.
	// Once a pass has masked something the two no longer line up, and the rest of the string is encoded anew.
	raw, decoded []byte
	recode       bool
}

func newArguments(r *Redactor) *arguments { return &arguments{redactor: r, text: r.passes()} }

func (a *arguments) write(chunk string, last bool) string {
	s := a.escape + chunk
	a.escape, a.out = "", a.out[:0]
	for s != "" {
		if a.quote == 0 {
			a.outside(s)
			s = s[1:]
			continue
		}
		n := a.inside(s, last)
		if n == undecided {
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
	s, a.unsent = m.cut(held.run(&m))
	return s
}

// outside takes one byte that is not in a string.
func (a *arguments) outside(s string) {
	c := s[0]
	if a.hiding {
		if strings.IndexByte(" \t\r\n,}]&", c) < 0 {
			a.value = append(a.value, c)
			return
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
		return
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
		return
	case dashed.has(c):
		a.word = true
		if !inWord {
			a.name = a.name[:0]
			if prior == '[' {
				a.addToName("[") // The inside of a mask must not count as a field.
			}
		}
		a.addToName(s[:1])
	}
	a.passOutside(s[:1])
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

// endLiteral ends a number or a keyword in JSON. A held value may be a number, whose mask then needs quotes.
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

// passInside passes on the decided text of a string, as it was written if that is possible.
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

// endPart finishes the current string, secret word, or text between those.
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
		mask = value // The keyword may have been cut off.
	case a.quote == 0:
		mask = `"` + mask + `"`
	case value == "" || value == ShortMask || len(value) == maskLen && HasMask(value):
		mask = value
	default:
		a.secrets = append(a.secrets, value)
		if !a.valid && len(a.secrets) <= maxLearned {
			a.text.held = a.redactor.With(a.secrets...).held()
		}
	}
	a.out = append(a.out, mask...)
}

// JSON masks a call's arguments: every decoded string and key as by
// [Redactor.Text], and the values of fields named like secrets, with all that
// is nested in them. Booleans, null and empty strings stay, and a value under
// 12 characters becomes "[secret]". If nothing changes it returns input, and
// otherwise keeps its order and layout.
//
// secrets are those fields' strings, for [Redactor.With]. They are masked in the
// other fields too. Input that is not JSON is treated as by [Redactor.Arguments].
func (r *Redactor) JSON(input json.RawMessage) (masked json.RawMessage, secrets []string) {
	text, secrets := r.arguments(string(input), json.Valid(input))
	if text == string(input) {
		return input, secrets
	}
	return json.RawMessage(text), secrets
}

// HasShortMask reports whether a call's arguments give a secret field the mask that stands for any short value.
func HasShortMask(input json.RawMessage) bool {
	if !bytes.Contains(input, []byte(ShortMask)) {
		return false
	}
	// A field is a secret's if another value in its place would be masked.
	const standIn = "[shown]"
	_, secrets := New().JSON(bytes.ReplaceAll(input, []byte(ShortMask), []byte(standIn)))
	return slices.Contains(secrets, standIn)
}

// Arguments is [Redactor.JSON] for text that may be cut off or not JSON at all.
// It also knows fields written as name=value, or with single quotes or none.
func (r *Redactor) Arguments(s string) string {
	text, _ := r.arguments(s, json.Valid([]byte(s)))
	return text
}

func (r *Redactor) arguments(s string, valid bool) (masked string, secrets []string) {
	read := func(r *Redactor) (string, []string) {
		a := newArguments(r)
		a.valid = valid
		masked := a.write(s, true)
		return masked, a.secrets
	}
	masked, secrets = read(r)
	if wider := r.With(secrets...); wider != r {
		masked, _ = read(wider)
	}
	return masked, secrets
}
