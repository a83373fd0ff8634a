package local

import (
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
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
