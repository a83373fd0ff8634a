package script

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/belay/belay/internal/sandbox"
)

// A word passes through the stages of expansion as a pattern: its text, with a
// backslash before each special character that was quoted.
const special = `\*?[]{},~`

func escape(text string) string {
	if !strings.ContainsAny(text, special) {
		return text
	}
	var b strings.Builder
	for _, c := range []byte(text) {
		if strings.IndexByte(special, c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}

func unescape(pattern string) string { return dropBackslashes(pattern, "") }

// dropBackslashes removes those that quote one of some characters, or any if
// none are given.
func dropBackslashes(text, before string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (before == "" || strings.IndexByte(before, text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

// indexBare finds the first of some characters that is not quoted.
func indexBare(pattern, chars string) int {
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '\\' {
			i++
		} else if strings.IndexByte(chars, pattern[i]) >= 0 {
			return i
		}
	}
	return -1
}

func isGlob(pattern string) bool {
	open := indexBare(pattern, "[")
	return indexBare(pattern, "*?") >= 0 || open >= 0 && indexBare(pattern[open:], "]") > 0
}

// literal gives the pattern of parts that hold only text and quotes.
func literal(parts []syntax.WordPart, quoted bool) (string, bool) {
	var b strings.Builder
	for _, part := range parts {
		text, ok := "", true
		switch part := part.(type) {
		case *syntax.Lit:
			if text = part.Value; quoted {
				text = escape(dropBackslashes(text, "$`\"\\"))
			}
		case *syntax.SglQuoted:
			if text = part.Value; part.Dollar {
				text, ok = decodeANSI(text)
			}
			text = escape(text)
		case *syntax.DblQuoted:
			text, ok = literal(part.Parts, true)
		default:
			ok = false
		}
		if !ok {
			return "", false
		}
		b.WriteString(text)
	}
	return b.String(), true
}

// decodeANSI decodes the inside of $'...', unless shells or locales differ on it.
func decodeANSI(text string) (string, bool) {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		b.WriteString(before)
		if !found || after == "" {
			return b.String(), !found
		}
		if i := strings.IndexByte(`abeEfnrtv\'"?`, after[0]); i >= 0 {
			b.WriteByte("\a\b\x1b\x1b\f\n\r\t\v\\'\"?"[i])
			text = after[1:]
			continue
		}
		digits, base, width := "01234567", 8, 3
		if after[0] == 'x' {
			after, digits, base, width = after[1:], "0123456789abcdefABCDEF", 16, 2
		}
		head := after[:min(width, len(after))]
		width = len(head) - len(strings.TrimLeft(head, digits))
		c, err := strconv.ParseUint(after[:width], base, 8)
		if err != nil || c == 0 {
			return "", false
		}
		b.WriteByte(byte(c))
		text = after[width:]
	}
}

// quote writes text as one word that a shell would not expand.
func quote(text string) string {
	odd := func(c rune) bool {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		return !alphanumeric && !strings.ContainsRune("_-+=./:@%,^", c)
	}
	if text != "" && !strings.ContainsFunc(text, odd) {
		return text
	}
	return sandbox.Quote(text)
}
