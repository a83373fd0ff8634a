package local

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/supervise"
	"github.com/belay/belay/internal/toolchain"
)

// checkPlace refuses what the command's mounts do not allow, and tells the model of it.
func (g guard) checkPlace(p *process, w sandbox.Write) error {
	mounts := p.currentMounts()
	switch w.Op {
	case sandbox.Unseen:
		p.refuse(sandbox.Refusal{What: "a write was refused, as the program that made it hides its memory from belay", Remedy: noRemedy})
		return unix.EPERM
	case sandbox.Read:
		return checkRead(p, nearest(mounts, w.Path), w.Path)
	case sandbox.OpenSpecial:
		if isDevice := sandbox.Holds("/dev", w.Path) && !sandbox.Holds("/dev/shm", w.Path); isDevice {
			return g.checkDevice(w)
		}
	}
	takesName := w.Op == sandbox.Remove || w.Op == sandbox.Rename || w.Op == sandbox.Exchange
	for _, path := range []string{w.Path, w.To} {
		if path == "" {
			continue
		}
		over := nearest(mounts, path)
		isMountPoint := over.Path == path
		isOthers := over.Kind == temporary && !g.link.isolated && !g.isOwnEntry(path)
		if over.Kind.isWritable() && !isOthers && !(takesName && isMountPoint) {
			continue
		}
		if isFutile(w) {
			return sandbox.ErrFutile
		}
		if w.Op == sandbox.Link && path == w.Path {
			return unix.EXDEV // Programs copy the file instead, so nothing is lost.
		}
		refusal, errno := writeRefusal(over, path), errnoFor(over.Kind)
		if isOthers {
			refusal, errno = sharedRefusal(path), unix.EACCES
		}
		if !isRoutine(path) {
			p.refuse(refusal)
		}
		return errno
	}
	if !g.link.isolated {
		g.noteShared(mounts, w)
	}
	return nil
}

// checkRead hears of every read only where a fence cannot hide a path.
func checkRead(p *process, over mount, path string) error {
	switch {
	case over.Kind != hidden:
		return nil
	case over.Source != "":
		return supervise.Instead{Path: over.Source}
	case exists(path):
		p.refuse(p.readRefusal(path))
	}
	return unix.EACCES
}

// checkDevice leaves the host's devices to Landlock. That refuses every terminal, since it cannot
// tell the session's from the person's, so belay opens the session's own.
func (g guard) checkDevice(w sandbox.Write) error {
	number, isTerminal := strings.CutPrefix(w.Path, "/dev/pts/")
	if isTerminal && !g.link.isolated && g.link.broker.OwnsTerminal(w.Thread, number) {
		return supervise.Instead{Path: w.Path}
	}
	return nil
}

// isOwnEntry reports whether the session may change a path in the host's /tmp.
func (g guard) isOwnEntry(path string) bool {
	top, _ := temporaryTop(path)
	return top != "" && g.link.made.allows(top)
}

// noteShared keeps the record of the entries of the host's /tmp that a write makes, replaces or takes away.
func (g guard) noteShared(mounts []mount, w sandbox.Write) {
	isEntry := func(path string) bool {
		top, _ := temporaryTop(path)
		return top != "" && top == path && nearest(mounts, path).Kind == temporary
	}
	if isEntry(w.To) {
		g.link.claim(w.To)
	}
	if !isEntry(w.Path) {
		return
	}
	switch w.Op {
	case sandbox.Create, sandbox.ModifyOrCreate, sandbox.Bind, sandbox.Exchange:
		g.link.claim(w.Path)
	case sandbox.Remove, sandbox.Rename:
		g.link.made.release(w.Path)
	}
}

func sharedRefusal(path string) sandbox.Refusal {
	return sandbox.Refusal{
		What:   "a write to " + path + " was refused, as this session did not make it and the folder is shared with the user",
		Remedy: "Use another name, or $TMPDIR",
	}
}

// isFutile reports whether a write would fail or change nothing anywhere, as "mkdir -p /usr" does.
func isFutile(w sandbox.Write) bool {
	switch w.Op {
	case sandbox.Create:
		return exists(w.Path)
	case sandbox.Modify, sandbox.Remove, sandbox.Chmod, sandbox.Retouch:
		return !exists(w.Path)
	}
	return false
}

// isRoutine tells the writes that programs try in passing, and do as well without.
func isRoutine(path string) bool {
	isBytecode := strings.Contains(path+"/", "/__pycache__/")
	isJavaStatistics := strings.HasPrefix(path, "/tmp/hsperfdata_")
	return isBytecode || isJavaStatistics || toolchain.IsRoutine(path) || withinAny(path, []string{"/proc", "/sys"})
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
