package gitguard

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/platform/lease"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

const (
	// checkAfter is how long a suspect waits for its check if its command runs on.
	checkAfter = time.Second

	// clockSlack allows for file systems whose times lag the clock, or are whole seconds.
	clockSlack = 2 * time.Second

	// writtenWithin bounds how long after it was last noted a command can have changed a suspect.
	writtenWithin = 2*checkAfter + clockSlack
)

// suspect is a guarded file that a command was allowed to write, since only its content can tell whether it is harmless.
// The person's own changes make no suspects, and so are never taken back.
type suspect struct {
	site
	by     Command
	before []byte    // This is the earlier content, or nil if there was no file.
	noted  time.Time // The command may have written the file until this time.
}

func (a attempt) suspect(s site) {
	sus := a.suspects[s.path]
	if sus == nil {
		sus = &suspect{site: s}
		if s.role == steps || s.role == dotGit {
			sus.before, _ = readFile(s.path)
		}
	}
	sus.by, sus.noted = a.c, time.Now()
	a.watch(sus)
}

func (g *Guard) watch(s *suspect) {
	g.suspects[s.path] = s
	g.notes.add(s)
	g.checkSoon()
}

func (g *Guard) checkSoon() {
	if g.timer == nil {
		g.timer = time.AfterFunc(checkAfter, g.checkDue)
	}
}

// isWriting reports whether the command has just made a file, which is yet to be checked.
func (a attempt) isWriting(path string) bool {
	s := a.suspects[path]
	return s != nil && s.by == a.c && s.before == nil
}

// moveSuspects follows the suspects in a folder that is renamed. It also keeps each under its old name, since the rename may fail.
func (a attempt) moveSuspects(source, target string) {
	var moved []*suspect
	for path, s := range a.suspects {
		if rel, inside := sandbox.Below(source, path); inside && rel != "" {
			next := *s
			for _, field := range []*string{&next.path, &next.root, &next.git} {
				if sandbox.Holds(source, *field) {
					*field = target + (*field)[len(source):]
				}
			}
			next.noted = time.Now()
			moved = append(moved, &next)
		}
	}
	for _, s := range moved {
		a.watch(s)
	}
}

// mayBeUnwritten reports whether the write that was let through may be yet to happen.
func (s *suspect) mayBeUnwritten() bool {
	age := time.Since(s.noted)
	return age < checkAfter/2 || age < writtenWithin && !exists(s.path)
}

// checkDue checks the suspects of commands that run on. A rebase is left to run its own steps.
func (g *Guard) checkDue() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.timer == nil {
		return // The guard is closed.
	}
	g.timer = nil
	g.checkEach(func(s *suspect) bool {
		if s.role == steps && !s.by.HasExited() {
			return false
		}
		if s.mayBeUnwritten() {
			g.checkSoon()
			return false
		}
		return true
	})
}

// checkEach checks the suspects that are due, and forgets each unless it can still change.
func (g *Guard) checkEach(isDue func(*suspect) bool) {
	if len(g.suspects) == 0 {
		return
	}
	g.forgetCheckouts()

	// A checkout's hooks come before its .git, which is unsound while they are there.
	var others, dotGits []string
	for _, path := range slices.Sorted(maps.Keys(g.suspects)) {
		if g.suspects[path].role == dotGit {
			dotGits = append(dotGits, path)
		} else {
			others = append(others, path)
		}
	}
	for _, path := range append(others, dotGits...) {
		s := g.suspects[path]
		if !isDue(s) {
			continue
		}
		if isOpen := g.check(s); isOpen {
			s.noted = time.Now()
			g.checkSoon()
		} else {
			delete(g.suspects, path)
		}
	}
	g.notes.rewrite(g.suspects)
}

// check defuses a suspect if need be. It reports whether the file is still open to writes that nobody will hear of.
func (g *Guard) check(s *suspect) (isOpen bool) {
	info, err := os.Lstat(s.path)
	if err != nil {
		return errors.Is(err, fs.ErrPermission)
	}
	if info.Mode().IsRegular() {
		isOpen, _ = lease.OpenForWriting(s.path)
	}
	a := attempt{Guard: g, c: s.by, w: sandbox.Write{Call: s.by.Call()}}
	if !a.isHazard(s.path, s.site, s.before) {
		return isOpen
	}
	what, err := a.defuse(s)
	if err != nil {
		what = a.show(s.path) + " could make the user's own git run code, and belay could not put it out of the way (" + err.Error() + ")"
		a.c.Refuse(sandbox.Refusal{What: what, Remedy: "Remove it, and tell the user"})
		return false
	}
	a.forgetCheckouts()
	a.c.Refuse(sandbox.Refusal{What: what, Remedy: a.remedy(s.site)})
	return false
}

// defuse keeps what the command wrote under another name, and leaves what is harmless of it in place.
func (a attempt) defuse(s *suspect) (what string, err error) {
	dir, err := a.folderOf(s.path, a.w)
	if err != nil {
		return "", err
	}
	defer dir.close()
	name := filepath.Base(s.path)
	data, readErr := dir.read(name)
	mode := dir.mode(name)
	aside, err := dir.setAside(name)
	if err != nil {
		return "", err
	}

	what = a.show(s.path) + " could make the user's own git run code, so it was moved to " + aside
	switch {
	case s.role == config && readErr == nil:
		kept := git.KeepSettings(data, func(setting git.Setting) bool { return a.mayStay(s.site, setting) })
		return what + " and only its harmless settings were kept", dir.replace(name, kept, mode)
	case s.role == steps && readErr == nil:
		return what + " and the rest will go on without those commands", dir.replace(name, disarm(name, data, s.before), mode)
	case s.before != nil:
		return what + " and put back as it was", dir.replace(name, s.before, mode)
	}
	return what, nil
}
