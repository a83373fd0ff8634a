package policy

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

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
