package script

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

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
func searchSkips(name string, o options) (skips func(fs.DirEntry) bool, choosy bool) {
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
		picks, drops = nil, nil // their order decides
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
