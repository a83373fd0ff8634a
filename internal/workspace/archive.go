package workspace

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/internal/workspace/saved"
)

// Archive is where a home keeps what it saves of its workspaces. Its methods read nothing until their results are used.
type Archive struct {
	Home     string
	Database store.Objects
	Limits   checkpoint.Limits
	Env      []string // Git runs with this environment.

	// Shared keeps whole trees in the database, from which any machine of a cluster can rebuild a workspace.
	Shared bool

	// Open gives this machine's files as a workspace sees them.
	Open func(dir string) (sandbox.Files, error)

	// Own and Keys give the real paths of belay's folders and of the person's credentials.
	Own, Keys func() []string
}

// Folder gives the folder that holds a session's saved bytes.
func (a *Archive) Folder(id string) *saved.Folder { return saved.In(a.Home).Session(id) }

// Objects gives what is saved for a session.
func (a *Archive) Objects(id string) *checkpoint.Objects { return a.ObjectsIn(a.Folder(id), id) }

// ObjectsIn is [Archive.Objects] for any folder.
func (a *Archive) ObjectsIn(folder *saved.Folder, id string) *checkpoint.Objects {
	return checkpoint.NewObjects(checkpoint.Storage{Session: id, Folder: folder, Database: a.Database, Shared: a.Shared})
}

// ScansFolder holds a workspace's scans. A cluster has its own, since the objects that their stamps vouch for are in its database.
func (a *Archive) ScansFolder(dir string) *saved.Folder {
	if a.Shared {
		dir = "cluster " + dir
	}
	return saved.In(a.Home).Scans(dir)
}

// Scans gives the way to scan a session's workspace.
func (a *Archive) Scans(id string, files sandbox.Files) *checkpoint.Workspace {
	return &checkpoint.Workspace{
		Objects: a.ObjectsIn(a.ScansFolder(files.Dir()), id), Files: files, Limits: a.Limits, Private: a.Private, Excludes: a.Rules(files).Excludes,
	}
}

// Rules gives what git ignores among some files.
func (a *Archive) Rules(files sandbox.Files) *checkpoint.Rules {
	return &checkpoint.Rules{Files: files, Excludes: sync.OnceValue(func() string { return Excludes(a.Env) })}
}

// Repo gives a workspace's repository.
func (a *Archive) Repo(dir string) git.Repo { return git.Find(dir, a.Env) }

// Private gives the real paths of all that is never saved or copied.
func (a *Archive) Private() []string { return append(a.Own(), a.Keys()...) }

// FillingMarker names the file which shows that a folder was empty when belay began to fill it, and so holds nobody's work.
func (a *Archive) FillingMarker(dir string) string {
	return filepath.Join(a.Home, "stamps", store.Hash([]byte(dir))[:32]+".rebuilding")
}

// ErrNoWatch is why writes are not watched if the person has turned watching off.
var ErrNoWatch = errors.New("watch = false in config.toml")

// Recorder gives the way in which a session's changes reach its log. Alone says that nobody else works in the folder.
func (a *Archive) Recorder(life context.Context, id, dir string, alone bool) (*Recorder, error) {
	files, err := a.Open(dir)
	if err != nil {
		return nil, err
	}
	return &Recorder{
		Journal: journal.New(life, journal.Options{Objects: a.Objects(id), Rules: a.Rules(files), Own: a.Own, Keys: a.Keys}),
		Scans:   a.Scans(id, files), Alone: alone,
		Busy:     func() bool { return false },
		Watching: func(context.Context) error { return ErrNoWatch },
	}, nil
}

// Trim keeps all that is saved within a budget, or the default if that is 0, once some folders may have grown.
func (a *Archive) Trim(budget int64, folders ...*saved.Folder) {
	tracked := func(dir string) func(string) bool {
		files, err := a.Open(dir)
		if err != nil {
			return func(string) bool { return false }
		}
		rules := a.Rules(files)
		return func(path string) bool { return rules.Tracks(path, false) }
	}
	saved.In(a.Home).Trim(cmp.Or(budget, saved.DefaultBudget), tracked, folders...)
}

// RealPaths resolves the links in those paths that exist.
func RealPaths(paths ...string) (real []string) {
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		real = append(real, path)
	}
	return real
}
