package local

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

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
