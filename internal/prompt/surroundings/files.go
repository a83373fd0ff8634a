package surroundings

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/workspace/walk"
	"github.com/belay/belay/session"
)

const (
	maxStamped = 200  // This bounds each kind of file that a survey keeps a stamp of.
	maxWalked  = 5000 // This bounds the files that are walked where git does not say which have changed.
)

// topLevel lists the workspace's own folders and then its files. It gives nothing for a workspace with very many.
func (p Place) topLevel(rules Rules) []string {
	f, err := p.Files.Open(p.Files.Dir())
	if err != nil {
		return nil
	}
	defer f.Close()
	dir, ok := f.(fs.ReadDirFile)
	if !ok {
		return nil
	}
	entries, _ := dir.ReadDir(maxStamped + 1) // What could be read is enough.
	if len(entries) > maxStamped {
		return nil
	}
	var folders, files []string
	for _, e := range entries {
		switch {
		case e.Name() == ".git" || rules.Hides(filepath.Join(p.Files.Dir(), e.Name())):
		case e.IsDir():
			folders = append(folders, e.Name()+"/")
		default:
			files = append(files, e.Name())
		}
	}
	slices.SortFunc(folders, hiddenLast)
	slices.SortFunc(files, hiddenLast)
	return append(folders, files...)
}

// hiddenLast orders names so that those with a dot in front are the first to be cut from a list.
func hiddenLast(a, b string) int {
	switch aIsHidden, bIsHidden := a[0] == '.', b[0] == '.'; {
	case aIsHidden == bIsHidden:
		return strings.Compare(a, b)
	case aIsHidden:
		return 1
	}
	return -1
}

func describeTopLevel(names []string) string {
	if len(names) == 0 {
		return ""
	}
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = show(name)
	}
	return "Top level: " + list(shown, maxListText)
}

// relative keeps those of some real paths that are in the workspace.
func (p Place) relative(paths []string) (inside []string) {
	for _, path := range paths {
		if rel, ok := strings.CutPrefix(path, p.Files.Dir()+"/"); ok {
			inside = append(inside, rel)
		}
	}
	return inside
}

// stampAll stamps the first paths of each list, sorted and without repeats.
func (p Place) stampAll(lists ...[]string) (files []session.StampedFile) {
	var paths []string
	for _, list := range lists {
		paths = append(paths, list[:min(len(list), maxStamped)]...)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		stamp, _ := p.stamp(path)
		files = append(files, session.StampedFile{Path: path, Stamp: stamp})
	}
	return files
}

// stamp gives a file's stamp, and the last time that anything was done to it. A folder's stamp says only that it is there.
func (p Place) stamp(path string) (stamp string, touched time.Time) {
	var st unix.Stat_t
	if err := unix.Lstat(filepath.Join(p.Files.Dir(), path), &st); err != nil {
		return "", time.Time{}
	}
	touched = time.Unix(st.Ctim.Unix())
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		return "folder", touched
	}
	return fmt.Sprintf("%x-%x", st.Size, st.Mtim.Nano()), touched
}

// changedFiles names the files that have changed between two surveys. Those that the
// earlier one stamped are compared with their stamps, and any others with its time.
func (p Place) changedFiles(ctx context.Context, rules Rules, earlier, now session.Survey, c checkout) []string {
	// Git names neither the files in an untracked folder nor those that a commit, a pull or a checkout has changed.
	unlisted := slices.DeleteFunc(slices.Clone(c.paths), func(path string) bool { return !strings.HasSuffix(path, "/") })
	if !c.isListed || earlier.Head != now.Head {
		unlisted = []string{""}
	}
	candidates := p.touchedSince(ctx, earlier.Time, unlisted[:min(len(unlisted), maxStamped)])
	for _, f := range slices.Concat(earlier.Files, now.Files) {
		candidates = append(candidates, f.Path)
	}
	slices.Sort(candidates)
	stamps := map[string]string{}
	for _, f := range earlier.Files {
		stamps[f.Path] = f.Stamp
	}

	var changed []string
	for _, path := range slices.Compact(candidates) {
		stamp, touched := p.stamp(path)
		was, wasStamped := stamps[path]
		isSame := wasStamped && stamp == was
		isOlder := !wasStamped && stamp != "" && touched.Before(earlier.Time)
		switch {
		case isSame || isOlder || rules.Hides(filepath.Join(p.Files.Dir(), path)):
		case stamp == "":
			changed = append(changed, show(path)+" (deleted)")
		default:
			changed = append(changed, show(path))
		}
	}
	return changed
}

// touchedSince walks the first files in some folders that git would not ignore. A folder ends in a slash, and the workspace is "".
func (p Place) touchedSince(ctx context.Context, since time.Time, folders []string) (paths []string) {
	if len(folders) == 0 {
		return nil
	}
	isWithin := func(rel string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(rel, folder) })
	}
	skip := func(rel string) bool {
		leadsToOne := slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(folder, rel+"/") })
		return !leadsToOne && !isWithin(rel)
	}
	type visited struct {
		path    string
		touched time.Time
	}
	visit := func(_ context.Context, e walk.Entry) (visited, bool, error) {
		if !isWithin(e.Rel) {
			return visited{}, false, nil
		}
		_, touched := p.stamp(e.Rel)
		return visited{e.Rel, touched}, true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, moment)
	defer cancel()
	walked := 0
	for file, err := range walk.Map(ctx, walk.Tree{Files: p.Files, Root: p.Files.Dir(), Excludes: p.Excludes(), Skip: skip}, visit) {
		if err == nil && file.touched.After(since) {
			paths = append(paths, file.path)
		}
		walked++
		if walked == maxWalked {
			break
		}
	}
	return paths
}
