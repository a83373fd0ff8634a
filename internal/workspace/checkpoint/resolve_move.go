package checkpoint

import (
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// expand gives the changes that a folder's move comes to. What the folder held then is taken to be
// what it holds now, less the agent's later changes, so the person's later work moves back with it.
func (r *resolver) expand(move Record) (parts List, _ error) {
	now, err := r.disk.Stat(move.Path)
	if err != nil {
		return nil, err
	}
	isCopy := now.Stamp.Inode != move.After.Stamp.Inode
	if then, changed := r.then[move.Path]; changed {
		now.Version = then
	}
	if now.Kind != Folder {
		return List{{Path: move.From, Gap: "it was moved to " + Show(move.Path) + ", and is no longer there"}}, nil
	}
	held, err := r.heldBy(move.Path)
	if err != nil {
		return nil, err
	}
	parts = List{{Path: move.From, Before: move.After}, {Path: move.Path, Before: move.Before, After: move.After}}
	for _, path := range slices.Sorted(maps.Keys(held)) {
		s, from := held[path], move.From+path[len(move.Path):]
		changed := s.Changed
		if changed == 0 || isCopy { // A record and a copy keep only the time of modification.
			changed = s.Stamp.Modified
		}
		rebuilt := r.Shared // On another node, every file has a new time.
		along := !rebuilt && s.Kind != Folder && changed > move.After.Stamp.Modified
		switch s.Kind {
		case Absent:
		case Unreadable:
			parts = append(parts, Record{Path: from, Gap: "it cannot be read, and stays at " + Show(path)})
		default:
			parts = append(parts, Record{Path: from, Before: s.Version, along: along}, Record{Path: path, After: s.Version, along: along})
		}
	}
	return parts, nil
}

// heldBy gives what was below a folder at the moment that has been reached.
func (r *resolver) heldBy(dir string) (map[string]Status, error) {
	held := map[string]Status{}
	err := r.disk.Walk(dir, func(path string, s Status) error {
		if then, changed := r.then[Parent(path)]; changed && then.Kind != Folder {
			return fs.SkipDir
		}
		if s.Kind == Folder && unix.Access(r.disk.Real(path), unix.R_OK|unix.X_OK) != nil {
			held[path] = Status{Version: Version{Entry: Entry{Kind: Unreadable}}}
			return fs.SkipDir
		}
		held[path] = s
		r.learn(s.Version, path)
		return nil
	})
	for path, v := range r.then {
		if strings.HasPrefix(path, dir) && strings.HasPrefix(path[len(dir):], "/") {
			held[path] = Status{Version: v}
		}
	}
	return held, err
}
