package checkpoint

import "slices"

// renameBack gives the files that were only renamed their old names, and returns the changes that are left.
// They stay the same files, so a program that has one open goes on writing to it, and none is copied.
func (a *applier) renameBack(changes []Change) (rest []Change, _ error) {
	wanted, folders := map[uint64][]Change{}, map[string]Change{}
	for _, c := range changes {
		switch inode := a.inodes[c.Path]; {
		case c.Before.Kind != Absent || RoleOf(c.Path).Role != NotGit:
		case c.After.Kind == Folder:
			folders[c.Path] = c
		case c.After.Kind == File && inode != 0:
			wanted[inode] = append(wanted[inode], c)
		}
	}
	done := map[string]bool{}
	for _, from := range changes {
		if len(wanted) == 0 || from.Before.Kind != File || from.After.Kind != Absent || Outside(from.Path) {
			continue
		}
		now, err := a.disk.Stat(from.Path)
		names := wanted[now.Stamp.Inode]
		if err != nil || len(names) == 0 {
			continue
		}
		to := names[0]
		wanted[now.Stamp.Inode] = names[1:]
		if to.After != from.Before || !a.makeWay(Parent(to.Path), folders, done) {
			continue
		}
		at, err := a.roots.at(from.Path)
		if err != nil {
			return nil, err
		}
		// A link replaces nothing that has just been put there. Where it fails, the file is copied like any other.
		if at.root.Link(from.Path, to.Path) != nil {
			continue
		}
		done[to.Path] = true
		done[from.Path] = at.root.Remove(from.Path) == nil
		a.addSource(to.After.Hash, source{path: a.disk.Real(to.Path)})
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return done[c.Path] }), nil
}

// makeWay makes those of the new folders that lead to dir, and reports whether dir is then there.
func (a *applier) makeWay(dir string, folders map[string]Change, done map[string]bool) bool {
	if dir == "" || done[dir] {
		return true
	} else if !a.makeWay(Parent(dir), folders, done) {
		return false
	}
	if c, isNew := folders[dir]; isNew {
		done[dir] = a.change(c, a.put) == nil
		return done[dir]
	}
	s, err := a.disk.Stat(dir)
	return err == nil && s.Kind == Folder
}
