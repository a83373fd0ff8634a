package files

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace/walk"
)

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

// finding is what a search has to say about one real path.
type finding struct {
	path  string // That of a folder ends in a separator.
	named bool   // It matches the pattern of a glob.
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
	paths []string // These are the few that are named.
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
	paths := strings.Join(o.paths, ", ")
	if more := o.count - len(o.paths); more > 0 {
		paths += fmt.Sprintf(" and %d more", more)
	}
	switch why {
	case whyOtherCase:
		return "These match but for case or a space at the end: " + paths
	case whyFolder:
		return "These folders match, and glob gives only files; add /** for those in them: " + paths
	case whyIgnored:
		return "Skipped as ignored by git, unless given as path: " + paths
	case whySparse:
		return "Skipped as tracked, but left out by the sparse checkout: " + paths
	case whyLink:
		return "Skipped as links or special files; give a link as path to follow it: " + paths
	case whyBinary:
		return "Skipped as binary: " + paths
	case whyEncoding:
		return "Not UTF-8, and in no stated encoding, so only their ASCII could match: " + paths
	case whyOutsideCells:
		return "These notebooks match only outside what read shows, in metadata or full outputs: " + paths
	}
	return fmt.Sprintf("Passed over %s that policy guards, such as credentials. To ask for one, name %s as the path.", count(o.count, "file"), askFor)
}
