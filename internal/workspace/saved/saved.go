// Package saved keeps, as files in belay's home, the bytes that an undo needs. It may not change a workspace.
//
// They are not in the database, so that saving them takes no lock which another
// session waits for, and a file that is deleted can be kept by a hard link, at
// no cost whatever its size. Each session has a folder, which goes with it:
//
//	objects/HASH     compressed contents
//	lists/HASH       lists of changes, which the budget never takes
//	kept/NAME        whole files, as they were
//	rebuildable/ID   names those of the kept files that are dependencies or build output
//	journals/ID      writes that the log does not have yet
//	output/NAME      the whole of results that were too long for the model
//
// Each workspace that is scanned has a folder too. That is only a cache.
package saved

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/store"
)

const (
	sessionsDir    = "sessions"
	scansDir       = "scans"
	objectsDir     = "objects"
	listsDir       = "lists"
	keptDir        = "kept"
	rebuildableDir = "rebuildable"
	journalsDir    = "journals"
)

// Home is the folder that holds all that is saved. It is made when something is first saved.
type Home string

// In gives the Home inside belay's home.
func In(home string) Home { return Home(filepath.Join(home, "saved")) }

// Session gives a session's folder.
func (h Home) Session(id string) *Folder { return h.folder(sessionsDir, id) }

// Scans gives the folder for the scans of a workspace, by its real path.
func (h Home) Scans(dir string) *Folder { return h.folder(scansDir, dir) }

// folder hashes the name, which may be ".." or differ from another only in case.
func (h Home) folder(kind, name string) *Folder {
	return &Folder{dir: filepath.Join(string(h), kind, store.Hash([]byte(name))[:32])}
}

// Journals gives the folder of a session's journals.
func (f *Folder) Journals() string { return f.dir + "/" + journalsDir }

// Remotes gives the file that lists the servers of the workspace's remotes at a session's start.
func (f *Folder) Remotes() string { return f.dir + "/remotes" }

// Made gives the file that lists what a session has made in the host's /tmp.
func (f *Folder) Made() string { return f.dir + "/made" }

// Shelf gives the folder in which a parked session's temporary files wait.
func (f *Folder) Shelf() string { return f.dir + "/shelf" }

// Outputs gives the folder in which a session's long outputs are kept.
func (f *Folder) Outputs() string { return f.dir + "/output" }

// Stamped gives the file that lists the stamps by which alone a session knows the files that it wrote.
func (f *Folder) Stamped() string { return f.dir + "/stamped" }

// Stamps gives the file in which scans remember the files that they have read.
func (f *Folder) Stamps() string { return f.dir + "/stamps" }

// Remove removes all that is saved for a session.
func (f *Folder) Remove() error { return os.RemoveAll(f.dir) }

// Share gives another session all that this one has saved, by hard links where the file system has them.
func (f *Folder) Share(with *Folder) error {
	return filepath.WalkDir(f.dir, func(path string, d fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist): // Nothing is saved, or a running turn has just tidied up.
			return nil
		case err != nil:
			return err
		case path == f.Journals(), path == f.Shelf(), path == f.Outputs():
			return fs.SkipDir
		case d.IsDir():
			return nil
		}
		err = with.linkOrCopy(path, with.dir+path[len(f.dir):], 0)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
			return nil
		}
		return err
	})
}

// withFolder runs something that makes a file, and again after making its folder if that is missing.
func withFolder(path string, create func() error) error {
	err := create()
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return create()
}

// Create makes a new file, and the folders above it.
func Create(path string) (f *os.File, err error) {
	err = withFolder(path, func() error {
		f, err = openFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
		return err
	})
	return f, err
}

// writeNew leaves no file if it fails.
func writeNew(path string, data []byte) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
