// Package place says where sessions' folders are: under a server's roots, made by belay, renamed, or on another
// node of a cluster. It records a move in a log that its caller owns, and never claims a session or runs a turn.
package place

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// Placement keeps sessions with their folders, on one machine ([Local]) or on several ([Cluster]).
type Placement interface {
	// Bring has a session's folder be on this machine, at the path that its log says. Wanted is the folder that the
	// caller has named, if any. A visit is for work on the files, and leaves the session's turns where they run.
	Bring(ctx context.Context, id string, log workspace.Log, wanted string, visit bool) error

	// IsHere reports whether a session's folder is, as far as this machine knows, where its log says.
	IsHere(state.State) bool

	// StandIn gives a folder by which to judge the settings of a session that works in dir, which another machine may have.
	StandIn(dir string) string

	// Prefer has a session's turns run on this machine.
	Prefer(ctx context.Context, id string) error

	// Sweep removes this machine's copies of the workspaces whose sessions were deleted on another.
	Sweep(ctx context.Context) error
}

// Folders knows which folders belay has made, and which others a server may work in.
type Folders struct {
	Archive *workspace.Archive
	Parent  string   // The workspaces that belay makes are in this real path.
	Roots   []string // A server's requests may choose folders under these real paths.
}

// New names a workspace for belay to make. The name is not a session's ID, since a fork may outlive the session there.
func (f Folders) New() string { return filepath.Join(f.Parent, store.NewID()) }

// Made reports whether a folder is one of this home's own workspaces.
func (f Folders) Made(dir string) bool { return filepath.Dir(dir) == f.Parent }

// Make creates a workspace that [Folders.New] has named, and then calls use. If that first use fails, the workspace is removed.
func (f Folders) Make(dir string, use func() error) error {
	if _, err := os.Stat(dir); err == nil || !f.Made(dir) {
		return use()
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	err := use()
	if err != nil {
		_ = os.Remove(dir) // The folder stays if anything was written in it.
	}
	return err
}

// Own gives this home's path for a workspace that belay has made, perhaps under another home of the cluster. For any other it gives "".
func (f Folders) Own(dir string) string {
	if f.Made(dir) {
		return dir
	}
	name := filepath.Base(dir)
	inOtherHome := f.Archive.Shared && filepath.Base(filepath.Dir(dir)) == "workspaces" && store.IsNewID(name)
	if !inOtherHome || f.Reach(dir) != "" {
		return ""
	}
	return filepath.Join(f.Parent, name)
}

// Reach gives the real path of a folder, which need not exist yet, if it is under a root and outside belay's home. Otherwise it gives "".
func (f Folders) Reach(dir string) string {
	if !filepath.IsAbs(dir) && len(f.Roots) > 0 {
		dir = filepath.Join(f.Roots[0], dir)
	}
	files, err := f.Archive.Open("/")
	if err == nil {
		dir, err = files.Resolve(dir)
	}
	holds := func(root string) bool { return sandbox.Holds(root, dir) }
	if err != nil || !slices.ContainsFunc(f.Roots, holds) || holds(filepath.Dir(f.Parent)) {
		return ""
	}
	return dir
}

// Serves reports whether a server may act in a workspace.
func (f Folders) Serves(dir string) bool { return f.Reach(dir) != "" || f.Own(dir) != "" }

// RemoveAll is [os.RemoveAll] for a folder that may hold read-only folders, as Go's module cache does.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // The second removal reports what is left.
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// Real gives the real path of a workspace that a person has named.
func Real(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", fmt.Errorf("%w workspace: %w", session.ErrInvalid, err)
	}
	return dir, nil
}
