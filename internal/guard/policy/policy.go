// Package policy decides whether a call runs, asks or is denied, and holds running commands to the rules on paths.
// It reads the workspace to do so, but runs nothing, writes nothing and asks nobody.
package policy

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

// Mode is a value of --approve.
type Mode string

// These are the modes.
const (
	ModeAsk  Mode = "ask"  // Everything asks, except reads in the workspace.
	ModeAuto Mode = "auto" // What can be taken back runs, and the rest asks.
	ModeAll  Mode = "all"  // Nothing asks, but deny rules and the sandbox still hold.
	ModeNone Mode = "none" // What would ask in ModeAsk is denied.
)

// Policy holds what is needed to judge a session's calls.
type Policy struct {
	Mode     Mode
	Rules    []Rule
	Confined bool          // Commands run in a sandbox that confines them.
	Files    sandbox.Files // This is the workspace, through which paths are resolved.
	Env      []string      // The user's KEY=value entries say where the home and the credentials are.
	Private  []string      // These are belay's own folders, which no call may touch.
	Outputs  string        // Calls may read the session's long outputs at this real path, wherever it is.

	// Watched reports whether each write of a command is put to the Enforcer, and saved for an
	// undo, before it is made. It is called only when a verdict depends on it, and may be nil.
	Watched func() bool

	// Enforcer holds running commands to the rules on paths. It is nil if nothing does.
	Enforcer *Enforcer

	wasAuto bool // The mode was made stricter for changes only, so reads run as they do in ModeAuto.

	// delegator is the policy that [Policy.ReadOnly] was made from. It says which hosts may be fetched from.
	delegator *Policy
}

// WithoutUndo returns mode auto's policy for a call whose changes could not be taken back.
func (p Policy) WithoutUndo() Policy {
	p.Mode, p.wasAuto = ModeAsk, true
	return p
}

// ReadOnly returns the policy under which only reads run, and nothing asks.
func (p Policy) ReadOnly() Policy {
	if p.delegator == nil {
		p.delegator = new(p)
	}
	p.wasAuto = p.wasAuto || p.Mode == ModeAuto || p.Mode == ModeAll
	p.Mode, p.Rules = ModeNone, slices.DeleteFunc(slices.Clone(p.Rules), func(r Rule) bool { return r.effect == Allow })
	return p
}

// Request is what a call would do.
type Request struct {
	Tool     string
	Via      string // If the request is one part of a call, this is the tool that was called. A rule may name either tool.
	Input    json.RawMessage
	ReadOnly bool
	Need     tool.Need
	Path     string // The call reads this real path or, unless ReadOnly is set, writes it.
	Command  string
	Access   sandbox.Access // Its paths are real.

	// Grants are the [Verdict.Grants] that a person has given this session or its project.
	Grants []string
}

// Effect is what a verdict does to a call.
type Effect int

// These are the effects, from the least to the most strict.
const (
	Allow Effect = iota
	Ask
	Deny
)

// String returns "allow", "ask" or "deny".
func (e Effect) String() string { return [...]string{"allow", "ask", "deny"}[e] }

// Verdict is an effect and its reason, in words for a person.
type Verdict struct {
	Effect Effect
	Reason string

	// Findings are the verdicts on a request's pieces, of which Effect is the
	// strictest: each command in a script, and each thing that it asks for.
	Findings []Finding

	// Grants, on a verdict that asks, are the narrowest grants that would let
	// this request run, as text that a person can read. They are stored in logs,
	// so their form must never change.
	Grants []string

	// Cleared are the real paths that the request asks to write. Once it may run, ask rules do not keep it from them.
	Cleared []string
}

// Finding is the verdict on one piece of a request.
type Finding struct {
	Subject string // Examples are "rm -rf build" and "network".
	Effect  Effect
	Reason  string
}

// Judge gives the verdict on a request.
func (p Policy) Judge(r Request) Verdict {
	if r.fetches() {
		return p.judgeFetch(r)
	}
	j := newJudge(p, r)
	switch {
	case r.Command != "":
		j.script()
		if r.Need == tool.Always {
			j.add(j.call())
		}
	case r.Path == "":
		j.add(j.call())
	}
	if r.Path != "" {
		j.add(j.file())
	}
	if r.Access.NoUndo {
		j.add(piece{subject: "no_undo", access: true, insists: "it may change or delete files that cannot be saved first, and an undo would not bring them back"})
	}
	if p.Confined {
		j.access()
	}
	return j.verdict()
}

// Guard returns the [tool.Call.Guarded] of a request that has been allowed to
// read its Path. The function is safe for concurrent use.
func (p Policy) Guard(r Request) func(path string) bool {
	// Every read is given a guard, and only a search of a folder uses it.
	guard := sync.OnceValue(func() func(string) bool { return p.guard(r) })
	return func(path string) bool { return guard()(path) }
}

func (p Policy) guard(r Request) func(path string) bool {
	j := newJudge(p, r)
	j.load()

	// Whatever made Path itself ask has been answered.
	root := j.at(r.Path)
	j.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(rule Rule) bool {
		return rule.effect == Ask && (rule.namesTool(r.Tool) || j.covers(rule, root, false))
	})
	answered := j.credential(root) || showsMachine(root.path)
	j.request.Need = tool.ByPolicy
	namesOnly := r.Tool == "glob" // It is no secret that the workspace has a .env file.

	return func(path string) bool {
		at := j.at(path)
		piece := j.filePath(at, false)
		isSecret := j.credential(at) || showsMachine(at.path)
		if answered || !isSecret || namesOnly && at.inside && !j.userCredential(at) {
			piece.asks = ""
		}
		piece.unconfined = !answered && j.userCredential(at)
		finding, _ := j.decide(piece)
		return finding.Effect != Allow
	}
}
