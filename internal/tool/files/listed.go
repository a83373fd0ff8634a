package files

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/sandbox"
)

// listedFiles tells from one listing of a folder in the workspace which names are missing there. A change
// looks for several files that seldom exist, and a remote sandbox or an editor would be asked about each.
type listedFiles struct {
	sandbox.Files
	names map[string][]string
}

// listed is for one goroutine, and for a moment: it does not see a file that is made later.
func listed(files sandbox.Files) sandbox.Files { return listedFiles{files, map[string][]string{}} }

func (l listedFiles) Open(real string) (fs.File, error) {
	inWorkspace := relativePath(l, real) != real
	if inWorkspace && !slices.Contains(namesIn(l, filepath.Dir(real)), filepath.Base(real)) {
		return nil, &fs.PathError{Op: "open", Path: real, Err: fs.ErrNotExist}
	}
	return l.Files.Open(real)
}

// namesIn gives as many of the names in a folder as can be read.
func namesIn(files sandbox.Files, dir string) (names []string) {
	if l, ok := files.(listedFiles); ok {
		if _, known := l.names[dir]; !known {
			l.names[dir] = namesIn(l.Files, dir)
		}
		return l.names[dir]
	}
	f, err := files.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	if folder, ok := f.(fs.ReadDirFile); ok {
		entries, _ := folder.ReadDir(-1)
		for _, e := range entries {
			names = append(names, e.Name())
		}
	}
	return names
}

func isMissing(files sandbox.Files, real string) bool {
	f, err := files.Open(real)
	if err == nil {
		_ = f.Close()
	}
	return errors.Is(err, fs.ErrNotExist)
}
