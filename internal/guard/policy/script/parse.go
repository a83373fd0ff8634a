package script

import (
	"errors"
	"io"
	"runtime"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/belay/belay/internal/sandbox"
)

const (
	maxScript = 256 << 10 // This is in bytes.
	maxFrames = 2000      // This bounds the depth of the parser's stack.
)

func parse(text string) (*syntax.File, error) {
	if len(text) > maxScript {
		return nil, errors.New("it is too long")
	}
	// The parser takes these for spacing, and bash does not.
	if strings.ContainsAny(text, "\x00\r") {
		return nil, errors.New("it holds a carriage return or a NUL")
	}
	// Bash joins the lines and then expands; the parser sees a lone "$".
	if strings.Contains(text, "$\\\n") {
		return nil, errors.New("a line is continued after a $")
	}
	commented := strings.Contains(text, "#")
	file, err := syntax.NewParser(syntax.KeepComments(commented)).Parse(&shallowReader{text: text}, "")
	if err == nil && commented {
		err = checkComments(file, text)
	}
	return file, err
}

// checkComments refuses the comments that bash would start or end somewhere else than the parser does.
func checkComments(file *syntax.File, text string) (err error) {
	syntax.Walk(file, func(n syntax.Node) bool {
		if c, ok := n.(*syntax.Comment); ok {
			at := min(int(c.Hash.Offset()), len(text))
			line, _, continues := strings.Cut(text[at:], "\n")
			if continues && strings.HasSuffix(line, `\`) {
				err = errors.New("a comment ends with a backslash")
			} else if before := strings.TrimSuffix(text[:at], "\\\n"); before != "" && !strings.Contains(" \t\n;&|(", before[len(before)-1:]) {
				err = errors.New("a comment starts inside a word")
			}
		}
		return err == nil
	})
	return err
}

// shallowReader fails once its reader is deep in calls. The parser has no limit
// on nesting, but it reads a little at a time.
type shallowReader struct {
	text    string
	started bool
}

func (r *shallowReader) Read(p []byte) (int, error) {
	if r.text == "" {
		return 0, io.EOF
	}
	if r.started && runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("it is nested too deeply")
	}
	n := copy(p, r.text)
	r.text, r.started = r.text[n:], true
	return n, nil
}

// Words splits one simple command that has nothing to expand into its words.
func Words(text string) ([]string, bool) {
	file, err := parse("command " + text) // The added word makes "export" and "time" plain words.
	if err != nil || len(file.Stmts) != 1 || int(file.Stmts[0].End().Offset()) != len("command "+text) {
		return nil, false
	}
	stmt := file.Stmts[0]
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) < 2 || len(stmt.Redirs) > 0 || stmt.Semicolon.IsValid() {
		return nil, false
	}
	var words []string
	for _, arg := range call.Args[1:] {
		pattern, ok := literal(arg.Parts, false)
		if !ok || isGlob(pattern) {
			return nil, false
		}
		words = append(words, unescape(pattern))
	}
	return words, words[0] != "" && !strings.Contains(words[0], "=")
}

// A word passes through the stages of expansion as a pattern: its text, with a
// backslash before each special character that was quoted.
const special = `\*?[]{},~`

func escape(text string) string { return Backslash(text, special) }

// Backslash puts a backslash before each of some characters in a text.
func Backslash(text, chars string) string {
	if !strings.ContainsAny(text, chars) {
		return text
	}
	var b strings.Builder
	for _, c := range []byte(text) {
		if strings.IndexByte(chars, c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}

func unescape(pattern string) string { return dropBackslashes(pattern, "") }

// dropBackslashes removes each backslash that comes before one of some characters, or before any character if none are given.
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
			text = part.Value
			if quoted {
				text = escape(dropBackslashes(text, "$`\"\\"))
			}
		case *syntax.SglQuoted:
			text = part.Value
			if part.Dollar {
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
	if text != "" && strings.Trim(text, alphanumerics+"_-+=./:@%,^") == "" {
		return text
	}
	return sandbox.Quote(text)
}
