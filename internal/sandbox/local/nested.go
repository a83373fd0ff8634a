package local

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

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
