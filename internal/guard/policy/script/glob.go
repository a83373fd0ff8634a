package script

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// glob lists what a pattern matches now. Where shells differ it errs towards more.
func (w *walker) glob(pattern, dir string) []string {
	if dir == "" && pattern[0] != '/' {
		return nil
	}
	matches := []string{""}
	names := strings.Split(pattern, "/")
	for i, name := range names {
		separator := "/"
		if i == len(names)-1 {
			separator = ""
		}
		var next []string
		for _, parent := range matches {
			if !w.spend(costWord + len(parent) + len(name)) {
				return nil
			}
			if !isGlob(name) {
				next = append(next, parent+unescape(name)+separator)
				continue
			}
			dotted, glob := strings.HasPrefix(unescape(name), "."), portable(name)
			for _, entry := range w.entries(join(dir, parent)) {
				w.spend(len(glob))
				isVisible := dotted || entry[0] != '.' || w.isSet("GLOBIGNORE")
				if ok, err := path.Match(glob, entry); (ok || err != nil) && isVisible {
					next = append(next, parent+entry+separator)
				}
				if w.budget < 0 {
					return nil
				}
			}
		}
		matches = next
	}
	return matches
}

// portable rewrites a shell's glob for [path.Match], widening any bracket that
// the two could read differently.
func portable(glob string) string {
	open, end := indexBare(glob, "["), strings.LastIndexByte(glob, ']')
	if open < 0 {
		return glob
	}
	if end < open {
		return glob[:open] + "*"
	}
	class := glob[open+1 : end]
	if class != "" && !strings.ContainsAny(class, `[]\!^`) && class[0] != '-' && class[len(class)-1] != '-' {
		return glob
	}
	return glob[:open] + "*" + glob[end+1:]
}

// entries lists a folder. Older shells match ".." too, so it is included.
func (w *walker) entries(dir string) []string {
	w.spend(costPath + costWord*strings.Count(dir, "/")*4)
	folder := w.open(dir)
	if folder == nil {
		return nil
	}
	defer folder.Close()
	names := []string{".."}
	for w.budget >= 0 {
		entries, err := folder.ReadDir(512)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		w.spend(len(entries) * costEntry)
		if err != nil {
			break
		}
	}
	slices.Sort(names)
	return names
}

// open opens a folder that can be entered, or returns nil.
func (w *walker) open(dir string) fs.ReadDirFile {
	real, err := w.Files.Resolve(dir)
	if err != nil {
		return nil
	}
	folder, mode := OpenFolder(w.Files, real)
	if folder != nil && mode&0o111 == 0 {
		_ = folder.Close()
		return nil
	}
	return folder
}

// OpenFolder opens the folder at a real path, and gives its mode. It returns nil if there is no such folder to open.
func OpenFolder(files sandbox.Files, real string) (fs.ReadDirFile, fs.FileMode) {
	f, err := files.Open(real)
	if err != nil {
		return nil, 0
	}
	folder, ok := f.(fs.ReadDirFile)
	if info, err := f.Stat(); ok && err == nil && info.IsDir() {
		return folder, info.Mode()
	}
	_ = f.Close()
	return nil, 0
}

// join puts a name below a folder. It does not clean the result, since "link/.." is not the folder that holds the link.
func join(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

// showGlob quotes a pattern but for its wildcards.
func showGlob(pattern string) string {
	var b strings.Builder
	quoted := false
	for _, c := range []byte(pattern) {
		if !quoted && strings.IndexByte(" \t\n'\"`$&|;<>()#", c) >= 0 {
			b.WriteByte('\\')
		}
		quoted = !quoted && c == '\\'
		b.WriteByte(c)
	}
	return b.String()
}

// simpleGlob reports whether [path.Match] reads a glob of names as every program does.
func simpleGlob(glob word) bool {
	return !glob.unknown && !glob.globbed && !strings.ContainsAny(glob.text, `/[{!\`)
}

func matchesAny(globs []word, name string) bool {
	return slices.ContainsFunc(globs, func(glob word) bool {
		ok, _ := path.Match(glob.text, name)
		return ok && simpleGlob(glob)
	})
}

// leftOut reports whether a file is surely none of those that some globs pick.
func leftOut(picks []word, e fs.DirEntry) bool {
	return len(picks) > 0 && !e.IsDir() && !matchesAny(picks, e.Name()) &&
		!slices.ContainsFunc(picks, func(glob word) bool { return !simpleGlob(glob) })
}

// searchSkips gives the [Path.Skips] of grep or rg.
func searchSkips(name string, o options) (skips func(fs.DirEntry) bool, skipsHidden bool) {
	if name == "rg" {
		// A glob that picks a hidden file brings it back.
		picks := slices.DeleteFunc(o.values("g glob"), func(w word) bool { return strings.HasPrefix(w.text, "!") })
		if o.has("u . unrestricted hidden iglob glob-case-insensitive type-add") {
			return nil, false
		}
		return func(e fs.DirEntry) bool { return leftOut(picks, e) || len(picks) == 0 && e.Name()[0] == '.' }, len(picks) == 0
	}
	picks, drops, folders := o.values("include"), o.values("exclude"), o.values("exclude-dir")
	if len(picks) > 0 && o.has("exclude exclude-from") {
		picks, drops = nil, nil // The order of the options decides which wins.
	}
	return func(e fs.DirEntry) bool {
		if e.IsDir() {
			return matchesAny(folders, e.Name())
		}
		return leftOut(picks, e) || matchesAny(drops, e.Name())
	}, false
}

// readsFound reports whether the command of a -exec ends with what is found, and
// is one that cannot write to it however many files there are.
func readsFound(args []word) bool {
	last := len(args) - 1
	return last > 0 && listed("grep egrep fgrep cat head tail wc", args[0].text) && args[last].text == "{}" &&
		!slices.ContainsFunc(args[:last], func(w word) bool { return strings.Contains(w.text, "{}") })
}

// findSkips gives the [Path.Skips] of an expression in which every test must
// hold before a sole action runs, and nil for any other.
func findSkips(args []word) func(fs.DirEntry) bool {
	var picks []word
	regular := false
	for ; len(args) > 1 && args[0].text != "-exec"; args = args[2:] {
		switch test := args[0].text; {
		case test == "-name":
			picks = args[1:2]
		case test == "-type":
			regular = args[1].text == "f"
		case !listed("-maxdepth -mindepth -path -iname -size -mtime", test):
			return nil
		}
	}
	if len(args) == 0 || hasWord(args[1:], "-exec") {
		return nil
	}
	return func(e fs.DirEntry) bool { return leftOut(picks, e) || regular && e.Type()&fs.ModeSymlink != 0 }
}
