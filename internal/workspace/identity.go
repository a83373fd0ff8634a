package workspace

import (
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/workspace/git"
)

// Commit gives the commit that is checked out in a folder, or "" if there is none.
func Commit(dir string) string {
	place, found := git.Folders(dir)
	if !found {
		return ""
	}
	_, commit := place.Head()
	return commit
}

// maxNeighbours bounds the search for a folder that has been renamed.
const maxNeighbours = 10_000

// FindAbove searches the hints, and the folders above them, for the folder with an [Identity].
func FindAbove(identity string, hints ...string) (dir string, found bool) {
	for _, hint := range hints {
		for dir := hint; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
			if Identity(dir) == identity {
				return dir, true
			}
		}
	}
	return "", false
}

// FindRenamed searches for the folder with an [Identity], whose old path no longer leads to it.
// It tries the old place under each new name that one of its parts may have.
func FindRenamed(old, identity string) (dir string, found bool) {
	for below := ""; old != "/"; old, below = filepath.Dir(old), filepath.Join(filepath.Base(old), below) {
		parent, err := os.Open(filepath.Dir(old))
		if err != nil {
			continue
		}
		names, _ := parent.Readdirnames(maxNeighbours) // The names that could be read are enough.
		_ = parent.Close()
		for _, name := range names {
			if dir := filepath.Join(filepath.Dir(old), name, below); Identity(dir) == identity {
				return dir, true
			}
		}
		break
	}
	return "", false
}
