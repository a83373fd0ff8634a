// Package gitguard keeps confined commands from leaving anything in a repository that the
// person's own git would run, and from making a .belay folder. It starts no program.
//
// The guard hears of each write before it happens. A hook is refused. A new config is read, and belay puts it in
// place if only harmless settings differ. Where git itself writes a file whose content decides,
// the write goes ahead, and the file is a suspect: it is checked soon after, and set aside if need be.
package gitguard

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// Options configures a [Guard]. All its paths are real.
type Options struct {
	Workspace string
	Env       []string // Env says where the person's own git config is.

	// Notes is a folder out of commands' reach, through which the next guard
	// finishes the checks of a guard that was killed. It may be empty.
	Notes string

	// Watcher, unless it is nil, hears of the writes that the guard makes itself.
	Watcher sandbox.Watcher

	// Resolve gives the real path of an absolute path, which need not exist.
	Resolve func(path string) (string, error)

	// OpenFolder gives a descriptor for a real path, and fails if any part of that is a link.
	OpenFolder func(real string) (int, error)
}

// Command is a confined command. Two values are equal if they stand for the same command.
type Command interface {
	Call() string

	// WritePaths gives the write paths that were approved for the command.
	WritePaths() []string

	// MayWrite reports whether the command's sandbox lets it write a path.
	MayWrite(real string) bool

	// IsMount reports whether a path is a mount point in the command's sandbox.
	IsMount(real string) bool

	// HasExited reports whether the command's shell has exited. The shell's children may live on.
	HasExited() bool

	// Refuse tells the model of a refusal.
	Refuse(sandbox.Refusal)
}

// Guard belongs to one sandbox. It is safe for concurrent use.
type Guard struct {
	Options

	mu        sync.Mutex
	known     checkouts
	made      map[string]Command // This maps a folder to the running command that made the .git there.
	probed    map[string]int     // This maps a config to the thread that last failed to change its mode.
	suspects  map[string]*suspect
	rewrites  map[string]*rewrite
	notes     notes
	timer     *time.Timer
	recovered bool // The notes of killed guards have been read.
	toldOfLFS bool
}

// New returns a guard. It reads nothing until it is used.
func New(opts Options) *Guard {
	return &Guard{
		Options: opts, notes: notesFor(opts.Notes, opts.Workspace),
		made: map[string]Command{}, probed: map[string]int{}, suspects: map[string]*suspect{}, rewrites: map[string]*rewrite{},
	}
}

// Before rules on a write. It returns nil if the guard has nothing against it, an errno,
// [sandbox.ErrDone], or a [sandbox.Instead].
func (g *Guard) Before(c Command, w sandbox.Write) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.Op == sandbox.Chmod && g.isStandIn(w.Path) {
		return sandbox.ErrDone // A stand-in's mode does not matter.
	}
	if time.Since(g.known.read) > freshFor {
		g.forgetCheckouts()
	}
	g.installStockHooks()

	a := attempt{Guard: g, c: c, w: w}
	switch w.Op {
	case sandbox.Remove:
		return a.remove(a.site(w.Path))
	case sandbox.Chmod:
		return a.chmod(a.site(w.Path))
	case sandbox.Exchange:
		if err := a.move(w.To, w.Path); err != nil {
			return err
		}
		fallthrough
	case sandbox.Rename:
		return a.move(w.Path, w.To)
	case sandbox.Link:
		return a.link(w.Path, w.To)
	case sandbox.Create, sandbox.Modify, sandbox.ModifyOrCreate:
		return a.write(a.site(w.Path))
	}
	return nil
}

// attempt is a write by a command. The guard's lock is held while it is in use.
type attempt struct {
	*Guard
	c Command
	w sandbox.Write
}

// placeOf gives the writable place that holds a path, if that place outlasts the session.
func (a attempt) placeOf(path string) (place string, found bool) {
	if sandbox.Holds(a.Workspace, path) {
		return a.Workspace, true
	}
	for _, place := range a.c.WritePaths() {
		if sandbox.Holds(place, path) {
			return filepath.Dir(place), true
		}
	}
	own := a.ownCheckout()
	return own.Common, own.Confirmed && sandbox.Holds(own.Common, path)
}

func (a attempt) lasts(path string) bool {
	_, found := a.placeOf(path)
	return found
}

// site gives a path its role. A path that the command was approved to write has none.
func (a attempt) site(path string) site {
	place, found := a.placeOf(path)
	if !found {
		return site{path: path}
	}
	s := a.siteOf(path, place)
	if s.role != ordinary && a.isApproved(s) {
		a.forgetCheckouts()
		return site{path: path}
	}
	return s
}

// newCheckoutAround gives the top of the nearest checkout that holds a path and
// that the command is making, as a clone or a copy does. It gives "" if there is none.
func (a attempt) newCheckoutAround(path string) string {
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if a.made[dir] == a.c {
			return dir
		}
	}
	return ""
}

// write rules on making a file, a folder or a link, and on opening a file for writing.
func (a attempt) write(s site) error {
	if s.role == ordinary {
		if other := a.guardedName(s.path); other.role != ordinary {
			return a.refuse(other)
		}
		return a.complete(s.path)
	}
	there := exists(s.path)
	if willFail := there && a.w.Op == sandbox.Create || !there && a.w.Op == sandbox.Modify; willFail {
		return sandbox.ErrFutile
	}
	// Git and cp make each file afresh, where a shell or an installer opens whatever is there.
	newTop := a.newCheckoutAround(s.path)
	isCopied := a.w.Op == sandbox.Create && newTop != ""
	switch s.role {
	case belayFile:
		if isCopied && newTop != a.Workspace {
			return nil
		}
		return a.refuse(s)
	case hook:
		if !isCopied && !a.isWriting(s.path) {
			return a.rewriteHook(s)
		}
	case config:
		if mayCreate := !there && !s.isSetting; !mayCreate && !a.isWriting(s.path) {
			return a.refuse(s)
		}
	case commonPointer:
		if there || !isWorktreeFolder(filepath.Dir(s.path)) {
			return a.refuse(s)
		}
	case dotGit:
		a.forgetCheckouts()
		if !there {
			a.made[filepath.Dir(s.path)] = a.c
		}
	}
	a.suspect(s)
	return nil
}

// guardedName finds the config or the hook of the workspace's repository that a file is a hard link to.
// No mount keeps a command from writing it under its other name.
func (a attempt) guardedName(path string) site {
	if a.w.Op == sandbox.Create || !a.lasts(path) || lstat(path).Nlink < 2 {
		return site{}
	}
	own := a.ownCheckout()
	names := slices.Concat(own.Configs, own.Hooks)
	for _, dir := range append(slices.Clone(own.Hooks), own.Common+"/hooks") {
		for _, entry := range readFolder(dir) {
			names = append(names, dir+"/"+entry.Name())
		}
	}
	for _, name := range names {
		if name != path && isSameFile(name, path) {
			return a.site(name)
		}
	}
	return site{}
}

// complete rules on a new entry that may be the last which its folder needs to be a repository's.
func (a attempt) complete(path string) error {
	if !completes(path) || !a.lasts(path) {
		return nil
	}
	dir := filepath.Dir(path)
	if err := a.refuseHazards(a.auditGitFolder(dir, dir)); err != nil {
		return err
	}
	if s := (site{role: config, path: dir + "/config", root: dir + "/config", git: dir}); !a.isApproved(s) {
		a.suspect(s) // The file may still be open.
	}
	return nil
}

// remove rules on a removal. Any repository but the workspace's own may go, since that runs nothing and undo brings it back.
func (a attempt) remove(s site) error {
	isKept := s.isOwn && slices.Contains([]role{hook, hooksFolder, config}, s.role)
	isHuskysRemoval := isKept && a.w.Op == sandbox.Remove && isHuskyFolder(filepath.Dir(s.path))
	switch {
	case s.role == dotGit:
		a.forgetCheckouts()
	case !isKept || !exists(s.path) || a.isWriting(s.path):
	case isHuskysRemoval:
		return a.seemToRemove(s)
	default:
		return a.refuse(s)
	}
	return nil
}

func (a attempt) chmod(s site) error {
	switch {
	case s.role == config && !a.c.MayWrite(s.path):
		a.probed[s.path] = a.w.Thread
		return unix.EROFS
	case s.role != hook, a.isWriting(s.path), !exists(s.path):
		return nil
	case a.rewrites[s.path] != nil:
		return sandbox.ErrDone
	case s.isOwn, lstat(s.path).Mode&0o111 == 0: // Git runs a hook only once it is executable.
		return a.refuse(s)
	}
	return nil
}

// Controls reports whether a write to a real path from outside the sandbox, with the folders
// that it needs, could make the person's git run code.
func (g *Guard) Controls(real string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forgetCheckouts()
	if r := g.siteOf(real, real).role; r != ordinary && r != passage {
		return true
	}
	a := attempt{Guard: g, c: nobody{}}
	for path := real; !exists(path); path = filepath.Dir(path) {
		if dir := filepath.Dir(path); completes(path) && len(a.auditGitFolder(dir, dir)) > 0 {
			return true
		}
	}
	return false
}

// nobody stands in where there is no command.
type nobody struct{}

func (nobody) Call() string           { return "" }
func (nobody) WritePaths() []string   { return nil }
func (nobody) MayWrite(string) bool   { return false }
func (nobody) IsMount(string) bool    { return false }
func (nobody) HasExited() bool        { return true }
func (nobody) Refuse(sandbox.Refusal) {}

// move rules on a file or a folder that takes another name.
func (a attempt) move(source, target string) error {
	left, taken := a.site(source), a.site(target)
	if source == target {
		return nil
	}
	if err := a.remove(left); err != nil {
		return err
	}
	if taken.role != ordinary && !exists(source) {
		return sandbox.ErrFutile
	}
	if err := a.arrive(source, taken); err != nil {
		return err
	}
	a.moveSuspects(source, target)
	return nil
}

func (a attempt) arrive(source string, s site) error {
	switch s.role {
	case config:
		if a.w.Op == sandbox.Rename {
			return a.replaceConfig(source, s)
		}
		return a.refuse(s)
	case belayFile, hook, commonPointer:
		return a.refuse(s)
	case ordinary:
		if err := a.complete(s.path); err != nil {
			return err
		}
		// What has been in a lasting place all along has been guarded there.
		if isUnguarded := !a.lasts(source) && a.lasts(s.path); !isUnguarded {
			return nil
		}
	}
	a.forgetCheckouts()
	if !isFolder(source) {
		if s.role != ordinary {
			a.suspect(s)
		}
		return nil
	}
	return a.refuseHazards(a.auditArrival(source, s))
}

// auditArrival audits a folder as if it had its new name already.
func (a attempt) auditArrival(source string, s site) []site {
	switch {
	case s.role == hooksFolder:
		return a.auditHooks(source, s)
	case s.role == passage && s.isSetting:
		return a.auditPassage(source, s)
	case s.role == passage:
		for _, name := range stepFiles() {
			if path := filepath.Dir(s.path) + "/" + name; filepath.Dir(path) == s.path {
				a.suspect(site{role: steps, path: path, root: path, git: s.git})
			}
		}
	}
	return a.auditTree(source, s.path)
}

// link rules on a further name for a file, through which it could be written unheard.
func (a attempt) link(source, target string) error {
	if source != "" && a.site(source).role != ordinary {
		a.c.Refuse(sandbox.Refusal{What: "a hard link to " + a.show(source) + " was refused, as the sandbox guards that file", Remedy: "Copy it instead"})
		return unix.EXDEV
	}
	s := a.site(target)
	switch {
	case s.role == ordinary:
		return a.complete(target)
	case strings.HasSuffix(source, ".lock"):
		return unix.EPERM // The library libgit2 tries a link first, and then renames.
	}
	return a.refuse(s)
}
