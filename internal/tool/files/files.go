// Package files provides the tools that read, change and search files. They
// may reach files only through the call's sandbox, at the path that policy judged.
package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

// Tools returns read, write, edit, glob and grep.
func Tools() []tool.Tool {
	return []tool.Tool{{
		Tool: tool.Declare("read", "Read a file, image, notebook or PDF, or list a folder. Each line follows its number and a tab, up to 2000 lines or 50 KB a call.",
			`"path":{"type":"string"},"offset":{"type":"integer","description":"First line, from 1"},"limit":{"type":"integer"}`, "path"),
		ReadOnly: true,
		Prepare:  tool.Typed(prepareRead),
	}, {
		Tool: tool.Declare("write", "Create a file and its folders, or replace all of a file.",
			`"path":{"type":"string"},"content":{"type":"string"}`, "path", "content"),
		Prepare: tool.Typed(prepareWrite),
	}, {
		Tool: tool.Declare("edit", "Replace old_text with new_text in a file. Copy old_text exactly, without line numbers. It must occur once, unless replace_all is set.",
			`"path":{"type":"string"},"old_text":{"type":"string"},"new_text":{"type":"string"},"replace_all":{"type":"boolean"}`, "path", "old_text", "new_text"),
		Prepare: tool.Typed(prepareEdit),
	}, {
		Tool: tool.Declare("glob", "Find files by name, such as *.go (at any depth) or src/**/*.{ts,tsx}. Honours .gitignore.",
			`"pattern":{"type":"string"},"path":{"type":"string"}`, "pattern"),
		ReadOnly: true,
		Prepare:  tool.Typed(prepareGlob),
	}, {
		Tool: tool.Declare("grep", "Find lines that match an RE2 regular expression, as path:line:text. Honours .gitignore.",
			`"pattern":{"type":"string"},"path":{"type":"string"},"glob":{"type":"string","description":"Only these files, such as *.go"},"ignore_case":{"type":"boolean"},"literal":{"type":"boolean"},"context":{"type":"integer","description":"Lines around each match, up to 20"}`, "pattern"),
		ReadOnly: true,
		Prepare:  tool.Typed(prepareGrep),
	}}
}

// maxOutput is the most bytes of lines or paths in a result. It leaves room
// under [tool.MaxText] for notes.
const maxOutput = 50 << 10

var errNoPath = errors.New("path is empty; give a path, absolute or relative to the workspace")

// open opens the call's path, which the model knows as name.
func open(call tool.Call, name string) (fs.File, fs.FileInfo, error) {
	f, err := call.Sandbox.Open(call.Path)
	if errors.Is(err, fs.ErrNotExist) && !errors.Is(err, sandbox.ErrOnlyOnHost) {
		return nil, nil, missingError{name, missingAdvice(call.Sandbox, call.Path)}
	}
	if err != nil {
		return nil, nil, failure("open", name, err)
	}
	info, err := f.Stat()
	if err != nil {
		_ = f.Close()
		return nil, nil, failure("open", name, err)
	}
	return f, info, nil
}

// missingError names a path that does not exist, and may lead to the file that was meant.
type missingError struct{ name, lead string }

func (e missingError) Error() string {
	return e.name + " does not exist" + cmp.Or(e.lead, "; check the path, or find it with glob")
}

func (missingError) Unwrap() error { return fs.ErrNotExist }

// failure words an error from the sandbox with the model's name for the path.
func failure(verb, name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot %s %s: %w", verb, name, err)
}

// showPath quotes a path that would not otherwise be one line of valid text.
func showPath(path string) string {
	if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return strconv.Quote(path)
	}
	return path
}

// count words a number of things whose plural ends in s.
func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
