package saved

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// DefaultBudget is the room that saved bytes may take before some are given up.
const DefaultBudget = 10 << 30

// Safe is how long anything but dependencies and build output is kept, whatever the budget.
const Safe = 7 * 24 * time.Hour

// usage spares most turns a walk of all that is saved. Two processes may lose each other's additions, until the next walk.
type usage struct {
	measured, added int64
	at              int64 // This is the time of the last walk, in Unix seconds.
}

func (h Home) usagePath() string { return filepath.Join(string(h), "usage") }

func (h Home) readUsage() (u usage) {
	data, _ := os.ReadFile(h.usagePath()) // Without the file, a walk is due.
	_, _ = fmt.Sscan(string(data), &u.measured, &u.added, &u.at)
	return u
}

func (h Home) writeUsage(u usage) {
	_ = os.WriteFile(h.usagePath(), fmt.Appendln(nil, u.measured, u.added, u.at), 0o600)
}

// due reports whether a walk is needed. If the last walk could not get under the budget, it waits for some growth.
func (u usage) due(budget int64, now time.Time) bool {
	stale := now.Sub(time.Unix(u.at, 0)).Abs() > 24*time.Hour
	over := u.measured+u.added > budget
	worthTrying := u.measured <= budget || u.added > budget/20
	return stale || over && worthTrying
}

// Tracked gives a test of whether git tracks a path in a workspace.
type Tracked func(workspace string) func(path string) bool

// Trim counts what has been added to some folders. If all that is saved is then over
// the budget, it gives up dependencies and build output, and next what is older than [Safe], oldest first.
func (h Home) Trim(budget int64, tracked Tracked, used ...*Folder) {
	var added int64
	for _, f := range used {
		added += f.added.Swap(0)
	}
	if added <= 0 {
		return
	}
	u, now := h.readUsage(), time.Now()
	u.added += added
	if u.due(budget, now) {
		u = usage{measured: h.sweep(budget, tracked, now), at: now.Unix()}
	}
	h.writeUsage(u)
}

// item is something that the budget can take.
type item struct {
	path string
	size int64
	used time.Time
}

// sweep removes items until the budget is met or no more may go, and returns the size of what is left.
func (h Home) sweep(budget int64, tracked Tracked, now time.Time) (total int64) {
	seen := map[uint64]bool{}
	var items []item
	for _, dir := range h.list(sessionsDir) {
		items = slices.Concat(items, measure(dir+"/"+objectsDir, seen), measure(dir+"/"+keptDir, seen))
	}
	for _, dir := range h.list(scansDir) {
		items = append(items, folderItem(dir, measure(dir, seen)))
	}
	sizes := map[string]int64{}
	for _, it := range items {
		total, sizes[it.path] = total+it.size, it.size
	}
	for _, mark := range h.marks() {
		if total <= budget {
			break
		}
		for _, path := range rebuildable(mark.path, tracked) {
			if remove(path) {
				total -= sizes[path]
			}
		}
		_ = os.Remove(mark.path)
	}
	slices.SortFunc(items, oldestFirst)
	for _, it := range items {
		if total <= budget || now.Sub(it.used) <= Safe {
			break
		}
		if remove(it.path) {
			total -= it.size
		}
	}
	return total
}

func oldestFirst(a, b item) int { return a.used.Compare(b.used) }

func (h Home) list(kind string) (dirs []string) {
	entries, _ := os.ReadDir(filepath.Join(string(h), kind)) // There may be none.
	for _, e := range entries {
		dirs = append(dirs, filepath.Join(string(h), kind, e.Name()))
	}
	return dirs
}

// measure lists the files below a folder. A file with several names has its size under the first.
func measure(dir string, seen map[uint64]bool) (items []item) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		var st, folder unix.Stat_t
		if err != nil || d.IsDir() || unix.Lstat(path, &st) != nil {
			return nil // The file has gone.
		}
		it := item{path: path, used: time.Unix(st.Mtim.Unix())}
		// A kept file has the time that it had in the workspace, and its folder that of its saving.
		if filepath.Base(dir) == keptDir && unix.Lstat(filepath.Dir(path), &folder) == nil {
			it.used = time.Unix(folder.Mtim.Unix())
		}
		if !seen[st.Ino] {
			seen[st.Ino], it.size = true, st.Size
		}
		items = append(items, it)
		return nil
	})
	return items
}

// folderItem makes one item of a folder whose files are of no use apart.
func folderItem(dir string, files []item) item {
	sum := item{path: dir}
	for _, it := range files {
		sum.size += it.size
		if it.used.After(sum.used) {
			sum.used = it.used
		}
	}
	return sum
}

// remove removes an item. It keeps the time of the item's folder, by which the other kept files in it are judged.
func remove(path string) bool {
	if filepath.Base(filepath.Dir(path)) == scansDir {
		return (&Folder{dir: path}).RemoveIfIdle()
	}
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil || os.Remove(path) != nil {
		return false
	}
	_ = os.Chtimes(filepath.Dir(path), folder.ModTime(), folder.ModTime())
	return true
}

func (h Home) marks() (marks []item) {
	for _, dir := range h.list(sessionsDir) {
		marks = append(marks, measure(dir+"/"+rebuildableDir, map[uint64]bool{})...)
	}
	slices.SortFunc(marks, oldestFirst)
	return marks
}

// rebuildable gives the kept files that a mark names, except those that git tracks in spite of its ignore rules.
func rebuildable(mark string, tracked Tracked) (paths []string) {
	data, _ := os.ReadFile(mark) // The mark may have gone with its session.
	fields := strings.Split(string(data), "\x00")
	isTracked, folder := tracked(fields[0]), Folder{dir: filepath.Dir(filepath.Dir(mark))}
	for pair := range slices.Chunk(fields[1:], 2) {
		if len(pair) == 2 && !isTracked(pair[1]) {
			paths = append(paths, folder.Kept(pair[0]))
		}
	}
	return paths
}
