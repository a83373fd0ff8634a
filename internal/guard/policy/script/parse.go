package script

import (
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxScript = 256 << 10 // bytes
	maxFrames = 2000      // of the parser's stack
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

// checkComments refuses those that bash would start or end somewhere else.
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
	file, err := parse("command " + text) // so that "export" and "time" are plain words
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
