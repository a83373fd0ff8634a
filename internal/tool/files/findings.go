package files

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace/walk"
)

// findings is the result of a search, within its limits.
type findings struct {
	limit  int
	noun   string // The noun names what the limit counts.
	askFor string // The model gives this as the path to ask for a guarded file.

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
	f.cut = hit && f.found == f.limit || f.text.Len()+len(line) >= maxOutput
	if f.cut {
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
	f.skipped++
	if f.firstErr == nil {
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
		text = cutMark + text
	}
	if end < len(line) {
		text += cutMark
	}
	return text
}

// reason is why a search passed over a path, or part of it.
type reason int

const (
	whyNone reason = iota
	whyOtherCase
	whyFolder
	whyIgnored
	whySparse
	whyLink
	whyBinary
	whyEncoding
	whyOutsideCells
	whyGuarded
	reasons
)

// reasonLeads begins the note for each reason, and the paths follow. Guarded paths are not named.
var reasonLeads = [reasons]string{
	whyOtherCase:    "These match but for case or a space at the end: ",
	whyFolder:       "These folders match, and glob gives only files; add /** for those in them: ",
	whyIgnored:      "Skipped as ignored by git, unless given as path: ",
	whySparse:       "Skipped as tracked, but left out by the sparse checkout: ",
	whyLink:         "Skipped as links or special files; give a link as path to follow it: ",
	whyBinary:       "Skipped as binary: ",
	whyEncoding:     "Not UTF-8, and in no stated encoding, so only their ASCII could match: ",
	whyOutsideCells: "These notebooks match only outside what read shows, in metadata or full outputs: ",
}

// finding is what a search has to say about one real path.
type finding struct {
	path  string // The path of a folder ends in a separator.
	named bool   // The path matches the pattern of a glob.
	hits  []hit
	why   reason
}

func omitted(e walk.Entry, why reason) finding {
	if e.IsDir() {
		return finding{path: e.Path + string(filepath.Separator), why: why}
	}
	return finding{path: e.Path, why: why}
}

func isGuarded(call tool.Call, real string) bool {
	return call.Guarded != nil && call.Guarded(filepath.Clean(real))
}

// leadsToFolder reports whether an entry is a link to a folder, which may hold files of any name.
func leadsToFolder(files sandbox.Files, e walk.Entry) bool {
	if e.Type()&fs.ModeSymlink == 0 {
		return false
	}
	target, err := files.Resolve(e.Path)
	if err != nil {
		return false
	}
	f, err := files.Open(target)
	if err != nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat()
	return err == nil && info.IsDir()
}

// omission is the paths that a search passed over for one reason.
type omission struct {
	count int
	paths []string // Only these few are named.
}

const maxNamed = 5

// omit notes a path, if it was passed over, so that a miss is not taken for proof.
func (f *findings) omit(call tool.Call, file finding) {
	if file.why == whyNone {
		return
	}
	o, path := &f.omitted[file.why], displayPath(call, file.path)
	o.count++
	at := len(o.paths)
	for at > 0 && obscurity(path) < obscurity(o.paths[at-1]) {
		at--
	}
	if at < maxNamed {
		o.paths = slices.Insert(o.paths, at, path)[:min(len(o.paths)+1, maxNamed)]
	}
}

// obscurity ranks the paths to name. One that is plainly an image or the like
// would surprise nobody, and a deep or hidden one matters less than one at the top.
func obscurity(path string) int {
	rank := 2 * strings.Count(strings.TrimSuffix(path, "/"), "/")
	if strings.HasPrefix(path, ".") {
		rank++
	}
	if formatOf(path).what != "" {
		rank += 100
	}
	return rank
}

// omitFolders notes the real paths of the folders that a glob matches.
func (f *findings) omitFolders(call tool.Call, folders []string) {
	slices.Sort(folders)
	for _, path := range folders {
		if !isGuarded(call, path) {
			f.omit(call, finding{path: path + string(filepath.Separator), why: whyFolder})
		}
	}
}

// omitLeftOut notes what a sparse checkout keeps from a search, which wants some paths below its root.
func (f *findings) omitLeftOut(call tool.Call, isWanted func(rel string) bool) {
	for _, path := range walk.LeftOut(call.Sandbox, call.Path) {
		rel := strings.TrimPrefix(path, call.Path+string(filepath.Separator))
		if (strings.HasSuffix(path, "/") || isWanted(rel)) && !isGuarded(call, path) {
			f.omit(call, finding{path: path, why: whySparse})
		}
	}
}

func (o omission) note(why reason, askFor string) string {
	if why == whyGuarded {
		return fmt.Sprintf("Passed over %s that policy guards, such as credentials. To ask for one, name %s as the path.", count(o.count, "file"), askFor)
	}
	note := reasonLeads[why] + strings.Join(o.paths, ", ")
	if more := o.count - len(o.paths); more > 0 {
		note += fmt.Sprintf(" and %d more", more)
	}
	return note
}
