package local

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/toolchain"
)

// checkPlace refuses what the command's mounts do not allow, and tells the model of it.
func (g guard) checkPlace(p *process, w sandbox.Write) error {
	mounts := p.currentMounts()
	switch w.Op {
	case sandbox.Unseen:
		p.Refuse(sandbox.Refusal{What: "a write was refused, as the program that made it hides its memory from belay", Remedy: sandbox.NoRemedy})
		return unix.EPERM
	case sandbox.Read:
		return checkRead(p, nearest(mounts, w.Path), w.Path)
	case sandbox.OpenSpecial:
		if sandbox.Holds("/dev", w.Path) && !sandbox.Holds("/dev/shm", w.Path) {
			return g.checkDevice(w)
		}
	}
	for _, path := range []string{w.Path, w.To} {
		if path == "" {
			continue
		}
		if err := g.checkPath(p, w, nearest(mounts, path), path); err != nil {
			return err
		}
	}
	if !g.link.cfg.Isolated {
		g.noteShared(mounts, w)
	}
	return nil
}

// checkPath rules on one of a write's paths, which lies under a mount.
func (g guard) checkPath(p *process, w sandbox.Write, over mount, path string) error {
	takesName := w.Op == sandbox.Remove || w.Op == sandbox.Rename || w.Op == sandbox.Exchange
	movesMount := takesName && over.Path == path
	isOthers := over.Kind == temporary && !g.link.cfg.Isolated && !g.isOwnEntry(path)
	switch {
	case over.Kind.isWritable() && !isOthers && !movesMount:
		return nil
	case isFutile(w):
		return sandbox.ErrFutile
	case w.Op == sandbox.Remove && holdsFiles(path): // Git tries each folder above a file that it has removed.
		return unix.ENOTEMPTY
	case w.Op == sandbox.Link && path == w.Path:
		return unix.EXDEV // Programs copy the file instead, so nothing is lost.
	case isRoutine(path):
		return unix.EROFS
	case isOthers:
		p.Refuse(sharedRefusal(path))
		return unix.EACCES
	}
	p.Refuse(p.writeRefusal(over, path, takesName))
	return errnoFor(over.Kind)
}

func holdsFiles(path string) bool { return len(readSome(path, 1)) > 0 }

// checkRead hears of every read only where a fence cannot hide a path.
func checkRead(p *process, over mount, path string) error {
	switch {
	case over.Kind != hidden:
		return nil
	case over.Source != "":
		return sandbox.Instead{Path: over.Source}
	case exists(path):
		p.Refuse(p.readRefusal(path))
	}
	return unix.EACCES
}

// checkDevice leaves the host's devices to Landlock. Landlock refuses every terminal, since it cannot
// tell the session's from the person's, so belay opens the session's own.
func (g guard) checkDevice(w sandbox.Write) error {
	number, isTerminal := strings.CutPrefix(w.Path, "/dev/pts/")
	if isTerminal && !g.link.cfg.Isolated && g.link.broker.OwnsTerminal(w.Thread, number) {
		return sandbox.Instead{Path: w.Path}
	}
	return nil
}

// isOwnEntry reports whether the session may change a path in the host's /tmp.
func (g guard) isOwnEntry(path string) bool {
	top, _ := temporaryTop(path)
	return top != "" && g.link.box.made.allows(top)
}

// noteShared keeps the record of the entries of the host's /tmp that a write makes, replaces or takes away.
func (g guard) noteShared(mounts []mount, w sandbox.Write) {
	isEntry := func(path string) bool {
		top, _ := temporaryTop(path)
		return top != "" && top == path && nearest(mounts, path).Kind == temporary
	}
	if isEntry(w.To) {
		g.link.reserve(w.To)
	}
	if !isEntry(w.Path) {
		return
	}
	switch w.Op {
	case sandbox.Create, sandbox.ModifyOrCreate, sandbox.Bind, sandbox.Exchange:
		g.link.reserve(w.Path)
	case sandbox.Remove, sandbox.Rename:
		g.link.box.made.beforeRemoval(w.Path)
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

// isRoutine reports whether programs try to write a path in passing, and do as well without.
func isRoutine(path string) bool {
	isBytecode := strings.Contains(path+"/", "/__pycache__/")
	isJavaStatistics := strings.HasPrefix(path, "/tmp/hsperfdata_")
	return isBytecode || isJavaStatistics || toolchain.IsRoutine(path) || sandbox.Within(path, []string{"/proc", "/sys"})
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
