package policy

import "github.com/belay/belay/internal/tool"

const alwaysAsks = "the tool asks for approval of this call"

// call is the piece for a tool that does not say what it touches.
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

// file is the piece for a file tool, which acts from outside the sandbox.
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

// beyondSandbox makes a piece one that a command asks for in addition to its sandbox.
func beyondSandbox(p piece) piece {
	p.access, p.unconfined = true, true
	p.asks = "it asks for more than the sandbox gives: " + p.subject
	return p
}
