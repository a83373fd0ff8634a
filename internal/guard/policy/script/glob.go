package script

import (
	"io/fs"
	"path"
	"slices"
	"strings"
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
				if ok, err := path.Match(glob, entry); (ok || err != nil) && (dotted || entry[0] != '.' || w.isSet("GLOBIGNORE")) {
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
		if w.spend(len(entries) * costEntry); err != nil {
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
	f, err := w.Files.Open(real)
	if err != nil {
		return nil
	}
	folder, ok := f.(fs.ReadDirFile)
	if info, err := f.Stat(); !ok || err != nil || !info.IsDir() || info.Mode()&0o111 == 0 {
		_ = f.Close()
		return nil
	}
	return folder
}

// join does not clean, since "link/.." is not the folder that holds the link.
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
