package policy

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/sandbox"
)

// Enforcer holds running commands to the ask and deny rules on paths, whatever their text
// said. It implements [sandbox.Rules] for one owner of a session, and its subagents.
type Enforcer struct {
	policy Policy // policy has only the rules that restrict paths.

	// loaded is a judge that has resolved the rules' folders. Each call gets a new judge, since links change.
	loaded atomic.Pointer[judge]

	mu      sync.Mutex
	lasting map[string]*clearance // Each call's clearance lasts for as long as its commands may run.
	running []*clearance          // These belong to the calls that are running now.

	hidden *hiddenFiles
}

// clearance is what one call may write in spite of ask rules.
type clearance struct {
	paths  []string // All that is below them is cleared too.
	grants []string
	made   map[string]bool // The call's commands made these beside the paths.
}

// maxMade bounds the temporary files that are remembered for a call.
const maxMade = 10_000

// NewEnforcer returns nil if a policy has no rule to enforce. The function canHide
// reports whether the sandbox can hide a file in a folder that commands may write.
func NewEnforcer(p Policy, canHide func() bool, warn func(string)) *Enforcer {
	p.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r Rule) bool {
		restricts := r.effect == Deny || r.effect == Ask && p.Mode != ModeAll
		return !restricts || !r.applies(true)
	})
	if len(p.Rules) == 0 || !p.Confined {
		return nil
	}
	return &Enforcer{policy: p, lasting: map[string]*clearance{}, hidden: &hiddenFiles{canHide: canHide, warn: warn}}
}

// Clear lets a call that is about to run write its [Verdict.Cleared], and the paths of its grants,
// in spite of ask rules. Until end is called, so may an external agent and hooks, whose writes name no call.
func (e *Enforcer) Clear(call string, paths, grants []string) (end func()) {
	if e == nil {
		return func() {}
	}
	e.loaded.Store(nil)
	c := &clearance{paths: paths, made: map[string]bool{}}
	if e.policy.Mode != ModeNone {
		c.grants = grants
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lasting[call] = c
	e.running = append(e.running, c)
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.running = slices.DeleteFunc(e.running, func(other *clearance) bool { return other == c })
	}
}

// judge gives a judge that several goroutines can use at once to match real paths.
func (e *Enforcer) judge() *judge {
	j := e.loaded.Load()
	if j == nil {
		j = newJudge(e.policy, Request{})
		for _, r := range j.Rules {
			j.real(r.base)
		}
		e.loaded.Store(j)
	}
	return j
}

// Refuses implements [sandbox.Rules].
func (e *Enforcer) Refuses(w sandbox.Write, a sandbox.Access) (sandbox.Refusal, bool) {
	j := e.judge()
	// A second name for a file would be a way to write it, so a link's source counts too.
	for _, path := range []string{w.Path, w.To} {
		if path == "" {
			continue
		}
		at := j.at(path)
		if r, found := e.restricting(j, w, a, at); found {
			return e.refusal(w, r, "a write to "+at.short+" was refused by ", at), true
		}
	}
	switch w.Op {
	case sandbox.Exchange:
		if refusal, refused := e.refusesMove(j, w, a, w.To, w.Path); refused {
			return refusal, true
		}
		fallthrough
	case sandbox.Rename:
		return e.refusesMove(j, w, a, w.Path, w.To)
	case sandbox.Remove:
		return e.refusesUnlinking(j, w, w.Path)
	}
	return sandbox.Refusal{}, false
}

// restricting finds the strictest rule that keeps a write from a place.
func (e *Enforcer) restricting(j *judge, w sandbox.Write, a sandbox.Access, at place) (found Rule, ok bool) {
	for _, r := range j.Rules {
		if r.effect > found.effect && reachesScripts(r, at, a) && j.covers(r, at, true) {
			found = r
		}
	}
	return found, found.effect == Deny || found.effect == Ask && !e.cleared(w, at)
}

// reachesScripts reports whether a rule holds for a write that no command named. A rule with no slash is
// about the project's files: write(*.lock) must not stop git's index.lock, nor the locks of a build cache.
func reachesScripts(r Rule, at place, a sandbox.Access) bool {
	if r.base != "" {
		return true
	}
	if strings.Contains("/"+at.short, "/.git/") {
		return r.pattern == "**/.git"
	}
	return at.inside || sandbox.Within(at.path, a.WritePaths)
}

// cleared reports whether the call that makes a write was approved for a place.
func (e *Enforcer) cleared(w sandbox.Write, at place) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	permits := func(c *clearance) bool { return c.permits(w.Op, at) }
	if c := e.lasting[w.Call]; c != nil {
		return permits(c)
	}
	return slices.ContainsFunc(e.running, permits)
}

// permits reports whether the clearance covers a write. The caller holds the enforcer's lock.
func (c *clearance) permits(op sandbox.Op, at place) bool {
	if c.made[at.path] || sandbox.Within(at.path, c.paths) || slices.Contains(c.grants, pathGrant(at, true, "")) {
		return true
	}
	// Programs such as sed replace a file with a new one that they make beside it, and mkdir makes the folders above.
	isBeside := func(path string) bool {
		return filepath.Dir(path) == filepath.Dir(at.path) || sandbox.Holds(at.path, path)
	}
	if op != sandbox.Create || len(c.made) >= maxMade || !slices.ContainsFunc(c.paths, isBeside) {
		return false
	}
	c.made[at.path] = true
	return true
}

// refusesMove refuses to move a folder if that takes any file in it from, or to, a path that a rule covers.
func (e *Enforcer) refusesMove(j *judge, w sandbox.Write, a sandbox.Access, from, to string) (sandbox.Refusal, bool) {
	for _, path := range []string{from, to} {
		if refusal, refused := e.refusesUnlinking(j, w, path); refused {
			return refusal, true
		}
	}
	mayCover := func(r Rule) bool {
		return slices.ContainsFunc([]string{from, to}, func(dir string) bool {
			if r.base == "" {
				return reachesScripts(r, j.at(dir), a)
			}
			return withinFold(dir, j.real(r.base)) || r.pattern != "" && withinFold(j.real(r.base), dir)
		})
	}
	first := slices.IndexFunc(j.Rules, mayCover)
	if first < 0 {
		return sandbox.Refusal{}, false
	}
	what := "moving " + j.at(from).short + " was refused, as "
	refusal := e.refusal(w, j.Rules[first], what+"it holds too much to rule out ", j.at(from))
	wasTooLarge := true
	searcher := newJudge(e.policy, Request{}) // A search counts entries in its judge, so it cannot share j.
	found := searcher.search(j.at(from), true, nil, func(entry place, _ fs.DirEntry) bool {
		for _, at := range []place{entry, j.at(to + entry.path[len(from):])} {
			if r, covered := e.restricting(j, w, a, at); covered {
				refusal = e.refusal(w, r, what+"it would change "+at.short+", against ", at)
				wasTooLarge = false
				return true
			}
		}
		return false
	})
	onlyAsks := !slices.ContainsFunc(j.Rules, func(r Rule) bool { return r.effect == Deny && mayCover(r) })
	if found && wasTooLarge && onlyAsks && e.cleared(w, j.at(from)) {
		return sandbox.Refusal{}, false
	}
	return refusal, found
}

// refusesUnlinking keeps in place a link through which a rule's own path leads.
func (e *Enforcer) refusesUnlinking(j *judge, w sandbox.Write, path string) (sandbox.Refusal, bool) {
	for _, r := range j.Rules {
		if r.base == "" || !sandbox.Holds(path, j.absolute(r.base)) || sandbox.Holds(path, j.real(r.base)) {
			continue
		}
		isLink := newJudge(e.policy, Request{}).real(path) != path
		if at := j.at(path); isLink && (r.effect == Deny || !e.cleared(w, at)) {
			return e.refusal(w, r, "a change to the link "+at.short+" was refused by ", at), true
		}
	}
	return sandbox.Refusal{}, false
}

// refusal completes a sentence with the rule's name, and says how to ask for the place.
func (e *Enforcer) refusal(w sandbox.Write, r Rule, what string, at place) sandbox.Refusal {
	remedy := fmt.Sprintf("If it is needed, ask in a new call with write_paths: [%q]", at.short)
	switch {
	case r.effect == Deny || e.policy.Mode == ModeNone:
		remedy = "No approval lifts that, so do without it or tell the user"
	case w.Call == "": // An external agent's calls have no write_paths.
		remedy = "If it is needed, name " + at.short + " in an edit or a command, so that the user is asked"
	}
	return sandbox.Refusal{What: what + r.describe(), Remedy: remedy}
}

// enforcesWrites reports whether a write that breaks a rule would be refused as it happens.
func (j *judge) enforcesWrites() bool { return j.Enforcer != nil && j.watched() }

// enforces reports whether the sandbox would hold a deny rule below a place, so that policy need not search there.
func (j *judge) enforces(r Rule, at place, write bool) bool {
	if j.Enforcer == nil || r.base == "" && !at.inside {
		return false
	}
	if write {
		return j.enforcesWrites()
	}
	_, complete := j.Enforcer.findHidden()
	return complete && j.Enforcer.hidden.canHide()
}
