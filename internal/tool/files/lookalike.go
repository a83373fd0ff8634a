package files

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace/walk"
)

// asSeen gives the same string for names that a reader cannot tell apart: with accents
// composed, with plain spaces, quotes and dashes, and without invisible characters.
func asSeen(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return name
	}
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Cf, r), unicode.Is(unicode.Variation_Selector, r):
			return -1
		case unicode.Is(unicode.Zs, r):
			return ' '
		}
		return plainForm(r)
	}, norm.NFC.String(name))
}

// asRecalled also sets aside what a model can type and may get wrong: case, full-width
// forms, space around the name, and the quotes and escapes of a shell, a URL or git.
func asRecalled(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		name = plain
	}
	if plain, err := strconv.Unquote(`"` + strings.Trim(name, `"`) + `"`); err == nil {
		name = plain
	}
	name = asSeen(norm.NFKC.String(strings.ReplaceAll(name, `\`, "")))
	return strings.ToLower(strings.Trim(name, " \t\r\n'\""))
}

// similarPaths gives the paths that a real path may stand for. Each name in it that is
// missing is replaced by those in its folder that have the same key, if there are any.
func similarPaths(files sandbox.Files, real string, key func(name string) string) []string {
	parent, name := filepath.Dir(real), filepath.Base(real)
	if parent == real || !isMissing(files, real) {
		return []string{real}
	}
	var paths []string
	want, dirs := key(name), similarPaths(files, parent, key)
	for _, dir := range dirs {
		names := namesIn(files, dir)
		if slices.Contains(names, name) {
			paths = append(paths, filepath.Join(dir, name))
			continue
		}
		for _, other := range names {
			if key(other) == want {
				paths = append(paths, filepath.Join(dir, other))
			}
		}
	}
	if paths == nil {
		for _, dir := range dirs {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	slices.Sort(paths)
	return paths
}

// locate is [tool.Action.Locate]. A model cannot see how a name is spelt, and may
// be unable to type it, so a missing path means the one path that looks the same.
func locate(files sandbox.Files, real string) string {
	if path := lookalike(files, real); path != real {
		if found, err := files.Resolve(path); err == nil {
			return found
		}
	}
	return real
}

// lookalike gives the one path that looks the same as a missing one, or else the path itself. It may be a link, or lead through one.
func lookalike(files sandbox.Files, real string) string {
	// In other names a look-alike is too rare to be worth a search before every call. The error leads the model to it.
	isAmbiguous := func(r rune) bool { return r >= utf8.RuneSelf || strings.ContainsRune(` '"`, r) }
	if !strings.ContainsFunc(relativePath(files, real), isAmbiguous) {
		return real
	}
	if paths := similarPaths(files, real, asSeen); len(paths) == 1 {
		return paths[0]
	}
	return real
}

// respelling tells the model, for its commands, how the path that [locate] found is spelt.
func respelling(call tool.Call, name string) string {
	if asSeen(call.Path) == call.Path && asSeen(name) == name {
		return ""
	}
	if given, err := call.Sandbox.Resolve(name); err != nil || given == call.Path {
		return ""
	}
	return fmt.Sprintf(" The path on disk is %s, which only looks the same.", spelt(call.Sandbox, []string{call.Path}))
}

// spelt quotes real paths so that every character of them can be seen.
func spelt(files sandbox.Files, paths []string) string {
	var quoted []string
	for _, path := range paths[:min(len(paths), 3)] {
		if path = relativePath(files, path); asSeen(path) == path {
			quoted = append(quoted, strconv.Quote(path))
		} else {
			quoted = append(quoted, strconv.QuoteToASCII(path))
		}
	}
	return strings.Join(quoted, " or ")
}

const sparseAdvice = "it or its folder is tracked by git, and this sparse checkout leaves it out. See it with git show HEAD:PATH, or bring it in with git sparse-checkout add FOLDER"

// missingAdvice gives the end of the sentence "PATH does not exist", if more is known about the real path.
func missingAdvice(files sandbox.Files, real string) string {
	files = listed(files)
	if len(walk.LeftOut(files, real)) > 0 {
		return " on disk, but " + sparseAdvice
	}
	paths := slices.DeleteFunc(nearPaths(files, real), func(path string) bool { return isMissing(files, path) })
	if len(paths) > 0 {
		return ", but " + spelt(files, paths) + " does; use that path"
	}
	return ""
}

// nearPaths gives the other spellings of a missing path. Outside the workspace it keeps to
// the path's own folder, since policy may not show what is in another.
func nearPaths(files sandbox.Files, real string) []string {
	paths := slices.DeleteFunc(similarPaths(files, real, asRecalled), func(path string) bool {
		isOutside := relativePath(files, path) == path
		return path == real || isOutside && filepath.Dir(path) != filepath.Dir(real)
	})
	// A listing does not show that a file system, such as macOS's, takes two spellings of a folder for one.
	if l, ok := files.(listedFiles); ok && len(paths) > 0 {
		return nearPaths(l.Files, real)
	}
	return paths
}

// refuseTwin refuses to create a file where the project has one already: under a name that
// differs only in case or the like, which some systems take for the same, or in git alone.
func refuseTwin(name string, files sandbox.Files, real string) error {
	if len(walk.LeftOut(files, real)) > 0 {
		return fmt.Errorf("%s is not new, so nothing was written: %s", name, sparseAdvice)
	}
	if paths := nearPaths(files, real); len(paths) > 0 {
		return fmt.Errorf("%s would be a twin of %s, so nothing was written; use that path, or bash to rename it or to have both", name, spelt(files, paths))
	}
	return nil
}

// listedFiles tells from one listing of a folder in the workspace which names are missing there. A change
// looks for several files that seldom exist, and a remote sandbox or an editor would be asked about each.
type listedFiles struct {
	sandbox.Files
	names map[string][]string
}

// listed wraps files for brief use by one goroutine. The wrapper does not see a file that is made later.
func listed(files sandbox.Files) sandbox.Files { return listedFiles{files, map[string][]string{}} }

func (l listedFiles) Open(real string) (fs.File, error) {
	inWorkspace := relativePath(l, real) != real
	if inWorkspace && !slices.Contains(namesIn(l, filepath.Dir(real)), filepath.Base(real)) {
		return nil, &fs.PathError{Op: "open", Path: real, Err: fs.ErrNotExist}
	}
	return l.Files.Open(real)
}

// namesIn gives as many of the names in a folder as can be read.
func namesIn(files sandbox.Files, dir string) (names []string) {
	if l, ok := files.(listedFiles); ok {
		if _, known := l.names[dir]; !known {
			l.names[dir] = namesIn(l.Files, dir)
		}
		return l.names[dir]
	}
	f, err := files.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	if folder, ok := f.(fs.ReadDirFile); ok {
		entries, _ := folder.ReadDir(-1)
		for _, e := range entries {
			names = append(names, e.Name())
		}
	}
	return names
}

func isMissing(files sandbox.Files, real string) bool {
	f, err := files.Open(real)
	if err == nil {
		_ = f.Close()
	}
	return errors.Is(err, fs.ErrNotExist)
}
