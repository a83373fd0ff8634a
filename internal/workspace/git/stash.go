package git

import (
	"slices"
	"strings"
)

// stashID tells apart the entries of a stash, in which a commit can be stored twice.
type stashID struct {
	commit string
	repeat int
}

type stashEntry struct {
	id   stashID
	note string // note holds the author, the time and the message.
}

// RevertStash takes the change from before to after back out of now, where all
// three are versions of logs/refs/stash. Entries that the change added go, those
// that it dropped come back in their order, and the others stay. top is the commit
// for refs/stash. If no entry is left, it is empty and merged is nil.
func RevertStash(now, before, after []byte) (merged []byte, top string) {
	present, was, is := parseStash(now), parseStash(before), parseStash(after)
	entries := slices.DeleteFunc(slices.Clone(present), func(e stashEntry) bool {
		return findStash(is, e) >= 0 && findStash(was, e) < 0
	})
	next := 0
	for _, e := range was {
		if at := findStash(entries, e); at >= 0 {
			next = at + 1
		} else if findStash(is, e) < 0 {
			entries = slices.Insert(entries, next, e)
			next++
		}
	}
	if len(entries) == 0 {
		return nil, ""
	}
	top = entries[len(entries)-1].id.commit
	if slices.Equal(entries, present) {
		return now, top
	}
	previous := strings.Repeat("0", len(top))
	for _, e := range entries {
		merged = append(merged, previous+" "+e.id.commit+" "+e.note+"\n"...)
		previous = e.id.commit
	}
	return merged, top
}

// parseStash lists the entries, oldest first. Like git, it skips damaged lines.
func parseStash(log []byte) (entries []stashEntry) {
	seen := map[string]int{}
	for line := range strings.Lines(string(log)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		if len(fields) == 3 && ValidID(fields[0]) && ValidID(fields[1]) {
			entries = append(entries, stashEntry{stashID{fields[1], seen[fields[1]]}, fields[2]})
			seen[fields[1]]++
		}
	}
	return entries
}

func findStash(entries []stashEntry, e stashEntry) int {
	return slices.IndexFunc(entries, func(other stashEntry) bool { return other.id == e.id })
}
