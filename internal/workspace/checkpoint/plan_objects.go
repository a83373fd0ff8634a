package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/git"
)

// ErrPruned marks a part of git's state that would name an object which the repository lacks.
var ErrPruned = errors.New("git no longer has the objects")

// commonDir gives the git folder that holds the objects and branches of gitDir, which may be a linked worktree's.
func commonDir(gitDir string) string {
	if common, linked := strings.CutSuffix(Parent(gitDir), "/worktrees"); linked {
		return common
	}
	return gitDir
}

func (at GitPath) namesObjects() bool {
	switch at.Role {
	case GitRef, GitIndex, GitStash, GitLog:
		return true
	case GitFile, GitScratch:
		return strings.HasSuffix(at.Name, "HEAD") && at.Name != "FETCH_HEAD"
	}
	return false
}

// checkObjects keeps the plan from naming an object that is neither there nor about to come back.
func (p *planner) checkObjects() {
	repositories := map[string][]string{}
	for path, e := range p.want {
		if at := RoleOf(path); e.Kind == File && at.namesObjects() && e.Hash != p.now(path).Hash {
			repositories[commonDir(at.Dir)] = append(repositories[commonDir(at.Dir)], path)
		}
	}
	for _, common := range slices.Sorted(maps.Keys(repositories)) {
		p.checkRepository(common, slices.Sorted(slices.Values(repositories[common])))
	}
}

// checkRepository needs the paths sorted, so that the stash's log is mended before its ref is checked.
func (p *planner) checkRepository(common string, paths []string) {
	var state, logs []string
	for _, path := range paths {
		if RoleOf(path).Role == GitLog {
			logs = append(logs, path)
		} else {
			state = append(state, path)
		}
	}
	missing, err := p.missing(common, state)
	if err == nil && len(missing) > 0 && len(logs) > 0 {
		missing, err = p.missing(common, paths)
	}
	switch {
	case errors.Is(err, exec.ErrNotFound): // With no git here, nothing has pruned the objects.
	case err != nil:
		for _, path := range paths {
			p.conflict(path, "its objects could not be checked: "+err.Error())
		}
	case len(missing) > 0:
		for _, path := range paths {
			p.withhold(path, missing)
		}
	}
}

// text gives the content of one of git's files, or nil. It leaves [planner.checkContents] to report a lost content.
func (p *planner) text(path string, e Entry) []byte {
	if e.Kind != File {
		return nil
	}
	if at := RoleOf(path); at.Role == GitRef && e == p.now(path) { // A packed ref has no file.
		value, _ := p.disk.Ref(at)
		return value
	}
	data, err := p.Content(p.ctx, path, e)
	if err != nil {
		return nil
	}
	return data
}

// sharedIndex is [Disk.SharedIndex] as the plan will leave it.
func (p *planner) sharedIndex(gitDir string) func(name string) []byte {
	return func(name string) []byte { return p.text(gitDir+"/"+name, p.then(gitDir+"/"+name)) }
}

// needs lists the objects that a path is to name, and does not name now.
func (p *planner) needs(path string) []string {
	at, list := RoleOf(path), git.RefObjects
	now, next := p.text(path, p.now(path)), p.text(path, p.then(path))
	switch at.Role {
	case GitIndex:
		objects, _ := git.IndexObjects(now, next, p.sharedIndex(at.Dir)) // An index that cannot be read goes back as it was.
		return objects
	case GitStash, GitLog:
		list = git.LogObjects
	}
	named := set(list(now))
	return slices.DeleteFunc(list(next), func(id string) bool { return named[id] })
}

// missing gives the objects that some paths need, and that the repository will lack once the plan is carried out.
func (p *planner) missing(common string, paths []string) (map[string]bool, error) {
	var needed []string
	for _, path := range paths {
		needed = append(needed, p.needs(path)...)
	}
	if len(needed) == 0 {
		return nil, nil
	}
	objects := common + "/objects"
	needed = slices.DeleteFunc(needed, func(id string) bool { return p.want[objects+"/"+id[:2]+"/"+id[2:]].Kind == File })
	for _, index := range p.returningPacks(objects) {
		listed := p.text(index, p.then(index))
		needed = slices.DeleteFunc(needed, func(id string) bool { return git.PackHas(listed, id) })
	}
	top, err := git.RealPath(p.Dir)
	if err != nil {
		return nil, err
	}
	real, alternates := filepath.Join(top, objects), objects+"/info/alternates"
	folders := append(git.Alternates(real, p.text(alternates, p.want[alternates])), real)
	return git.Missing(p.ctx, top, folders, needed)
}

// returningPacks gives the index of each pack that the plan makes whole.
func (p *planner) returningPacks(objects string) []string {
	indexes := map[string]bool{}
	for file := range p.want {
		name := strings.TrimSuffix(file, path.Ext(file))
		if Parent(file) == objects+"/pack" && p.then(name+".pack").Kind == File && p.then(name+".idx").Kind == File {
			indexes[name+".idx"] = true
		}
	}
	return slices.Collect(maps.Keys(indexes))
}

// withhold takes out of the plan as much of a path's change as needs a missing object.
func (p *planner) withhold(path string, missing map[string]bool) {
	at := RoleOf(path)
	gone := slices.DeleteFunc(p.needs(path), func(id string) bool { return !missing[id] })
	switch {
	case at.Role == GitIndex:
		p.withholdEntries(path, missing)
	case len(gone) == 0:
	case at.Role == GitStash:
		rest := git.WithoutStashes(p.text(path, p.want[path]), set(gone))
		p.loseAllBut(path, rest, pruned(gone))
		p.pointAtStash(path, at.Dir+"/refs/stash")
	case at.Name == "HEAD" && p.now(path).Kind == Absent: // Git takes a folder with no HEAD for no repository.
		p.loseAllBut(path, RefFile("ref: refs/heads/lost"), pruned(gone))
	case at.Name == "HEAD":
		p.holdCheckout(at.Dir, func(path string) { p.lose(path, pruned(gone)) })
	default:
		p.lose(path, pruned(gone))
	}
}

func (p *planner) withholdEntries(path string, missing map[string]bool) {
	now := p.text(path, p.now(path))
	rest, left, err := git.IndexWithout(now, p.text(path, p.then(path)), missing, p.sharedIndex(RoleOf(path).Dir))
	switch {
	case err != nil: // The index goes back as it was.
	case len(left) > 0:
		for i := range left {
			left[i] = Show(left[i])
		}
		p.loseAllBut(path, rest, fmt.Errorf("%w of these entries: %s", ErrPruned, Some(left)))
	case !bytes.Equal(rest, now):
		p.want[path] = p.addMerged(rest, p.then(path).Mode)
	}
}

func pruned(objects []string) error {
	return fmt.Errorf("%w that it needs: %s", ErrPruned, Some(objects))
}

// loseAllBut reports a loss, and still gives the path what could be saved.
func (p *planner) loseAllBut(path string, rest []byte, err error) {
	mode := p.then(path).Mode
	p.lose(path, err)
	if len(rest) == 0 {
		p.want[path] = Entry{}
	} else {
		p.want[path] = p.addMerged(rest, mode)
	}
}
