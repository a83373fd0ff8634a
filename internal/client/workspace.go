package client

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/internal/workspace/saved"
)

func (c *Client) saved() saved.Home { return saved.In(c.paths.Home) }

// objects gives what is saved for a session. It reads nothing yet.
func (c *Client) objects(id string) *checkpoint.Objects {
	return c.objectsIn(c.saved().Session(id), id)
}

func (c *Client) objectsIn(folder *saved.Folder, id string) *checkpoint.Objects {
	return checkpoint.NewObjects(checkpoint.Storage{Session: id, Folder: folder, Database: c.store, Shared: c.node != nil})
}

// scansFolder differs in a cluster, where the objects that its stamps vouch for are in the database.
func (c *Client) scansFolder(dir string) *saved.Folder {
	if c.node != nil {
		dir = "cluster " + dir
	}
	return c.saved().Scans(dir)
}

func (c *Client) scans(id string, files sandbox.Files) *checkpoint.Workspace {
	return &checkpoint.Workspace{
		Objects: c.objectsIn(c.scansFolder(files.Dir()), id), Files: files, Limits: c.opts.Limits, Private: c.private, Excludes: c.excludes(),
	}
}

func (c *Client) excludes() func() string {
	return sync.OnceValue(func() string { return workspace.Excludes(c.env) })
}

func (c *Client) rules(files sandbox.Files) *checkpoint.Rules {
	return &checkpoint.Rules{Files: files, Excludes: c.excludes()}
}

func (c *Client) repo(dir string) git.Repo { return git.Repo{Dir: dir, Env: c.personalEnv} }

// filesAt gives this machine's files as a workspace sees them.
func (c *Client) filesAt(dir string) (*local.Sandbox, error) {
	return local.New(local.Options{Dir: dir, Env: c.personalEnv})
}

// private gives the real paths of all that is never saved or copied.
func (c *Client) private() []string { return append(c.ownFolders(), c.keyStores()...) }

func (c *Client) ownFolders() []string { return realPaths([]string{c.paths.Home, c.paths.Config}) }

func (c *Client) keyStores() []string { return realPaths(sandbox.Credentials(c.personalEnv)) }

func realPaths(paths []string) (real []string) {
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		real = append(real, path)
	}
	return real
}

var errNoWatch = errors.New("watch = false in config.toml")

// recorder gives the way in which a session's changes reach its log. It touches no file yet, and knows of no sandbox.
func (c *Client) recorder(id, dir string) (*workspace.Recorder, error) {
	files, err := c.filesAt(dir)
	if err != nil {
		return nil, err
	}
	return &workspace.Recorder{
		Journal: journal.New(c.life, journal.Options{Objects: c.objects(id), Rules: c.rules(files), Own: c.ownFolders, Keys: c.keyStores}),
		Scans:   c.scans(id, files), Alone: c.own(dir) != "",
		Busy:     func() bool { return false },
		Watching: func(context.Context) error { return errNoWatch },
	}, nil
}

// writeWatcher gives what a session's commands are to report their writes to, if anything.
func writeWatcher(cfg *config.Config, r *workspace.Recorder) sandbox.Watcher {
	if r == nil || cfg.NoWatch {
		return nil
	}
	return r.Journal
}

// trim keeps all that is saved within its budget, once some folders may have grown.
func (c *Client) trim(cfg *config.Config, folders ...*saved.Folder) {
	tracked := func(dir string) func(string) bool {
		files, err := c.filesAt(dir)
		if err != nil {
			return func(string) bool { return false }
		}
		rules := c.rules(files)
		return func(path string) bool { return rules.Tracks(path, false) }
	}
	c.saved().Trim(cmp.Or(cfg.UndoBudget, saved.DefaultBudget), tracked, folders...)
}
