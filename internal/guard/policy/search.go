package policy

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/belay/belay/internal/guard/policy/script"
)

// These keep the searches for one request to some tens of milliseconds.
const (
	maxLooked  = 50_000 // entries
	costFolder = 8      // opening one, in entries
)

// search reports whether a folder may hold a wanted entry: it does, or there is
// too much to look at. It follows no link.
func (j *judge) search(at place, deep bool, skips func(fs.DirEntry) bool, wanted func(place, fs.DirEntry) bool) bool {
	f, err := j.Files.Open(at.path)
	if err != nil {
		return false // nor can a command open it
	}
	defer f.Close()
	folder, ok := f.(fs.ReadDirFile)
	if info, err := f.Stat(); !ok || err != nil || !info.IsDir() {
		return false
	}
	for j.looked += costFolder; j.looked <= maxLooked; {
		entries, err := folder.ReadDir(512)
		j.looked += len(entries)
		for _, e := range entries {
			if skips != nil && skips(e) {
				continue
			}
			below := j.at(filepath.Join(at.path, e.Name()))
			if wanted(below, e) || deep && e.IsDir() && j.search(below, deep, skips, wanted) {
				return true
			}
		}
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
	}
	return true
}

// exposes reports whether reading all of a folder may show a file that would ask
// if it were named. Most are at the top, so only a command that opens links,
// which can lead anywhere, is worth a full search.
func (j *judge) exposes(at place, path script.Path) bool {
	return j.search(at, path.Follows, path.Skips, func(file place, e fs.DirEntry) bool {
		if e.Type()&fs.ModeSymlink != 0 {
			return path.Follows
		}
		if e.IsDir() || !j.credential(file) {
			return false
		}
		finding, _ := j.decide(j.path(file, false))
		return finding.Effect != Allow
	})
}
