package local

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/toolchain"
)

// guard hears of each write of one helper's commands. It rules on those of confined
// commands, and passes the ones that may go ahead to the watcher.
type guard struct {
	link    *link
	watcher sandbox.Watcher // watcher is nil if nothing is saved for undo.
}

// Covers implements [sandbox.Watcher].
func (g guard) Covers(real string) bool { return g.watcher != nil && g.watcher.Covers(real) }

// Before implements [sandbox.Watcher].
func (g guard) Before(w sandbox.Write) error {
	if !w.Op.Undoable() {
		return g.beforeOther(w)
	}
	p := g.link.processOf(w.Thread)
	w.Call = p.call
	if !g.link.cfg.Confine {
		return g.record(w)
	}
	if err := g.check(p, w); err != nil {
		return err
	}
	if err := g.record(w); err != nil {
		return err
	}
	return g.unshare(w)
}

// beforeOther rules on an operation that changes no content or name, and so matters only for its place.
func (g guard) beforeOther(w sandbox.Write) error {
	isEveryShells := w.Op == sandbox.OpenSpecial && (w.Path == "/dev/null" || w.Path == "/dev/tty")
	if !g.link.cfg.Confine || isEveryShells {
		return nil
	}
	if w.Op == sandbox.Retouch && g.link.box.git.IsStandIn(w.Path) {
		return sandbox.ErrDone
	}
	return g.checkPlace(g.link.processOf(w.Thread), w)
}

// check returns the error with which a confined command's write is to fail,
// or [sandbox.ErrDone] if belay has carried it out.
func (g guard) check(p *process, w sandbox.Write) error {
	if err := g.checkRules(p, w); err != nil {
		return err
	}
	if err := p.link.box.git.Before(p, w); err != nil {
		return err
	}
	if err := checkStartup(p, w); err != nil {
		return err
	}
	return g.checkPlace(p, w)
}

// record has the old bytes saved before a write goes ahead.
func (g guard) record(w sandbox.Write) error {
	if g.watcher == nil {
		return nil
	}
	return g.watcher.Before(w)
}

// checkRules refuses a write that one of the person's rules forbids, and tells the model which.
func (g guard) checkRules(p *process, w sandbox.Write) error {
	rules := g.link.box.rules
	if rules == nil {
		return nil
	}
	refusal, refused := rules.Refuses(w, p.access)
	switch {
	case !refused:
		return nil
	case isFutile(w):
		return sandbox.ErrFutile
	}
	p.Refuse(refusal)
	return unix.EACCES
}

// checkStartup refuses a write that would make one of the home's start-up files.
func checkStartup(p *process, w sandbox.Write) error {
	written := w.Path
	if w.To != "" {
		written = w.To
	}
	for _, file := range p.link.box.bounds().guardedStartup(p.access.WritePaths) {
		// A folder that is moved or linked into place could bring the file along.
		bringsAlong := sandbox.Holds(written, file) && w.To != ""
		if !sandbox.Holds(file, written) && !bringsAlong {
			continue
		}
		if isFutile(w) {
			return sandbox.ErrFutile
		}
		p.Refuse(sandbox.Refusal{
			What:   "a write to " + written + " was refused, as the user's own programs would run what is put there",
			Remedy: sandbox.AskWith("write_paths", file),
		})
		return unix.EROFS
	}
	return nil
}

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
		p.Refuse(sandbox.Refusal{
			What:   "a write to " + path + " was refused, as this session did not make it and the folder is shared with the user",
			Remedy: "Use another name, or $TMPDIR",
		})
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

// unshare gives an installed package's file a content of its own before a command opens it for writing.
// pnpm, uv and Bun install by hard links, so the write would also change the person's cache, and every project that uses it.
func (g guard) unshare(w sandbox.Write) error {
	opens := w.Op == sandbox.Modify || w.Op == sandbox.ModifyOrCreate
	isInstalled := strings.Contains(w.Path, "/node_modules/") || strings.Contains(w.Path, "/site-packages/")
	if !opens || !isInstalled || !sandbox.Holds(g.link.cfg.Dir, w.Path) {
		return nil
	}
	var st unix.Stat_t
	if unix.Lstat(w.Path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Nlink < 2 {
		return nil
	}
	dir, err := openNoLinks(filepath.Dir(w.Path), searchFlags)
	if err != nil {
		return err
	}
	defer closeFD(dir)
	return replaceWithCopy(dir, filepath.Base(w.Path), &st)
}

// replaceWithCopy keeps the file's mode and times.
func replaceWithCopy(dir int, name string, st *unix.Stat_t) error {
	fd, err := openAt(dir, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	shared := os.NewFile(uintptr(fd), name)
	defer shared.Close()
	draft := draftName()
	if fd, err = openAt(dir, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600); err != nil {
		return err
	}
	own := os.NewFile(uintptr(fd), draft)
	_, err = io.Copy(own, shared)
	times := []unix.Timespec{st.Atim, st.Mtim}
	err = errors.Join(err, unix.Fchmod(fd, st.Mode&0o777), own.Close(), unix.UtimesNanoAt(dir, draft, times, unix.AT_SYMLINK_NOFOLLOW))
	if err == nil {
		err = unix.Renameat(dir, draft, dir, name)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, draft, 0)
	}
	return err
}
