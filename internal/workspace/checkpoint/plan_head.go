package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/git"
)

// checkHeads keeps each HEAD, its branch and its index in agreement.
func (p *planner) checkHeads() {
	var heads []string
	deleting := map[string]bool{} // These git folders are to lose a branch.
	for path, e := range p.want {
		switch at := RoleOf(path); {
		case at.Name == "HEAD" && e.Kind == File && p.now(path).Kind == File:
			heads = append(heads, path)
		case strings.HasPrefix(at.Name, "refs/heads/") && e.Kind == Absent:
			deleting[at.Dir] = true
		}
	}
	for _, head := range slices.Sorted(slices.Values(heads)) {
		p.checkSwitch(head)
	}
	for _, common := range slices.Sorted(maps.Keys(deleting)) {
		p.keepCheckedOut(common)
	}
}

// branchOf gives the path of the branch that a version of a HEAD names, or "".
func (p *planner) branchOf(head string, e Entry) string {
	name, symbolic := strings.CutPrefix(RefValue(p.text(head, e)), "ref: ")
	if !symbolic || !git.ValidRef(name) {
		return ""
	}
	return commonDir(Parent(head)) + "/" + name
}

// checkSwitch lets HEAD neither leave a branch that is in conflict, nor go to one that is in conflict or lost.
func (p *planner) checkSwitch(head string) {
	from, to := p.branchOf(head, p.now(head)), p.branchOf(head, p.then(head))
	for _, branch := range []string{from, to} {
		if p.Conflicts[branch] != "" {
			why := Show(RoleOf(branch).Name) + " is in conflict, so what is checked out stays"
			p.holdCheckout(Parent(head), func(path string) { p.conflict(path, why) })
			return
		}
	}
	lost := slices.ContainsFunc(p.Lost, func(l Loss) bool { return l.Path == to && errors.Is(l.Err, ErrPruned) })
	if lost && p.then(to).Kind == Absent {
		err := fmt.Errorf("%w of %s, so what is checked out stays", ErrPruned, Show(RoleOf(to).Name))
		p.holdCheckout(Parent(head), func(path string) { p.lose(path, err) })
	}
}

// holdCheckout calls leave for each of HEAD, its branch and the index that the plan would change.
func (p *planner) holdCheckout(gitDir string, leave func(path string)) {
	head := gitDir + "/HEAD"
	for _, path := range []string{head, p.branchOf(head, p.now(head)), gitDir + "/index"} {
		if e, planned := p.want[path]; planned && e != p.now(path) {
			leave(path)
			delete(p.want, RoleOf(path).Dir+"/logs/"+RoleOf(path).Name)
		}
	}
}

// keepCheckedOut spares the branches that someone has checked out since, in any of a repository's work trees.
func (p *planner) keepCheckedOut(common string) {
	if p.histories[common+"/packed-refs"] != nil {
		return // Whole git folders are changing places, and a branch whose file goes may live on packed.
	}
	gitDirs := []string{common}
	names, _ := p.disk.Names(common + "/worktrees") // Git cannot use work trees that cannot be listed.
	for _, name := range names {
		gitDirs = append(gitDirs, common+"/worktrees/"+name)
	}
	for _, gitDir := range gitDirs {
		head := gitDir + "/HEAD"
		branch := p.branchOf(head, p.then(head))
		if branch == "" || p.now(branch).Kind != File || p.then(branch).Kind != Absent || p.wasUnborn(gitDir, branch) {
			continue
		}
		p.conflict(branch, "it has been checked out since, and is left alone")
		delete(p.want, common+"/logs/"+RoleOf(branch).Name)
	}
}

// wasUnborn reports whether HEAD named a branch before the branch had a commit, as in a new repository.
func (p *planner) wasUnborn(gitDir, branch string) bool {
	head, at := gitDir+"/HEAD", RoleOf(branch)
	if history := p.histories[head]; history != nil && history[0].Before == p.then(head) {
		return true
	}
	if index := gitDir + "/index"; p.histories[index] != nil && p.then(index).Kind == Absent {
		return true
	}
	// Git logs a branch's first commit for HEAD too, if HEAD names the branch then.
	headLog, _ := ReadFile(p.disk.Real(gitDir + "/logs/HEAD"))
	branchLog, _ := ReadFile(p.disk.Real(at.Dir + "/logs/" + at.Name))
	birth, _, _ := bytes.Cut(branchLog, []byte("\n"))
	_, since, bornHere := bytes.Cut(headLog, birth)
	for line := range strings.Lines(string(since)) {
		_, move, _ := strings.Cut(line, "\tcheckout: moving from ")
		from, to, _ := strings.Cut(strings.TrimSpace(move), " to ")
		if from != to && "refs/heads/"+to == at.Name {
			return false
		}
	}
	return bornHere && len(birth) > 0
}
