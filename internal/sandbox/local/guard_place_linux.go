package local

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// checkPlace refuses a write that the command's mounts do not allow, and tells the model of it.
func checkPlace(p *process, w sandbox.Write) error {
	mounts := p.currentMounts()
	takesName := w.Op == sandbox.Remove || w.Op == sandbox.Rename || w.Op == sandbox.Exchange
	for _, path := range []string{w.Path, w.To} {
		if path == "" {
			continue
		}
		over := nearest(mounts, path)
		isMountPoint := over.Path == path
		if over.Kind.isWritable() && !(takesName && isMountPoint) {
			continue
		}
		if isFutile(w) {
			return sandbox.ErrFutile
		}
		if w.Op == sandbox.Link && path == w.Path {
			return unix.EXDEV // Programs copy the file instead, so nothing is lost.
		}
		if !isRoutine(path) {
			p.refuse(writeRefusal(over, path))
		}
		return errnoFor(over.Kind)
	}
	return nil
}

// isFutile reports whether a write would fail or change nothing anywhere, as "mkdir -p /usr" does.
func isFutile(w sandbox.Write) bool {
	switch w.Op {
	case sandbox.Create:
		return exists(w.Path)
	case sandbox.Modify, sandbox.Remove, sandbox.Chmod:
		return !exists(w.Path)
	}
	return false
}

// isRoutine tells the writes that programs try in passing, and do as well without.
func isRoutine(path string) bool {
	return withinAny(path, []string{"/proc", "/sys"}) || strings.Contains(path+"/", "/__pycache__/")
}

// errnoFor gives the error that a mount of this kind would.
func errnoFor(k kind) unix.Errno {
	switch {
	case k.isWritable():
		return unix.EBUSY
	case k == hidden:
		return unix.EACCES
	}
	return unix.EROFS
}

func writeRefusal(over mount, path string) sandbox.Refusal {
	switch {
	case over.Kind.isWritable():
		return sandbox.Refusal{
			What:   path + " cannot be moved, replaced or removed, as the sandbox guards it or something in it",
			Remedy: "Only the user can do that",
		}
	case strings.Contains(path+"/", "/.belay/"):
		return sandbox.Refusal{What: "a write to " + path + " was refused", Remedy: "Only the user can change belay's settings"}
	case over.Kind == readOnly, over.Kind == hidden:
		return sandbox.Refusal{What: "a write to " + path + " was refused", Remedy: askWith("write_paths", over.Path)}
	}
	// A write path must exist, and a program that makes one file mostly makes others beside it.
	existing := path
	for !exists(existing) {
		existing = filepath.Dir(existing)
	}
	return sandbox.Refusal{What: "a write to " + path + " was refused, as it is outside the workspace", Remedy: askWith("write_paths", existing)}
}

// askWith words the argument of bash that would lift a refusal.
func askWith(argument string, value any) string {
	text, _ := json.Marshal(value) // It is a path or a number.
	return fmt.Sprintf("If it is needed, ask in a new call with %s: [%s]", argument, text)
}
