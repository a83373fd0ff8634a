package replica

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/workspace/checkpoint"
)

// files is all that one side holds, by path below the workspace.
type files map[string]checkpoint.Entry

// leavesOut reports whether a path is, or lies under, something that does not travel.
func (f files) leavesOut(path string) bool {
	for ; path != ""; path = checkpoint.Parent(path) {
		if f[path].Kind.LeftOut() {
			return true
		}
	}
	return false
}

// put sets a path's entry, or deletes it if it is absent.
func (f files) put(path string, e checkpoint.Entry) {
	f[path] = e
	if e.Kind == checkpoint.Absent {
		delete(f, path)
	}
}

// differences lists what would make one side like another, each folder before what it holds.
func differences(from, to files) (changes []checkpoint.Change) {
	add := func(path string) {
		if !from.leavesOut(path) && !to.leavesOut(path) {
			changes = append(changes, checkpoint.Change{Path: path, Before: from[path], After: to[path]})
		}
	}
	for path, e := range from {
		if to[path] != e {
			add(path)
		}
	}
	for path := range to {
		if _, seen := from[path]; !seen {
			add(path)
		}
	}
	slices.SortFunc(changes, checkpoint.ComparePaths)
	return changes
}

// incoming decides which of the changes made there since base may be made here. It refuses those
// to a path that is protected or has changed here too, and those that would have to go through such a path.
func incoming(base, here, there files, protected func(path string) bool) (changes []checkpoint.Change, refused []string) {
	result := maps.Clone(here)
	var wanted []checkpoint.Change
	for _, c := range differences(base, there) {
		switch {
		case here.leavesOut(c.Path) || here[c.Path] == c.After:
		case here[c.Path] != c.Before || protected(c.Path):
			refused = append(refused, c.Path)
		default:
			wanted = append(wanted, c)
			result.put(c.Path, c.After)
		}
	}
	// A folder stays if any local path in it stays.
	needed := map[string]bool{}
	for path := range here {
		if _, stays := result[path]; stays {
			for dir := checkpoint.Parent(path); dir != "" && !needed[dir]; dir = checkpoint.Parent(dir) {
				needed[dir] = true
			}
		}
	}
	for _, c := range wanted {
		lacksFolder := c.After.Kind != checkpoint.Absent && checkpoint.Parent(c.Path) != "" && result[checkpoint.Parent(c.Path)].Kind != checkpoint.Folder
		if !lacksFolder && (!needed[c.Path] || c.After.Kind == checkpoint.Folder) {
			changes = append(changes, c)
			continue
		}
		result.put(c.Path, c.Before)
		if c.After.Kind != checkpoint.Absent {
			refused = append(refused, c.Path)
		}
	}
	slices.Sort(refused)
	return changes, refused
}

// removalsFirst orders changes so that each can be made alone: a folder is emptied before it goes.
func removalsFirst(changes []checkpoint.Change) []checkpoint.Change {
	var removals, rest []checkpoint.Change
	for _, c := range changes {
		if c.After.Kind == checkpoint.Absent {
			removals = append(removals, c)
		} else {
			rest = append(rest, c)
		}
	}
	slices.Reverse(removals)
	return append(removals, rest...)
}

// updateBase makes base what both sides hold. Where the other side's files are out of sight, base
// stays as it was, so that what is changed here meanwhile is still known for a change.
func updateBase(base, here, there files) {
	for _, side := range []files{base, here} {
		for path := range side {
			if base[path] != here[path] && !there.leavesOut(path) {
				base.put(path, here[path])
			}
		}
	}
}
