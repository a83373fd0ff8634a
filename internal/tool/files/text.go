package files

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The signs that the model sees for a NUL, and for a CR that ends no line.
const (
	signNUL = '␀'
	signCR  = '␍'
)

// shown returns s, whose lines end in LF, as the model sees it: with one U+FFFD
// for each invalid byte and a sign for each NUL or CR, so that the two line up rune by rune.
func shown(s string) string { return strings.Map(visible, s) }

func visible(r rune) rune {
	switch r {
	case 0:
		return signNUL
	case '\r':
		return signCR
	}
	return r
}

// appendShown is [shown] for bytes.
func appendShown(dst, text []byte) []byte {
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 && bytes.IndexByte(text, '\r') < 0 {
		return append(dst, text...)
	}
	return append(dst, shown(string(text))...)
}

// runeStart moves i back to the start of the rune that it is in.
func runeStart(text []byte, i int) int {
	for range utf8.UTFMax - 1 {
		if i > 0 && i < len(text) && !utf8.RuneStart(text[i]) {
			i--
		}
	}
	return i
}

// trimEnding removes a line's LF or CRLF.
func trimEnding(line []byte) []byte {
	if line, ok := bytes.CutSuffix(line, []byte("\n")); ok {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return line
}

// unix returns s with LF for each CRLF.
func unix(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// usualEnding returns the ending of most lines in s, or fallback on a tie.
func usualEnding(s, fallback string) string {
	crlf := strings.Count(s, "\r\n")
	switch lf := strings.Count(s, "\n") - crlf; {
	case crlf > lf:
		return "\r\n"
	case lf > crlf:
		return "\n"
	}
	return fallback
}

// lineCount counts a last line whether or not it has an ending.
func lineCount(text string) int {
	lines := strings.Count(text, "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		lines++
	}
	return lines
}

// asEscapes spells each character beyond ASCII as JSON can.
func asEscapes(text string) string {
	var escaped []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return string(escaped)
}
