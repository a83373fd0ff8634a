package policy

import (
	"io/fs"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

func verb(write bool) string {
	if write {
		return "write"
	}
	return "read"
}

// path gives the piece for reading or writing one place.
func (j *judge) path(at place, write bool) piece {
	p := piece{
		subject: verb(write) + " " + at.short,
		runs:    "it stays in the workspace",
		grant:   pathGrant(at, write, ""),
		match:   func(r Rule) match { return matchIf(j.covers(r, at, write)) },
	}
	if !write && j.isOutput(at) {
		p.runs = "it reads the session's own output"
		return p
	}
	if dir := j.private(at); dir != "" {
		p.forbidden = dir + " is belay's own folder, which no call may touch"
	} else if write {
		j.protectControls(&p, at)
	}
	isScratch := !at.inside && j.Scratch(at.path)
	if CredentialName(at.path) && !isScratch || j.userCredential(at) {
		p.asks = at.short + " may hold credentials"
		return p
	}
	if !write {
		p.read = at
	}
	switch {
	case isScratch:
		p.runs = "it stays in the session's temporary files"
	case at.inside:
	case !write && j.readsOutside():
		p.runs = "it only reads"
	default:
		p.asks = at.short + " is outside the workspace"
	}
	if write && p.asks == "" && j.Mode != ModeAuto {
		p.asks, p.ordinary = "it changes "+at.short, true
	}
	return p
}

// filePath is [judge.path] for a file tool, which acts from outside the sandbox.
func (j *judge) filePath(at place, write bool) piece {
	p := j.path(at, write)
	isNewDotEnv := write && at.inside && isDotEnv(at.path) && !j.userCredential(at)
	switch {
	case isNewDotEnv && j.Mode == ModeAuto && !j.exists(at.path):
		p.asks = "" // There is nothing in it yet to show or to lose.
	case showsProcess(at.path) && j.Confined:
		p.forbidden = at.short + " would show belay's own view of a process: read it with bash"
	case showsMachine(at.path) && !at.inside && !j.Scratch(at.path):
		p.asks, p.read = at.short+" shows the machine from outside the sandbox", place{}
	}
	return p
}

// tree gives the piece for reading or writing a place and all that is below it, except the entries that skips picks.
func (j *judge) tree(at place, write bool, skips func(fs.DirEntry) bool) piece {
	p := j.path(at, write)
	p.grant = pathGrant(at, write, "/**")
	p.match = func(r Rule) match {
		switch {
		case j.covers(r, at, write):
			return yes
		case r.effect == Deny && r.applies(write) && j.enforces(r, at, write):
			return no
		case r.effect != Allow && r.base != "" && r.applies(write) && withinFold(at.path, j.real(r.base)):
			return maybe
		case r.effect == Deny && r.base == "" && r.applies(write) && !j.Scratch(at.path):
			// A rule with no folder could match anywhere, so only a search can tell.
			if j.search(at, true, skips, func(below place, _ fs.DirEntry) bool { return j.covers(r, below, write) }) {
				return maybe
			}
		}
		return no
	}
	for _, dir := range j.Private {
		if !j.Confined && dir != "" && withinFold(at.path, j.real(dir)) && j.private(j.at(j.real(dir))) != "" {
			p.forbidden = at.short + " holds " + dir + ", belay's own folder, which no call may touch"
		}
	}
	return p
}

// applies reports whether a rule is about reading, or writing, paths.
func (r Rule) applies(write bool) bool {
	if write {
		return r.kind == writeRule || r.kind == readRule && r.effect == Deny
	}
	return r.kind == readRule
}

// covers reports whether a rule's glob matches a place or a folder above it.
// An ask or deny rule is read widely, and an allow rule narrowly.
func (j *judge) covers(r Rule, at place, write bool) bool {
	if !r.applies(write) {
		return false
	}
	allows := r.effect == Allow
	spell := fold
	if allows {
		spell = func(s string) string { return s }
	}
	matches := func(rel string) bool {
		if r.pattern == "" || r.pattern == "**" || r.pattern == "**/**" {
			return true
		}
		pattern := spell(r.pattern)
		return rel != "." && (doublestar.MatchUnvalidated(pattern, rel) || doublestar.MatchUnvalidated(pattern+"/**", rel))
	}
	under := func(base string) bool {
		rel, ok := below(spell(base), spell(at.path))
		return ok && matches(rel)
	}
	if r.base == "" {
		return (at.inside || !allows) && matches(spell(strings.TrimPrefix(at.short, "/")))
	}
	base := j.absolute(r.base)
	if allows && j.at(base).inside {
		return under(base) // A call can make links here, and must not widen the rule with a link.
	}
	return under(base) || under(j.real(r.base))
}
