package policy

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// This file says how far a verdict may rely on the sandbox in place of a command's text.

// watched reports whether belay hears of each write of a command before it is made.
// Finding that out may start a process, so callers test it last.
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
	return slices.ContainsFunc([]string{"/proc", "/sys/kernel", "/dev"}, func(dir string) bool { return sandbox.Holds(dir, real) })
}
