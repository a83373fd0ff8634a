package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/policy/script"
	"github.com/belay/belay/internal/sandbox"
)

// protectControls restricts a write to a place from which belay or git takes settings or programs.
func (j *judge) protectControls(p *piece, at place) {
	var remedy string
	switch {
	case !controlsBelay(at.short) && !controlsGit(at.short):
		return
	case j.Scratch(at.path): // Nothing outside the sandbox will ever run it.
		return
	case controlsBelay(at.short):
		p.insists, remedy = at.short+" controls what belay runs", ", so no call may change it"
	default:
		p.insists, remedy = gitWillRun(at), onlyWithWritePaths
	}
	if j.Confined {
		p.forbidden = p.insists + remedy
	}
}

// isStartupFile reports whether a place is one of [sandbox.StartupFiles], in a home that the workspace holds.
func (j *judge) isStartupFile(at place) bool {
	home, err := j.Files.Resolve(cmp.Or(sandbox.Getenv(j.Env, "HOME"), "~"))
	if err != nil || !sandbox.Holds(j.Files.Dir(), home) {
		return false
	}
	return slices.ContainsFunc(sandbox.StartupFiles(home), func(file string) bool {
		real, err := j.Files.Resolve(file)
		return err == nil && withinFold(real, at.path)
	})
}

const onlyWithWritePaths = ", so only a bash call that names it in write_paths may change it"

func gitWillRun(at place) string {
	return "the user's own git will run what is put in " + at.short + ", outside the sandbox"
}

// protectGitSources restricts a write to a place that controls git by a setting or by its
// neighbours, and not by its name. A command's write there is left to the sandbox.
func (j *judge) protectGitSources(p *piece, at place) (restricted bool) {
	if p.forbidden != "" || !sandbox.ControlsGit(j.Files, at.path) {
		return false
	}
	p.insists, p.forbidden = gitWillRun(at), gitWillRun(at)+onlyWithWritePaths
	return true
}

// onlyGitRestricts reports whether a place controls git, and is none of belay's own.
func (j *judge) onlyGitRestricts(at place) bool {
	return controlsGit(at.short) && !controlsBelay(at.short) && j.private(at) == "" && !j.Scratch(at.path)
}

// writePath is the piece for an entry of a call's write_paths. One that controls
// git asks, unless an allow rule itself names such a path.
func (j *judge) writePath(at place) piece {
	p := beyondSandbox(j.tree(at, true, nil))
	j.noteAsked(p, at)
	if !j.onlyGitRestricts(at) && !j.protectGitSources(&p, at) {
		return p
	}
	covers := p.match
	p.forbidden, p.asks, p.insists = "", p.insists, ""
	p.match = func(r Rule) match {
		if r.effect == Allow && !controlsGit(r.base+"/"+r.pattern) {
			return no
		}
		return covers(r)
	}
	return p
}

// leavesToSandbox reports whether a command may try to write a place that controls git.
func (j *judge) leavesToSandbox(at place, path script.Path) bool {
	if !j.Confined || !j.onlyGitRestricts(at) {
		return false
	}
	// The sandbox tells a harmless setting from one that runs code, and an entry of write_paths has a finding of its own.
	isAskedFor := slices.ContainsFunc(j.request.Access.WritePaths, func(asked string) bool {
		return withinFold(asked, at.path) && controlsGit(j.at(asked).short)
	})
	isRepository := strings.HasSuffix(at.short, "/.git") || strings.Contains("/"+at.short, "/.git/modules/")
	dropsClone := path.Removed && isRepository && at.inside
	return path.Setting || isAskedFor || dropsClone
}
