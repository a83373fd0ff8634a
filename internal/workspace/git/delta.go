package git

import (
	"cmp"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"
)

// IndexDelta gives two small index files that hold only the entries which differ
// between two versions of an index, or nil twice if none does. Stat data and
// caches do not count, and the stages of a path count as one entry. Equal entries
// give equal bytes. For a split index, shared reads a file of the same folder;
// it may be nil.
func IndexDelta(before, after []byte, shared func(name string) []byte) (was, is []byte, err error) {
	older, err := readIndex(before, shared)
	if err != nil {
		return nil, nil, err
	}
	newer, err := readIndex(after, shared)
	if err != nil {
		return nil, nil, err
	}
	from := indexFile{hashSize: cmp.Or(older.hashSize, newer.hashSize)}
	to := indexFile{hashSize: cmp.Or(newer.hashSize, older.hashSize)}
	for c := range changes(older.entries, newer.entries) {
		from.entries = appendWithoutStat(from.entries, c.was)
		to.entries = appendWithoutStat(to.entries, c.is)
	}
	if len(from.entries)+len(to.entries) == 0 {
		return nil, nil, nil
	}
	return from.encode(), to.encode(), nil
}

// RevertIndex takes a delta back out of the index now, whose file was last
// modified at nowModified. Each path that is still as in is becomes as in was.
// A path that is as in neither is a conflict and stays, and so does a path that would
// be both a file and a folder, or that git would refuse. If nothing changes, the
// result is now itself. To apply a delta, swap was and is.
func RevertIndex(now, was, is []byte, nowModified time.Time, shared func(name string) []byte) (merged []byte, conflicts []string, err error) {
	var versions [3]indexFile
	for i, data := range [][]byte{now, was, is} {
		if versions[i], err = readIndex(data, shared); err != nil {
			return nil, nil, err
		}
	}
	index, older, newer := versions[0], versions[1], versions[2]
	due, conflicts := dueChanges(index.entries, older.entries, newer.entries)
	if len(due) == 0 {
		return now, conflicts, nil
	}
	smudgeRacy(index.entries, nowModified)
	index.entries = reverted(index.entries, due)
	hashSize := cmp.Or(older.hashSize, index.hashSize)
	if slices.ContainsFunc(index.entries, func(e entry) bool { return len(e.object) != hashSize }) {
		return nil, nil, errors.New("git's index now uses another hash function")
	}
	if hashSize != index.hashSize {
		index.resolved = nil
	}
	index.hashSize = hashSize
	return index.encode(), conflicts, nil
}

// change holds the stages of one path in two versions of an index.
type change struct {
	name    string
	was, is []entry
}

// changes yields, in order, the paths that differ between two sorted lists.
func changes(was, is []entry) iter.Seq[change] {
	return func(yield func(change) bool) {
		for len(was)+len(is) > 0 {
			var c change
			if len(is) == 0 || len(was) > 0 && was[0].name < is[0].name {
				c.name = was[0].name
			} else {
				c.name = is[0].name
			}
			c.was, was = cutStages(was, c.name)
			c.is, is = cutStages(is, c.name)
			if !sameStages(c.was, c.is) && !yield(c) {
				return
			}
		}
	}
}

// dueChanges sorts a delta's paths into those to revert and those in conflict.
func dueChanges(now, was, is []entry) (due []change, conflicts []string) {
	var done []change
	for c := range changes(was, is) {
		switch present := stagesOf(now, c.name); {
		case sameStages(present, c.was):
			done = append(done, c)
		case sameStages(present, c.is) && !slices.ContainsFunc(c.was, unsafePath):
			due = append(due, c)
		default:
			conflicts = append(conflicts, c.name)
		}
	}
	// A path that stays may in turn clash with another.
	for len(due) > 0 {
		result := reverted(now, due)
		var stay []string
		for _, c := range due {
			if slices.ContainsFunc(c.was, func(e entry) bool { return clashes(result, e) }) {
				stay = append(stay, c.name)
			}
		}
		if len(stay) == 0 {
			break
		}
		conflicts = append(conflicts, stay...)
		due = slices.DeleteFunc(due, func(c change) bool { return staysWith(stay, c.name) })
	}
	// A path that has no entry may still be there, inside a sparse folder.
	for _, c := range done {
		if folder := sparseFolderOf(now, c.name); folder != "" && stagesOf(was, folder) == nil {
			conflicts = append(conflicts, c.name)
		}
	}
	slices.Sort(conflicts)
	return due, conflicts
}

// staysWith reports whether a path is among the sorted names, or in a sparse
// folder among them. The files of a folder that cannot be folded must not vanish.
func staysWith(names []string, name string) bool {
	return slices.ContainsFunc(append(slices.Collect(foldersOf(name)), name), func(path string) bool {
		_, found := slices.BinarySearch(names, path)
		return found
	})
}

func reverted(now []entry, due []change) []entry {
	result := make([]entry, 0, len(now)+len(due))
	for _, c := range due {
		at := search(now, c.name)
		result = append(result, now[:at]...)
		result = appendWithoutStat(result, c.was)
		_, now = cutStages(now[at:], c.name)
	}
	return append(result, now...)
}

// clashes reports whether e makes a path both a file and a folder. Git allows
// that between different stages.
func clashes(entries []entry, e entry) bool {
	if sparseFolderOf(entries, e.name) != "" {
		return true
	}
	sameStage := func(other entry) bool { return other.stage() == e.stage() }
	for folder := range foldersOf(e.name) {
		if slices.ContainsFunc(stagesOf(entries, strings.TrimSuffix(folder, "/")), sameStage) {
			return true
		}
	}
	folder := strings.TrimSuffix(e.name, "/") + "/"
	for _, other := range entries[search(entries, folder):] {
		if !strings.HasPrefix(other.name, folder) {
			break
		}
		if other.name != e.name && (e.sparse() || sameStage(other)) {
			return true
		}
	}
	return false
}

// unsafePath reports whether git would refuse to add e. Git trusts the names that it
// finds in an index, so such an entry could make it write outside the work tree.
func unsafePath(e entry) bool {
	name := e.name
	if e.sparse() {
		name = strings.TrimSuffix(name, "/")
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(strings.Map(dropIgnorable, part), ".git") {
			return true
		}
	}
	return false
}

// dropIgnorable drops the characters that HFS+ ignores in a name.
func dropIgnorable(r rune) rune {
	joins := r >= 0x200c && r <= 0x200f
	directs := r >= 0x202a && r <= 0x202e
	shapes := r >= 0x206a && r <= 0x206f
	if joins || directs || shapes || r == 0xfeff {
		return -1
	}
	return r
}

// smudgeRacy zeroes the size of each entry that is no older than the index file.
// Git distrusts the stat data of those only while the file keeps its time, and a
// size of zero makes it go on comparing their contents.
func smudgeRacy(entries []entry, indexModified time.Time) {
	for i := range entries {
		modified := int64(binary.BigEndian.Uint32(entries[i].stat[mtimeAt:]))
		if modified >= indexModified.Unix() && entries[i].mode() != modeSubmodule {
			clear(entries[i].stat[sizeAt:])
		}
	}
}

func sparseFolderOf(entries []entry, name string) string {
	for folder := range foldersOf(name) {
		if folder != name && stagesOf(entries, folder) != nil {
			return folder
		}
	}
	return ""
}

// foldersOf yields each start of name that ends in a slash.
func foldersOf(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(name) {
			if name[i] == '/' && !yield(name[:i+1]) {
				return
			}
		}
	}
}

func search(entries []entry, name string) int {
	at, _ := slices.BinarySearchFunc(entries, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
	return at
}

func stagesOf(entries []entry, name string) []entry {
	stages, _ := cutStages(entries[search(entries, name):], name)
	return stages
}

func cutStages(entries []entry, name string) (stages, rest []entry) {
	n := 0
	for n < len(entries) && entries[n].name == name {
		n++
	}
	if n == 0 {
		return nil, entries
	}
	return entries[:n], entries[n:]
}

func sameStages(a, b []entry) bool { return slices.EqualFunc(a, b, entry.same) }

func appendWithoutStat(to, entries []entry) []entry {
	for _, e := range entries {
		to = append(to, e.withoutStat())
	}
	return to
}
