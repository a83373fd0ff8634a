package gitguard

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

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

// notes keeps a guard's suspects in a file, which the guard locks for as long as it lives. The notes are a
// precaution against a kill, so a failure to keep them stops no write.
type notes struct {
	dir    string // This is empty if no notes are kept.
	prefix string // The names of one workspace's files begin with this.
	file   *os.File
}

// note is one line of the file that [notes] keeps.
type note struct {
	Role            role
	Path, Root, Git string
	IsSetting       bool
	Before          []byte
	Noted           time.Time
}

func notesFor(dir, workspace string) notes {
	sum := sha256.Sum256([]byte(workspace))
	return notes{dir: dir, prefix: hex.EncodeToString(sum[:8]) + "-"}
}

func (n *notes) add(s *suspect) {
	if n.file == nil && n.dir != "" && os.MkdirAll(n.dir, 0o700) == nil {
		n.file = openLocked(n.dir+"/"+n.prefix+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	}
	if n.file != nil {
		_ = json.NewEncoder(n.file).Encode(note{s.role, s.path, s.root, s.git, s.isSetting, s.before, s.noted})
	}
}

// rewrite lets go of the old file only once the new one is complete.
func (n *notes) rewrite(suspects map[string]*suspect) {
	old := notes{file: n.file}
	n.file = nil
	for _, s := range suspects {
		n.add(s)
	}
	old.close()
}

func (n *notes) close() {
	if n.file != nil {
		_ = os.Remove(n.file.Name())
		_ = n.file.Close()
		n.file = nil
	}
}

// openLocked gives nil if the file cannot be opened, or another guard holds it.
func openLocked(path string, flags int) *os.File {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil
	}
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		_ = file.Close()
		return nil
	}
	return file
}

// recoverOnce checks the suspects that killed guards left in this workspace, and tells a command of what it finds.
func (g *Guard) recoverOnce(c Command) {
	if g.recovered || g.notes.dir == "" {
		return
	}
	g.recovered = true
	for _, entry := range readFolder(g.notes.dir) {
		path := g.notes.dir + "/" + entry.Name()
		if strings.HasPrefix(entry.Name(), standInPrefix) && !changedSince(path, time.Now().Add(-24*time.Hour)) {
			_ = os.Remove(path) // The next guard tries again.
		}
		if !strings.HasPrefix(entry.Name(), g.notes.prefix) {
			continue
		}
		left := notes{file: openLocked(path, os.O_RDONLY)}
		if left.file == nil {
			continue
		}
		for lines := json.NewDecoder(left.file); ; {
			var n note
			if lines.Decode(&n) != nil {
				break
			}
			// A file that has changed since then is the person's.
			if !changedSince(n.Path, n.Noted.Add(writtenWithin)) && g.suspects[n.Path] == nil {
				s := site{role: n.Role, path: n.Path, root: n.Root, git: n.Git, isSetting: n.IsSetting}
				g.suspects[n.Path] = &suspect{site: s, by: c, before: n.Before, noted: n.Noted}
			}
		}
		defer left.close()
	}
	g.checkEach(func(s *suspect) bool { return s.by.HasExited() })
}
