package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// bounds is the part of a confinement that lasts for the session.
type bounds struct {
	workspace   string
	home        string // home is a real path, or empty.
	private     []string
	outputs     string // outputs holds the session's long outputs, and need not exist.
	credentials presence
	temporary   []string
	rules       sandbox.Rules // rules is nil if the person has none on paths.
	caches      caches
	settings    *settings
	named       []string // named lists the paths that the environment names, which are to be kept in sight.
	authorities []string // authorities are the files and folders of certificates that the environment names.
	gitEnv      []string // gitEnv says where the person's git config is.

	// nested lists the workspace's folders that are projects themselves. The search waits for the first command.
	nested func() []string

	// realCaches has the real path of each cache that has been asked about. A stale path costs only a cold build.
	realCaches sync.Map

	// heard is set if the guard hears of each write, and so can do the work of some mounts.
	heard atomic.Bool
}

func newBounds(workspace string, env, private []string) *bounds {
	b := &bounds{workspace: workspace, private: private, settings: newSettings(env), gitEnv: env}
	b.nested = sync.OnceValue(func() []string { return findNested(workspace) })
	b.credentials.paths = slices.DeleteFunc(sandbox.Credentials(mergeEnv(env, "PWD="+workspace)), b.settings.has)
	b.caches = b.openCaches(env)
	b.authorities = namedAuthorities(env)
	if home := sandbox.Getenv(env, "HOME"); filepath.IsAbs(home) {
		b.home, _ = follow(home)
	}
	for _, dir := range temporaryFolders() {
		if real, err := follow(dir); err == nil && exists(real) {
			b.temporary = append(b.temporary, real)
		}
	}
	for _, entry := range env {
		key, value, _ := strings.Cut(entry, "=")
		if key == "OLDPWD" || slices.Contains(tempVariables(), key) {
			continue
		}
		for _, path := range filepath.SplitList(value) {
			if filepath.IsAbs(path) {
				r, _ := trace(path)
				b.named = append(append(b.named, r.real), r.links...)
			}
		}
	}
	b.named = append(b.named, otherWorktrees(workspace)...)
	return b
}

// otherWorktrees lists the checkouts that share the workspace's repository. A checkout in the host's /tmp
// must stay in sight, or git would prune it. Each must point back, since a command can write the list.
func otherWorktrees(workspace string) (tops []string) {
	own, found := git.Folders(workspace)
	if !found {
		return nil
	}
	const most = 256
	for _, entry := range readSome(own.Common+"/worktrees", most) {
		dir := own.Common + "/worktrees/" + entry.Name()
		pointer, _ := readSmall(dir + "/gitdir")
		top := filepath.Dir(sandbox.From(dir, pointer))
		if _, inTemporary := temporaryTop(filepath.Clean(top)); !inTemporary {
			continue
		}
		if other, found := git.Folders(top); found && other.Own == dir {
			tops = append(tops, other.Top)
		}
	}
	return tops
}

// tempVariables name the temporary folder, and are set to the private one.
func tempVariables() []string { return []string{"TMPDIR", "TMP", "TEMP", "GOTMPDIR"} }

// The search for nested projects delays a session's first command, and each project
// that it finds adds to every command, so all of it is bounded.
const (
	nestedDepth    = 3
	nestedFolders  = 1000
	nestedNames    = 20000
	nestedProjects = 64
)

// findNested lists the folders under a workspace that hold a repository or a
// .belay. It goes level by level, so that a spent budget loses the deepest.
func findNested(workspace string) (found []string) {
	level, folders, names := []string{workspace}, 0, 0
	for range nestedDepth {
		var next []string
		for _, parent := range level {
			entries := readSome(parent, min(nestedNames-names, nestedNames/4)) // One huge folder must not spend the whole budget.
			names += len(entries)
			for _, entry := range entries {
				if !entry.IsDir() || isManaged(entry.Name()) {
					continue
				}
				dir := parent + "/" + entry.Name()
				if hasOwnRepository(dir, workspace) || exists(dir+"/.belay") {
					found = append(found, dir)
				}
				folders++
				if folders == nestedFolders || len(found) == nestedProjects {
					return found
				}
				next = append(next, dir)
			}
		}
		level = next
	}
	return found
}

// hasOwnRepository leaves out the workspace's submodules and worktrees. Their
// hooks and config are guarded with its own, and git must be able to move them.
func hasOwnRepository(dir, workspace string) bool {
	if !exists(dir + "/.git") {
		return false
	}
	pointer, _ := readSmall(dir + "/.git")
	target, isPointer := strings.CutPrefix(pointer, "gitdir: ")
	real, err := follow(sandbox.From(dir, target))
	return !isPointer || err != nil || !sandbox.Within(real, []string{workspace + "/.git/modules", workspace + "/.git/worktrees"})
}

// isManaged reports whether a folder has the name of a tree that tools fill, and must be able to remove.
func isManaged(name string) bool {
	switch name {
	case ".git", ".belay", "node_modules", "bower_components", "vendor", ".venv", "venv", "site-packages", "__pycache__", ".tox",
		"target", "_deps", ".build", "Pods", ".gradle", ".terraform", ".cache":
		return true
	}
	return false
}

// readSome lists up to limit of a folder's entries, by name.
func readSome(dir string, limit int) []fs.DirEntry {
	if limit <= 0 {
		return nil
	}
	fd, err := openNoLinks(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	folder := os.NewFile(uintptr(fd), dir)
	defer folder.Close()
	entries, _ := folder.ReadDir(limit)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

// presence tells which of many paths exist. Most credentials are missing, and a name cannot
// appear without changing the nearest folder that is there, so it checks those few folders first.
type presence struct {
	paths []string

	mu      sync.Mutex
	present []string
	folders map[string]folderStamp // folders is nil if the last answer cannot be used again.
}

type folderStamp struct {
	inode   uint64
	changed unix.Timespec
}

// sameTick is how recently a folder may have changed, and change again with no change to its time.
func (s folderStamp) sameTick() time.Duration {
	if wholeSeconds := s.changed.Nsec == 0; wholeSeconds {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}

func stampFolder(dir string) (folderStamp, error) {
	var st unix.Stat_t
	err := unix.Stat(dir, &st)
	return folderStamp{st.Ino, st.Ctim}, err
}

// existing gives the paths that exist, and those that it cannot tell of. The caller must not change the list.
func (p *presence) existing() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isCurrent() {
		p.refresh()
	}
	return p.present
}

func (p *presence) isCurrent() bool {
	for dir, was := range p.folders {
		if now, _ := stampFolder(dir); now != was {
			return false
		}
	}
	return p.folders != nil
}

func (p *presence) refresh() {
	began := time.Now()
	folders, isStable := map[string]folderStamp{}, true
	p.present = nil
	for _, path := range p.paths {
		var st unix.Stat_t
		if err := unix.Lstat(path, &st); !errors.Is(err, unix.ENOENT) {
			p.present = append(p.present, path)
			continue
		}
		// A dangling link on the way counts as a folder, with the zero stamp.
		for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
			if _, known := folders[dir]; known {
				break
			}
			if !exists(dir) {
				continue
			}
			stamp, _ := stampFolder(dir)
			folders[dir] = stamp
			isStable = isStable && began.Sub(time.Unix(stamp.changed.Unix())) > stamp.sameTick()
			break
		}
	}
	p.folders = nil
	if isStable {
		p.folders = folders
	}
}
