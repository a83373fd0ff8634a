package gitguard

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// Run is the time for which one command's shell runs.
type Run struct {
	guard *Guard
	began time.Time

	// gitFolders belong to the repositories that the sandbox knew of at the start.
	gitFolders []string

	// steps has what the [stepFiles] of those folders held at the start. It is nil if the guard hears of the command's writes.
	steps  map[string][]byte
	hadGit bool
}

// Begin comes before a command starts, with the checkouts below the workspace that the sandbox knows of.
// If heard is false, [Guard.Before] will not be told of the command's writes.
func (g *Guard) Begin(nested []string, heard bool) *Run {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forgetCheckouts()
	r := &Run{guard: g, began: time.Now(), gitFolders: []string{g.Workspace + "/.git"}}
	if own, found := git.Folders(g.Workspace); found && own.Confirmed {
		r.gitFolders = slices.Compact(append(r.gitFolders, own.Common, own.Own))
	}
	if heard {
		return r
	}
	for _, top := range nested {
		r.gitFolders = append(r.gitFolders, top+"/.git")
	}
	r.steps, r.hadGit = map[string][]byte{}, exists(g.Workspace+"/.git")
	for _, dir := range r.gitFolders {
		for _, name := range stepFiles() {
			r.steps[dir+"/"+name], _ = readFile(dir + "/" + name)
		}
	}
	return r
}

// End checks what a command has left, once its shell has exited.
func (r *Run) End(c Command) {
	g := r.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	g.recoverOnce(c)
	g.finishRewrites(Command.HasExited)
	g.checkEach(func(s *suspect) bool { return s.by == c || s.by.HasExited() && !s.mayBeUnwritten() })
	maps.DeleteFunc(g.made, func(_ string, maker Command) bool { return maker.HasExited() })
	clear(g.probed)

	// Neither git nor a person puts a commondir there, so it is checked even if no write was heard.
	for _, dir := range r.gitFolders {
		if path := dir + "/commondir"; !isWorktreeFolder(dir) && changedSince(path, r.began.Add(-clockSlack)) {
			g.check(&suspect{site: site{role: commonPointer, path: path}, by: c})
		}
	}
	if r.steps != nil {
		r.reportUnheard(attempt{Guard: g, c: c})
		g.reportMissingLFSHook(c)
	}
}

// reportUnheard names the hazards that came about during a command whose writes nobody heard.
// They stay, since they may as well be the person's own work.
func (r *Run) reportUnheard(a attempt) {
	var names []string
	for _, path := range slices.Sorted(maps.Keys(r.steps)) {
		if a.isHazard(path, site{role: steps, path: path}, r.steps[path]) {
			names = append(names, a.show(path))
		}
	}
	if top := a.Workspace + "/.git"; !r.hadGit && isFolder(top) {
		for _, h := range a.auditGitFolder(top, top) {
			names = append(names, a.show(h.path))
		}
	}
	if len(names) > 0 {
		a.c.Refuse(sandbox.Refusal{
			What:   "the user's own git will run code that " + nameSome(names) + " came to hold during this command",
			Remedy: "If the command did that, take it out again or tell the user",
		})
	}
}

// reportMissingLFSHook says once that a push would upload nothing. LFS does not mention a hook that it failed to install.
func (g *Guard) reportMissingLFSHook(c Command) {
	if attributes, _ := readFile(g.Workspace + "/.gitattributes"); g.toldOfLFS || !bytes.Contains(attributes, []byte("filter=lfs")) {
		return
	}
	own := g.ownCheckout()
	hasHook := func(dir string) bool { return exists(dir + "/pre-push") }
	if own.Own == "" || hasHook(own.Common+"/hooks") || slices.ContainsFunc(own.Hooks, hasHook) {
		return
	}
	g.toldOfLFS = true
	c.Refuse(sandbox.Refusal{
		What:   "this repository uses Git LFS but has no pre-push hook, so a push would upload none of its large files",
		Remedy: fmt.Sprintf("Before a push, run `git lfs update` with write_paths: [%q]", g.show(own.Common+"/hooks")),
	})
}

// changedSince reports whether a file has changed since a time. It goes by ctime, which no program can set.
func changedSince(path string, t time.Time) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) == nil && time.Unix(st.Ctim.Unix()).After(t)
}

// Close checks all that is left. The commands must have ended.
func (g *Guard) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.recoverOnce(nobody{})
	g.finishRewrites(func(Command) bool { return true })
	g.checkEach(func(*suspect) bool { return true })
	g.notes.close()
	if g.timer != nil {
		g.timer.Stop()
		g.timer = nil
	}
}
