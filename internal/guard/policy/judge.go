package policy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

// judge gathers the findings on one request.
type judge struct {
	Policy
	request Request
	places

	visited int // This counts the entries of folders that searches have read, up to maxVisited.

	findings    []Finding
	found       map[Finding]bool
	grants      []string
	ungrantable bool // Something asks that no grant could cover.
	cleared     []string
}

func newJudge(p Policy, r Request) *judge {
	if p.Mode == ModeAuto && !p.Confined {
		p.Mode = ModeAsk
	}
	where := places{workspace: p.Files.Dir(), home: sandbox.Getenv(p.Env, "HOME"), resolved: map[string]string{}}
	return &judge{Policy: p, request: r, places: where, found: map[Finding]bool{}}
}

// match is how well a rule fits a piece.
type match int

const (
	no    match = iota
	maybe       // Too little is known to rule a match out.
	yes
)

func matchIf(fits bool) match {
	if fits {
		return yes
	}
	return no
}

// piece is one thing that a request would do, and all that decides its finding.
type piece struct {
	subject string
	match   func(Rule) match // This tests every rule but those on tools. It may be nil.

	forbidden string // This says why nothing can allow the piece.
	insists   string // This says why the piece asks in spite of allow rules.
	asks      string // This says why the mode asks.
	runs      string // This says why the mode lets the piece run, if the mode does not ask.

	ordinary   bool // The piece is a change in the workspace, with nothing else against it.
	unconfined bool // The piece would escape the sandbox, so ModeAll denies it.
	access     bool // Allowing the tool does not allow the piece.

	grant string // This is the narrowest grant that covers the piece, if any does.
	broad string // This wider grant is offered when only the mode asks.
	read  place  // A grant to read a folder above this place may cover the piece.
}

// mayNotAsk ends the reason for denying what would otherwise ask.
const mayNotAsk = ", which needs an approval that this session may not ask for"

// decide gives a piece's finding, and the grant to offer if it asks. Its tests are in the order of precedence.
func (j *judge) decide(p piece) (Finding, string) {
	found := func(effect Effect, reason, grant string) (Finding, string) {
		if effect == Ask && j.Mode == ModeNone {
			effect, reason = Deny, reason+mayNotAsk
		}
		return Finding{p.subject, effect, reason}, grant
	}
	if p.forbidden != "" {
		return found(Deny, p.forbidden, "")
	}
	all := j.Mode == ModeAll
	deny, denied := j.rule(Deny, p)
	if denied == yes {
		return found(Deny, p.subject+" matches "+deny.describe(), "")
	}
	doubt := func(r Rule) string { return "too little is known about " + p.subject + " to rule out " + r.describe() }
	switch {
	case denied == maybe && all:
		return found(Deny, doubt(deny), "")
	case denied == maybe:
		return found(Ask, doubt(deny), "")
	case j.Mode != ModeNone && (j.granted(p.grant) || j.granted(p.broad) || j.grantedFolder(p)):
		return found(Allow, "an earlier approval covers it", "")
	}
	if !all {
		switch ask, asked := j.rule(Ask, p); {
		case asked == yes:
			return found(Ask, p.subject+" matches "+ask.describe(), p.grant)
		case asked == maybe:
			return found(Ask, doubt(ask), p.grant)
		case p.insists != "":
			return found(Ask, p.insists, p.grant)
		}
	}
	switch allow, allowed := j.rule(Allow, p); {
	case allowed == yes:
		return found(Allow, p.subject+" matches "+allow.describe(), "")
	case j.request.Need == tool.Never:
		return found(Allow, "the tool needs no approval", "")
	case all && p.unconfined && j.Confined:
		return found(Deny, p.asks+", and in mode all only an allow rule reaches beyond the sandbox", "")
	case all:
		return found(Allow, "mode all asks nothing", "")
	case p.asks == "":
		return found(Allow, p.runs, "")
	}
	return found(Ask, p.asks, cmp.Or(p.broad, p.grant))
}

// rule finds the rule with an effect that best fits a piece.
func (j *judge) rule(effect Effect, p piece) (best Rule, fit match) {
	for _, r := range j.Rules {
		switch {
		case r.effect != effect:
		case r.kind == toolRule:
			isNamed := r.namesTool(j.request.Tool) || j.request.Via != "" && r.namesTool(j.request.Via)
			if isNamed && !p.access {
				return r, yes
			}
		case p.match != nil:
			if m := p.match(r); m > fit {
				best, fit = r, m
			}
		}
	}
	return best, fit
}

// granted compares grants as text, so that none can reach further than it reads.
func (j *judge) granted(grant string) bool {
	return grant != "" && slices.Contains(j.request.Grants, grant)
}

// grantedFolder reports whether a piece reads in a folder that a grant lets be read.
// An ask rule that singles out something in the folder has not been answered by that.
func (j *judge) grantedFolder(p piece) bool {
	if p.read.path == "" || p.grant == "" || p.access || p.insists != "" || len(j.request.Grants) == 0 {
		return false
	}
	for path := p.read.path; ; path = filepath.Dir(path) {
		folder := j.at(path)
		singlesOut := func(r Rule) bool { return r.effect == Ask && p.match(r) != no && !j.covers(r, folder, false) }
		isGranted := j.granted(pathGrant(folder, false, "")) || j.granted(pathGrant(folder, false, "/**"))
		if isGranted && !slices.ContainsFunc(j.Rules, singlesOut) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// noteAsked adds a written place to [Verdict.Cleared] if its piece runs only with an approval or a grant.
func (j *judge) noteAsked(p piece, at place) {
	fits := func(effect Effect) bool {
		return slices.ContainsFunc(j.Rules, func(r Rule) bool { return r.effect == effect && p.match(r) != no })
	}
	if fits(Ask) || p.access && !fits(Allow) {
		j.cleared = append(j.cleared, at.path)
	}
}

func (j *judge) add(p piece) { j.record(j.decide(p)) }

func (j *judge) record(f Finding, grant string) {
	if f.Effect == Ask && grant == "" {
		j.ungrantable = true
	} else if f.Effect == Ask && !slices.Contains(j.grants, grant) {
		j.grants = append(j.grants, grant)
	}
	if !j.found[f] {
		j.found[f] = true
		j.findings = append(j.findings, f)
	}
}

// maxReasons is how many findings a verdict's reason quotes.
const maxReasons = 3

func (j *judge) verdict() Verdict {
	v := Verdict{Findings: j.findings, Cleared: j.cleared}
	for _, f := range j.findings {
		v.Effect = max(v.Effect, f.Effect)
	}
	var reasons []string
	for _, f := range j.findings {
		if f.Effect == v.Effect && len(reasons) < maxReasons && !slices.Contains(reasons, f.Reason) {
			reasons = append(reasons, f.Reason)
		}
	}
	v.Reason = strings.Join(reasons, "; ")
	if v.Effect == Ask && !j.ungrantable {
		v.Grants = j.grants
	}
	return v
}

const alwaysAsks = "the tool asks for approval of this call"

// call gives the piece for a tool that does not say what it touches.
func (j *judge) call() piece {
	r := j.request
	p := piece{subject: r.Tool, runs: "the tool only reads", grant: callGrant(r.Tool, r.Input)}
	if !r.ReadOnly {
		p.asks = "the tool can have side effects"
	}
	if r.Need == tool.Always {
		p.insists = alwaysAsks
	}
	return p
}

// file gives the piece for a file tool, which acts from outside the sandbox.
func (j *judge) file() piece {
	at, write := j.at(j.request.Path), !j.request.ReadOnly
	p := j.filePath(at, write)
	p.unconfined = write && !at.inside && !j.Scratch(at.path) || j.userCredential(at)
	if write {
		j.protectGitSources(&p, at)
		j.noteAsked(p, at)
	}
	if write && at.inside && j.isStartupFile(at) {
		p.asks = "the user's own programs will run what is put in " + at.short + ", outside the sandbox"
	}
	if j.request.Need == tool.Always {
		p.insists = alwaysAsks
	}
	return p
}

// access adds a finding for each thing that a command wants beyond the sandbox.
func (j *judge) access() {
	add := func(p piece) {
		p.grant = accessGrant(p.grant, j.request.Command)
		j.add(p)
	}
	named := func(name string) {
		add(beyondSandbox(piece{subject: name, grant: name, match: func(r Rule) match {
			return matchIf(r.kind == accessRule && r.pattern == name)
		}}))
	}
	a := j.request.Access
	j.network()
	for _, port := range a.HostPorts {
		named(portName("host_port", port))
	}
	for _, port := range a.PublishPorts {
		named(portName("publish_port", port))
	}
	for _, path := range a.ReadPaths {
		add(beyondSandbox(j.tree(j.at(path), false, nil)))
	}
	for _, path := range a.WritePaths {
		add(j.writePath(j.at(path)))
	}
}

// beyondSandbox marks a piece as something that a command asks for in addition to its sandbox.
func beyondSandbox(p piece) piece {
	p.access, p.unconfined = true, true
	p.asks = "it asks for more than the sandbox gives: " + p.subject
	return p
}

// watched reports whether belay hears of each write of a command before it is made.
// Finding that out may start a process, so callers test watched last.
func (j *judge) watched() bool { return j.Confined && j.Watched != nil && j.Watched() }

// undoable reports whether mode auto may run a command whatever it turns out to do:
// the sandbox refuses its writes elsewhere, and undo can take back those in the workspace.
func (j *judge) undoable() bool {
	access := j.request.Access
	isOutside := func(path string) bool { return !j.at(path).inside && !j.Scratch(path) }
	escapesUndo := access.NoUndo || slices.ContainsFunc(access.WritePaths, isOutside)
	return j.Mode == ModeAuto && !escapesUndo && j.watched()
}

// readsOutside reports whether the mode lets files outside the workspace be read.
// Any program that it runs could read them too, so asking would protect nothing.
func (p Policy) readsOutside() bool { return p.Confined && (p.Mode == ModeAuto || p.wasAuto) }

// Scratch reports whether a real path is in the session's own temporary space.
func (p Policy) Scratch(real string) bool { return p.Confined && sandbox.Scratch(p.Files, real) }

// showsProcess reports whether a real path is in a process's folder of /proc. A file tool
// would open it from belay's own process, which sees memory and keys that commands cannot.
func showsProcess(real string) bool {
	rel, inProc := sandbox.Below("/proc", real)
	name, _, _ := strings.Cut(rel, "/")
	isPID := name != "" && strings.Trim(name, "0123456789") == ""
	return inProc && (isPID || name == "self" || name == "thread-self")
}

// showsMachine reports whether a real path is one of the kernel's, or in the host's shared memory.
func showsMachine(real string) bool {
	return sandbox.Within(real, []string{"/proc", "/sys/kernel", "/dev"})
}
