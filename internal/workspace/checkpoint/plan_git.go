package checkpoint

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/workspace/git"
)

// restoreObject puts back an object that was deleted or overwritten. An added object stays, since a later commit may use it.
func (p *planner) restoreObject(path string, history []Change) {
	first, last := history[0].Before, history[len(history)-1].After
	switch {
	case first.Kind == Absent || first == last:
	case first.Kind.LeftOut():
		p.lose(path, nil)
	case p.now(path).Kind == Absent || p.now(path) == last:
		p.want[path] = first
	}
}

// mergeEntries takes a change out of an index, a stash or a config, and leaves its other entries as they are.
func (p *planner) mergeEntries(at GitPath, c Change, e Entry) (Entry, error) {
	texts, err := p.texts(c, e)
	if err != nil {
		return e, err
	}
	before, after, now := texts[0], texts[1], texts[2]
	var merged []byte
	var conflicts []string
	switch at.Role {
	case GitStash:
		merged, _ = git.RevertStash(now, before, after)
	case GitConfig:
		merged, conflicts = git.RevertConfig(now, before, after)
	default:
		shared := p.disk.SharedIndex(at.Dir)
		was, is, err := git.IndexDelta(before, after, shared)
		if err == nil {
			merged, conflicts, err = git.RevertIndex(now, was, is, p.found[c.Path].Stamp.Time(), shared)
		}
		if err != nil {
			return e, errOverlap
		}
	}
	if len(conflicts) > 0 && p.Conflicts != nil {
		for i := range conflicts {
			conflicts[i] = Show(conflicts[i])
		}
		p.Conflicts[c.Path] = "these entries have been changed since, and are left alone: " + Some(conflicts)
	}
	if bytes.Equal(merged, now) {
		return e, nil
	} else if len(merged) == 0 {
		return Entry{}, nil
	}
	if e.Kind != File {
		e.Mode = 0o644
	}
	return p.addMerged(merged, e.Mode), nil
}

// planGitPath plans the paths in a git folder that cannot be decided alone.
func (p *planner) planGitPath(path string) {
	at, history := RoleOf(path), p.histories[path]
	if at.Role == NotGit || history == nil {
		return
	}
	made := at.Name == "" && history[0].Before.Kind == Absent && p.now(path).Kind == Folder
	switch {
	case at.Role == GitStash && p.Conflicts[path] == "":
		p.pointAtStash(path, at.Dir+"/refs/stash")
	case at.Role == GitPacked && history[0].Before.Kind == Absent:
		p.removePacked(path)
	case made:
		p.removeRepository(path)
	}
}

// pointAtStash makes refs/stash name the newest of the stashes that are left, whoever made it.
func (p *planner) pointAtStash(log, ref string) {
	if p.then(log) == p.now(log) && p.Conflicts[ref] == "" && p.then(ref) == p.now(ref) {
		return
	}
	entries, err := p.Content(p.ctx, log, p.then(log))
	if err != nil {
		return // checkContents reports the error.
	}
	_, top := git.RevertStash(entries, nil, nil)
	delete(p.Conflicts, ref)
	p.want[ref] = Entry{}
	if top != "" {
		p.want[ref] = p.addMerged(RefFile(top), RefEntry(RefFile(top)).Mode)
	}
}

var errInUse = errors.New("someone has worked in it since, and it is left alone")

// removeRepository removes the whole of a repository that the agent made, or none of it if someone else has worked there.
func (p *planner) removeRepository(gitDir string) {
	below := func(path string) bool { return path == gitDir || strings.HasPrefix(path, gitDir+"/") }
	all := []string{gitDir}
	err := p.disk.Walk(gitDir, func(path string, s Status) error {
		if p.Conflicts[path] != "" || s.Kind != Folder && p.anothersWork(path) {
			return errInUse
		}
		all = append(all, path)
		return nil
	})
	switch {
	case errors.Is(err, errInUse) || errors.Is(err, fs.ErrPermission):
		maps.DeleteFunc(p.want, func(path string, _ Entry) bool { return below(path) })
		maps.DeleteFunc(p.Conflicts, func(path, _ string) bool { return below(path) })
		maps.DeleteFunc(p.histories, func(path string, _ []Change) bool { return below(path) })
		p.Conflicts[gitDir] = errInUse.Error()
	case err != nil:
		p.err = err
	default:
		for _, path := range all {
			p.want[path] = Entry{}
		}
	}
}

// anothersWork reports whether a file, in a repository that the agent made, holds more than the agent's work and git's housekeeping.
func (p *planner) anothersWork(path string) bool {
	at, history := RoleOf(path), p.histories[path]
	switch {
	case at.Role == GitLog || at.Role == GitScratch || strings.HasPrefix(at.Name, "sharedindex.") || strings.HasSuffix(path, draftName):
		return false
	case at.Role == GitObject:
		return history == nil
	case at.Role == GitIndex:
		return p.anothersStaging(path)
	}
	asLeft := history != nil && history[len(history)-1].After.Hash == p.now(path).Hash
	if at.Role != GitPacked {
		return !asLeft || p.then(path).Kind != Absent
	} else if asLeft {
		return false
	}
	refs, err := p.disk.Packed(at.Dir)
	for name := range refs {
		if p.anothersWork(at.Dir + "/" + name) {
			return true
		}
	}
	return err != nil
}

// anothersStaging reports whether a new index has other entries than the agent's changes come to.
func (p *planner) anothersStaging(path string) bool {
	history, shared := p.histories[path], p.sharedIndex(RoleOf(path).Dir)
	if len(history) == 1 && history[0].Before.Kind == Absent && history[0].After == p.now(path) {
		return false
	}
	var agents []byte
	for _, c := range history {
		was, is, err := git.IndexDelta(p.text(path, c.Before), p.text(path, c.After), shared)
		if err == nil {
			agents, _, err = git.RevertIndex(agents, is, was, time.Time{}, shared)
		}
		if err != nil {
			return true
		}
	}
	was, _, err := git.IndexDelta(agents, p.text(path, p.now(path)), shared)
	return err != nil || was != nil
}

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
