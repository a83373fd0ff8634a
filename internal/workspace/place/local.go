package place

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// Local is the [Placement] of one machine, where a folder moves only by being renamed.
type Local struct {
	Folders  Folders
	IsServer bool // A server follows no folder out of its roots.
	Warn     func(message string)
}

// Bring implements [Placement]. It has a session follow its folder, if that has been renamed.
func (l Local) Bring(_ context.Context, _ string, log workspace.Log, wanted string, _ bool) error {
	s := log.State()
	dir, found := l.renamed(s, wanted)
	if !found {
		return nil
	}
	if err := log.Record(session.WorkspaceMoved{Dir: dir}); err != nil {
		return err
	}
	l.Warn(fmt.Sprintf("the session's folder has moved from %s, so it now works in %s", s.Settings.Dir, dir))
	return nil
}

// renamed gives the new path of a session's folder, if that has been renamed.
func (l Local) renamed(s state.State, wanted string) (dir string, found bool) {
	old, identity := s.Settings.Dir, s.Folder
	isAt := func(path string) bool { return identity != "" && workspace.Identity(path) == identity }
	if s.Seq == 0 || wanted == old || isAt(old) {
		return "", false
	}
	if wanted != "" {
		files, err := l.Folders.Archive.Open(wanted)
		if err != nil {
			return "", false
		}
		// A move to another file system makes a new folder, so there is only the caller's word. An undo checks the contents anyway.
		_, err = os.Stat(old)
		return files.Dir(), isAt(files.Dir()) || errors.Is(err, os.ErrNotExist)
	}
	if identity == "" {
		return "", false
	}
	cwd, _ := os.Getwd() // The current folder is only a hint.
	dir, found = workspace.FindAbove(identity, workspace.RealPaths(cwd)...)
	if !found && workspace.Identity(old) == "" { // A folder that has taken the old one's place keeps the session.
		dir, found = workspace.FindRenamed(old, identity)
	}
	return dir, found && (!l.IsServer || l.Folders.Serves(dir))
}

// IsHere implements [Placement].
func (l Local) IsHere(s state.State) bool {
	_, found := l.renamed(s, "")
	return !found
}

// StandIn implements [Placement].
func (Local) StandIn(dir string) string { return dir }

// Prefer implements [Placement].
func (Local) Prefer(context.Context, string) error { return nil }

// Sweep implements [Placement].
func (Local) Sweep(context.Context) error { return nil }
