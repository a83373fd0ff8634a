package files

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

// findings is the result of a search, within its limits.
type findings struct {
	limit  int
	noun   string // what the limit counts
	askFor string // what to give as the path to ask for a guarded file

	text  strings.Builder
	found int
	cut   bool

	omitted  [reasons]omission
	skipped  int
	firstErr error
}

// add appends a line, which counts towards the limit if it is a hit and not
// its context. It reports false if there was no room.
func (f *findings) add(line string, hit bool) bool {
	if f.cut = hit && f.found == f.limit || f.text.Len()+len(line) >= maxOutput; f.cut {
		return false
	}
	if hit {
		f.found++
	}
	f.text.WriteString(line)
	f.text.WriteByte('\n')
	return true
}

// skip notes a path that could not be read, so that a miss is not taken for proof.
func (f *findings) skip(err error) {
	if f.skipped++; f.firstErr == nil {
		f.firstErr = err
	}
}

func (f *findings) result(ctx context.Context, none string) (tool.Result, error) {
	if err := ctx.Err(); err != nil {
		return tool.Result{}, err
	}
	if f.cut {
		fmt.Fprintf(&f.text, "[Cut after %s; there is more. Narrow the pattern or the path.]\n", count(f.found, f.noun))
	} else if f.found == 0 {
		fmt.Fprintln(&f.text, none)
	}
	for why, o := range f.omitted {
		if o.count > 0 {
			fmt.Fprintf(&f.text, "[%s]\n", o.note(reason(why), f.askFor))
		}
	}
	if f.skipped > 0 {
		fmt.Fprintf(&f.text, "[Could not read %s. The first error: %s]\n", count(f.skipped, "path"), shown(f.firstErr.Error()))
	}
	return tool.Result{Text: strings.TrimSuffix(f.text.String(), "\n")}, nil
}

// relativePath gives a real path relative to the workspace, if it is in it.
func relativePath(files sandbox.Files, real string) string {
	const separator = string(filepath.Separator)
	return strings.TrimPrefix(real, strings.TrimSuffix(files.Dir(), separator)+separator)
}

// displayPath is [relativePath] as one line of valid text.
func displayPath(call tool.Call, real string) string {
	return showPath(relativePath(call.Sandbox, real))
}

// excerpt returns at most size bytes of a line, around an offset in it.
func excerpt(line []byte, at, size int) string {
	start := runeStart(line, max(0, min(at-size/4, len(line)-size)))
	end := runeStart(line, min(start+size, len(line)))
	text := shown(string(line[start:end]))
	if start > 0 {
		text = "[...]" + text
	}
	if end < len(line) {
		text += "[...]"
	}
	return text
}
