package policy

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/internal/sandbox"
)

// place is a real path and where it lies.
type place struct {
	path   string
	inside bool   // The place is in the workspace.
	short  string // This is relative to the workspace if the place is inside, and otherwise the path.
}

// anchored writes the place as a rule would, so that a grant moves with its workspace.
func (at place) anchored() string {
	if at.inside && at.short != "." {
		return "./" + at.short
	}
	return at.short
}

// places holds the folders that paths are compared with. Resolving them costs
// system calls, so each is done once, and only when it is needed.
type places struct {
	workspace   string
	home        string
	resolved    map[string]string
	listed      *listing
	credentials []string // These are the listed credentials, and the real paths that they lead to.
}

func (j *judge) at(path string) place {
	if rel, ok := below(j.workspace, path); ok {
		return place{path, true, rel}
	}
	return place{path, false, path}
}

// real resolves a path. If that fails it only cleans the path, which then cannot be opened either.
func (j *judge) real(path string) string {
	real, ok := j.resolved[path]
	if !ok {
		var err error
		if real, err = j.Files.Resolve(path); err != nil {
			real = j.absolute(path)
		}
		j.resolved[path] = real
	}
	return real
}

// absolute gives where a path leads if it passes through no link.
func (j *judge) absolute(path string) string {
	switch {
	case path == "~", strings.HasPrefix(path, "~/"):
		return filepath.Join("/", j.home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(j.workspace, path)
}

// load resolves all that judging a real path can need, so that judging then changes nothing in the judge.
func (j *judge) load() {
	j.credentialPaths()
	j.real(j.home)
	for _, dir := range j.Private {
		j.real(dir)
	}
	for _, r := range j.Rules {
		if r.base != "" {
			j.real(r.base)
		}
	}
}

func (j *judge) listedCredentials() *listing {
	if j.listed != nil {
		return j.listed
	}
	env := append(slices.Clip(j.Env), "PWD="+j.workspace)
	if j.home != "" {
		env = append(env, "HOME="+j.real(j.home))
	}
	l := lastListing.Load()
	if l == nil || !slices.Equal(l.env, env) || time.Since(l.made) > listedFor {
		l = &listing{made: time.Now(), env: env, all: sandbox.Credentials(env)}
		l.local = slices.DeleteFunc(slices.Clone(l.all), func(dir string) bool { return !withinFold(j.workspace, dir) })
		lastListing.Store(l)
	}
	j.listed = l
	return l
}

// listing is the user's credentials as an environment names them. Their links are still resolved for every call.
type listing struct {
	made            time.Time
	env, all, local []string // Local has the credentials that lie in the workspace.
}

// listedFor bounds how long a token that is added to a file of settings can go unnoticed.
const listedFor = time.Second

// lastListing spares a run of calls in one workspace a tenth of each step.
var lastListing atomic.Pointer[listing]

func (j *judge) credentialPaths() []string {
	if j.credentials == nil {
		for _, path := range j.listedCredentials().all {
			j.credentials = append(j.credentials, path, j.real(path))
		}
	}
	return j.credentials
}

// holds reports whether a guarded folder holds a place. A workspace inside such
// a folder was put there on purpose, and wins.
func (j *judge) holds(dir string, at place) bool {
	return withinFold(dir, at.path) && (!at.inside || !withinFold(dir, j.workspace))
}

// private returns the folder of belay's own that holds a place, if any does.
func (j *judge) private(at place) string {
	for _, dir := range j.Private {
		if dir != "" && (j.holds(j.real(dir), at) || j.holds(j.absolute(dir), at)) {
			return dir
		}
	}
	return ""
}

// isOutput reports whether a place is in the folder of the session's long outputs.
func (j *judge) isOutput(at place) bool { return j.Outputs != "" && sandbox.Holds(j.Outputs, at.path) }

// userCredential reports whether a place is among [sandbox.Credentials].
func (j *judge) userCredential(at place) bool {
	if j.isOutput(at) { // The list has belay's default home, which holds the outputs.
		return false
	}
	holds := func(dir string) bool { return j.holds(dir, at) }
	if at.inside {
		// Nearly every path is here, and this spares it from resolving the whole list.
		home := j.real(j.home)
		if first, _ := below(home, at.path); !strings.HasPrefix(first, ".") && !withinFold(home+"/Library", at.path) {
			return slices.ContainsFunc(j.listedCredentials().local, holds)
		}
	}
	return slices.ContainsFunc(j.credentialPaths(), holds)
}

func (j *judge) credential(at place) bool { return CredentialName(at.path) || j.userCredential(at) }

// below is [sandbox.Below], with "." for the folder itself.
func below(dir, path string) (string, bool) {
	if path == dir {
		return ".", true
	}
	return sandbox.Below(dir, path)
}

// withinFold is [sandbox.Holds] without regard to case, which some file systems ignore. Use it only to restrict.
func withinFold(dir, path string) bool { return sandbox.Holds(fold(dir), fold(path)) }

// fold puts text in lower case. It goes through upper case to catch letters such as the long s.
func fold(s string) string {
	for i := range len(s) {
		if s[i] >= 0x80 {
			return strings.ToLower(strings.ToUpper(s))
		}
	}
	return strings.ToLower(s)
}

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
