package checkpoint

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/workspace/git"
)

// withPackedRefs adds a change for each packed ref of a git folder that went whole, as by
// a move, whose record holds only files. It also gives the paths of those packed-refs.
func (p *planner) withPackedRefs(changes []Change) (all []Change, packs []string) {
	gone := map[string]bool{}
	for _, c := range changes {
		if c.Before.Kind == Folder && c.After.Kind == Absent && RoleOf(c.Path).Dir == c.Path {
			gone[c.Path+"/packed-refs"] = true
		}
	}
	if len(gone) == 0 {
		return changes, nil
	}
	existed := map[string]bool{} // By path, it says whether the next change finds something there.
	for _, c := range slices.Backward(changes) {
		if gone[c.Path] && c.Before.Kind == File && c.After.Kind == Absent {
			packs = append(packs, c.Path)
			for name, id := range git.PackedRefs(p.text(c.Path, c.Before)) {
				if ref := Parent(c.Path) + "/" + name; !existed[ref] {
					all = append(all, Change{ref, p.addMerged(RefFile(id), 0o644), Entry{}})
					existed[ref] = true
				}
			}
		}
		all = append(all, c)
		existed[c.Path] = c.Before.Kind != Absent
	}
	slices.Reverse(all)
	return all, packs
}

// trimPacked makes a packed-refs that comes back hold only the values that its refs are to have.
func (p *planner) trimPacked(path string) {
	e := p.want[path]
	data := p.text(path, e)
	refs := git.PackedRefs(data)
	maps.DeleteFunc(refs, func(name, id string) bool { return p.then(Parent(path)+"/"+name).Hash == hashFile(RefFile(id)) })
	if len(refs) > 0 {
		p.want[path] = p.addMerged(git.WithoutPackedRefs(data, slices.Collect(maps.Keys(refs))), e.Mode)
	}
}

// removePacked takes away a packed-refs that was added, if all of its refs go.
func (p *planner) removePacked(path string) {
	if p.now(path).Kind != File {
		return
	}
	refs, err := p.disk.Packed(Parent(path))
	for name := range refs {
		if p.then(Parent(path)+"/"+name).Kind != Absent {
			return
		}
	}
	if err == nil {
		p.want[path] = Entry{}
	}
}
