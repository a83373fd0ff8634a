package redact

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON's short escapes, and what they stand for.
const (
	escapeNames  = `"\bfnrt/`
	escapeValues = "\"\\\b\f\n\r\t/"
)

// appendEscaped writes s as the inside of a JSON string, escaping only what it must.
func appendEscaped(out []byte, s string) []byte {
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			out = append(out, c)
		} else if n := strings.IndexByte(escapeValues, c); n >= 0 {
			out = append(out, '\\', escapeNames[n])
		} else {
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return out
}

// decode reads the inside of a string, up to its quote or an escape that is cut off, and says how much of s it read.
func decode(s string, quote byte, last bool) (text string, n int) {
	var out []byte
	plain := 0 // The bytes from here on are not in out yet.
	for n < len(s) && s[n] != quote {
		if s[n] != '\\' {
			n++
			continue
		}
		char, width := unescape(s[n:], last)
		if width == undecided {
			break
		}
		out = append(append(out, s[plain:n]...), char...)
		n += width
		plain = n
	}
	if out == nil {
		return s[:n], n
	}
	return string(append(out, s[plain:n]...)), n
}

// escapedLen measures the start of raw that decodes to size bytes.
func escapedLen(raw []byte, size int) (n int) {
	for size > 0 {
		if raw[n] != '\\' {
			n, size = n+1, size-1
			continue
		}
		char, width := unescape(string(raw[n:min(len(raw), n+len(`\uXXXX\uXXXX`))]), true)
		n, size = n+width, size-len(char)
	}
	return n
}

// unescape decodes the escape that s starts with, and measures it. The backslash of a broken escape stands for itself.
func unescape(s string, last bool) (text string, n int) {
	if len(s) > 1 {
		if i := strings.IndexByte(escapeNames, s[1]); i >= 0 {
			return escapeValues[i : i+1], 2
		}
		if s[1] == '\'' { // This escape is not JSON, but it must not end a string in single quotes.
			return "'", 2
		}
	}
	r, n := codeUnit(s, last)
	if n == 0 {
		return `\`, 1
	}
	if n > 0 && utf16.IsSurrogate(r) {
		low, more := codeUnit(s[n:], last)
		if more == undecided {
			return "", undecided
		}
		r = utf16.DecodeRune(r, low)
		if r != utf8.RuneError {
			n += more
		}
	}
	return string(r), n
}

// codeUnit reads a `\uXXXX` at the start of s.
func codeUnit(s string, last bool) (r rune, n int) {
	const size = len(`\uXXXX`)
	s = s[:min(len(s), size)]
	if !strings.HasPrefix(`\u`, s[:min(len(s), 2)]) || strings.Trim(s[min(len(s), 2):], "0123456789abcdefABCDEF") != "" {
		return 0, 0
	}
	if len(s) < size {
		if last {
			return 0, 0
		}
		return 0, undecided
	}
	unit, _ := strconv.ParseUint(s[2:], 16, 16) // The four digits were checked above.
	return rune(unit), size
}
