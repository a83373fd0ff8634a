package local

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/toolchain"
)

// caches are the folders that a project's tools write to in place of the person's.
type caches struct {
	project *toolchain.Project // project is nil if there is nowhere to keep its caches.
	stores  []string           // stores are folders that hold other projects' caches too.
	self    string             // self is the real path of this program, which serves Go's build cache.
}

var errOthersCaches = fmt.Errorf("other projects' caches are kept there: %w", fs.ErrPermission)

// stagedLayers is the folder of the helper's stage in which it mounts overlays.
const stagedLayers = "layers"

// layers asks a helper for overlays.
type layers struct {
	Dir     string // Dir takes what is written through the overlays.
	Folders []toolchain.Layer
}

// serveGoCache runs inside the sandbox, as a child of the go command, and gives its exit code.
func serveGoCache(own, persons string) int {
	if err := toolchain.ServeGoCache(os.Stdin, os.Stdout, own, persons); err != nil {
		fmt.Fprintln(os.Stderr, "belay: serve Go's build cache:", err)
		return 1
	}
	return 0
}

// openCaches uses belay's own folder where the usual store cannot be made, or lies
// in the workspace, whose changes are recorded for undo.
func (b *bounds) openCaches(env []string) (c caches) {
	if self, err := os.Executable(); err == nil {
		c.self, _ = follow(self)
	}
	opts := toolchain.Options{
		Project: b.projectPath(), Workspace: b.workspace, Env: env,
		Installed: func(program string) bool { return lookPath(env, program) != "" },
	}
	if runtime.GOOS == "darwin" {
		opts.Readable = b.settings.copyOf
	}
	var candidates []string
	if store, ok := b.outside(toolchain.Store(env)); ok {
		candidates = append(candidates, store)
	}
	if len(b.private) > 0 {
		if home, err := follow(b.private[0]); err == nil && home != b.workspace {
			candidates = append(candidates, home+"/caches")
		}
	}
	for _, opts.Store = range candidates {
		c.project, _ = toolchain.Open(opts)
		if c.project != nil {
			c.stores = append(c.stores, opts.Store)
			break
		}
	}
	if usual := usualStore(env, b.workspace); usual != "" {
		c.stores = append(c.stores, usual)
	}
	return c
}

// usualStore gives the real path of all projects' caches, or "" if hiding it would hide the workspace.
func usualStore(env []string, workspace string) string {
	store, err := follow(toolchain.Store(env))
	if err != nil || sandbox.Holds(store, workspace) {
		return ""
	}
	return store
}

// inOthersCaches reports whether a path lies among the projects' caches, outside those that this project's commands can reach.
func (s *Sandbox) inOthersCaches(real string) bool {
	if s.cacheStore == nil || s.cacheStore() == "" || !sandbox.Holds(s.cacheStore(), real) {
		return false
	}
	project := s.bounds().caches.project
	return project == nil || !sandbox.Within(real, project.Writable())
}

func (c caches) close() {
	if c.project != nil {
		c.project.Close()
	}
}

// projectPath is the same for all the folders and linked worktrees of one repository.
func (b *bounds) projectPath() string {
	if repo := (&survey{bounds: b}).findRepository(nearestCheckout(b.workspace)); repo.Confirmed {
		return cmp.Or(strings.TrimSuffix(repo.Common, "/.git"), "/")
	}
	return b.workspace
}

// outside gives a real path, unless it or a link on the way to it lies in the workspace, where commands choose what it is.
func (b *bounds) outside(path string) (real string, ok bool) {
	r, err := trace(path)
	return r.real, err == nil && filepath.IsAbs(path) && !r.enters(b.workspace)
}

// layers leaves out a folder that a variable makes too wide to be only a cache.
func (b *bounds) layers(env []string) (l layers) {
	if b.caches.project == nil {
		return l
	}
	l.Dir = b.caches.project.LayersDir()
	home, _ := follow(sandbox.Getenv(env, "HOME"))
	beyondCaches := slices.Concat([]string{home, l.Dir, "/usr/bin", "/etc"}, b.temporary)
	for _, folder := range b.caches.project.Layers() {
		real, ok := b.outside(folder.Path)
		isWide := slices.ContainsFunc(beyondCaches, func(path string) bool { return sandbox.Holds(real, path) })
		if ok && !isWide && checkWritable(real) == nil {
			l.Folders = append(l.Folders, toolchain.Layer{Name: folder.Name, Path: real})
		}
	}
	return l
}

// addCaches takes the helper's overlays, by the paths that they are for. Where
// an approval has made the person's own folder writable, that stays.
func (s *survey) addCaches(overlays map[string]string) {
	for path, source := range overlays {
		if !s.covers(writable, path) && !s.isGuarded(path) && isFolder(path) {
			s.replace(writable, path, source)
		}
	}
	for _, store := range s.caches.stores {
		if exists(store) {
			s.add(hidden, store)
		}
	}
	if project := s.caches.project; project != nil {
		s.add(writable, slices.DeleteFunc(project.Writable(), func(dir string) bool { return !isFolder(dir) })...)
	}
	if self := s.caches.self; len(overlays) == 0 && exists(self) && !s.covers(writable, self) {
		s.add(shown, self)
	}
}

// toolVariables sends a command's tools to the project's folders, wherever its mounts do not let them write.
func (b *bounds) toolVariables(cmd sandbox.Command, mounts []mount) []string {
	env := b.settings.variables(mounts)
	if b.caches.project == nil {
		return env
	}
	canWrite := func(path string) bool {
		real, known := b.realCaches.Load(path)
		if !known {
			real, _ = follow(path) // With no path, the nearest mount is the read-only host.
			b.realCaches.Store(path, real)
		}
		over := nearest(mounts, real.(string)).Kind
		return over.isWritable() && over != temporary
	}
	online := cmd.Access.Online() || cmd.Access.Logins || len(cmd.Access.HostPorts) > 0
	command := toolchain.Command{Script: cmd.Script, Online: online, Granted: cmd.Access.WritePaths, CanWrite: canWrite}
	if over := nearest(mounts, b.caches.self).Kind; over != hidden && over != temporary {
		command.Self = b.caches.self
	}
	return append(env, b.caches.project.Prepare(command)...)
}

// readOverlaid lets file tools read what commands have put in an overlay, such as a
// dependency's source. It reports false for a file of the person's, and outside overlays.
func (s *Sandbox) readOverlaid(real string) (fd int, ok bool) {
	l := s.currentLink()
	if l == nil || len(l.ready.Overlays) == 0 {
		return -1, false
	}
	over := nearest(l.usualMounts(), real)
	isOverlay := over.Kind == writable && over.Source != ""
	if !isOverlay || exists(real) && !isFolder(real) {
		return -1, false
	}
	rel, _ := sandbox.Below(over.Path, real)
	staged := filepath.Join("/", stagedLayers, filepath.Base(over.Source), rel)
	dir, err := l.openStaged(filepath.Dir(staged), false)
	if err != nil {
		return -1, false
	}
	defer closeFD(dir)
	fd, err = openCheckedAt(dir, filepath.Base(staged))
	return fd, err == nil
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
