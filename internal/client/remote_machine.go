package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	recipe "github.com/belay/belay/deploy/daytona"
	"github.com/belay/belay/internal/sandbox/daytona"
	"github.com/belay/belay/internal/sandbox/remote"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/replica"
	"github.com/belay/belay/session"
)

const (
	deleteTimeout = 30 * time.Second

	rebuiltNote = "The remote sandbox was deleted, and is rebuilt from the workspace's files and commits. " +
		"Running commands, ignored dependency and build folders, git's config, an unfinished rebase and files outside the workspace may be gone."
)

// machine is the way to one session's remote sandboxes.
type machine struct {
	client  *Client
	session string
	name    string // that they all start with
	def     config.Sandbox
	offline bool
}

func (m machine) folder() string { return path.Join(m.def.Dir, m.name) }

func (m machine) daytona() daytona.Client { return daytona.Client{URL: m.def.URL, Key: m.def.Token} }

func (m machine) options() remote.Options {
	daemon := remote.Daemon{URL: m.def.URL, Token: m.def.Token}
	if n := m.client.node; n != nil { // a session's folder is the same whichever node runs it
		daemon.Fence = n.Check
	}
	return remote.Options{Daemon: daemon, Folder: m.folder()}
}

// machineName is the same whenever a session asks, since its model knows the folder.
// No other session has it, here or in another installation that shares the daemon.
func (c *Client) machineName(id string) (string, error) {
	salt, err := keptName(saltFile(c.paths.Home))
	if c.node != nil {
		salt = c.node.salt
	}
	return "belay-" + store.Hash([]byte(salt + id))[:16], err
}

func saltFile(home string) string { return filepath.Join(home, "sandboxes", "salt") }

// keptName gives a random name that stays the same for a file.
func keptName(file string) (string, error) {
	name, err := os.Readlink(file) // a link is made whole or not at all
	if errors.Is(err, fs.ErrNotExist) {
		_ = os.MkdirAll(filepath.Dir(file), 0o700)
		_ = os.Symlink(NewID()+NewID(), file) // another process may have come first
		name, err = os.Readlink(file)
	}
	return name, err
}

func (c *Client) sandboxesDir() string { return filepath.Join(c.paths.Home, "sandboxes") }

// hint is a file that exists while a session's log may hold an open sandbox, so that a server need not read every log.
func (c *Client) hint(id string) string { return filepath.Join(c.sandboxesDir(), id+".open") }

// open makes a sandbox for the running turn, after recording how to delete it.
func (m machine) open(ctx context.Context) (replica.Machine, error) {
	found, running := m.client.owned.Load(m.session)
	if !running {
		return nil, session.ErrNoTurn
	}
	l := &lease{machine: m, log: found.(*turn.Owner).Log, opened: session.SandboxOpened{Sandbox: m.def.Name, ID: m.folder()}, stop: func() {}}
	if m.def.Daytona {
		l.opened.ID = m.name + "-" + NewID()
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := os.WriteFile(m.client.hint(m.session), nil, 0o600); err != nil {
		return nil, err
	}
	if err := l.log.Do(context.WithoutCancel(ctx), l.opened); err != nil {
		return nil, err
	}
	if err := l.connect(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// lease is a sandbox that is deleted when it is closed.
type lease struct {
	*remote.Sandbox // nil if it could not be reached
	machine
	log    *turn.Log
	opened session.SandboxOpened
	stop   func()
}

func (l *lease) connect(ctx context.Context) (err error) {
	opts := l.options()
	if l.def.Daytona {
		spec := daytona.Spec{Name: l.opened.ID, Snapshot: l.def.Snapshot, Dockerfile: recipe.Dockerfile, Target: l.def.Target, Offline: l.offline}
		if l.def.Image != "" {
			spec.Dockerfile = "FROM " + l.def.Image + "\n"
		}
		d, err := l.daytona().Create(ctx, spec)
		if l.log.Hold(d.Secrets); err != nil {
			return err
		}
		alive, stop := context.WithCancel(context.WithoutCancel(ctx))
		go l.daytona().KeepAlive(alive, d)
		l.stop, opts.Daemon, opts.Starting = stop, remote.Daemon{URL: d.URL, Token: d.Token, Header: d.Header}, time.Minute
	}
	l.Sandbox, err = remote.Open(ctx, opts)
	return err
}

// Close only warns of a sandbox that it cannot delete: the turn's work stands, and the next owner tries again.
func (l *lease) Close() error {
	l.stop()
	note, closed := "", false
	if l.Sandbox != nil {
		note, closed = rebuiltNote, l.Sandbox.Close() == nil
	}
	ctx := context.WithoutCancel(l.client.life)
	if l.def.Daytona || !closed {
		if err := l.delete(ctx, l.opened.ID); err != nil {
			l.client.undeleted(l.opened, err)
			return nil
		}
	}
	return l.client.closed(ctx, l.session, l.log, l.opened, note)
}

func (m machine) delete(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	if m.def.Daytona {
		return m.daytona().Delete(ctx, id)
	}
	opts := m.options()
	opts.Folder = id // the config may name another dir by now
	return remote.Remove(ctx, opts)
}

func (c *Client) undeleted(opened session.SandboxOpened, why error) {
	c.opts.Warn(c.redactor.Text(fmt.Sprintf("%s in sandbox %s could not be deleted: %v", opened.ID, opened.Sandbox, why)))
}

func (c *Client) closed(ctx context.Context, id string, log *turn.Log, opened session.SandboxOpened, note string) error {
	err := log.Do(ctx, session.SandboxClosed{Sandbox: opened.Sandbox, ID: opened.ID, Note: note})
	if len(log.State().Sandboxes) == 0 {
		_ = os.Remove(c.hint(id)) // a fork has none
	}
	return err
}

// reap deletes the sandboxes that a session's earlier owners left. The caller owns it.
func (c *Client) reap(ctx context.Context, id string, log *turn.Log) {
	for _, opened := range log.State().Sandboxes {
		m := machine{client: c, session: id}
		cfg, _, err := c.config(c.paths.Home) // the workspace may be gone, and only the user's config names sandboxes
		if err == nil {
			m.name, err = c.machineName(id)
		}
		// A fork's or an import's log names sandboxes that are another session's.
		if err == nil && strings.HasPrefix(path.Base(opened.ID), m.name) {
			if m.def, err = cfg.Sandbox(opened.Sandbox); err == nil {
				err = m.delete(ctx, opened.ID)
			}
		}
		if err == nil {
			err = c.closed(ctx, id, log, opened, rebuiltNote)
		}
		if err != nil {
			c.undeleted(opened, err)
		}
	}
}

// reapLocked is reap for one who holds a session's lock and has not read its log, which may be damaged.
func (c *Client) reapLocked(ctx context.Context, id string) {
	if _, err := os.Stat(c.hint(id)); err != nil && c.node == nil { // another node may have it
		return
	}
	if log, err := turn.Load(ctx, c.store, c.redactor, id); err == nil {
		if c.reap(ctx, id, log); len(log.State().Sandboxes) == 0 {
			_ = os.Remove(c.hint(id))
		}
	}
}

// reapAll deletes the sandboxes of every session that has no owner.
func (c *Client) reapAll(ctx context.Context) {
	hints, _ := os.ReadDir(c.sandboxesDir()) // there may never have been one
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, hint := range hints {
		if id, ok := strings.CutSuffix(hint.Name(), ".open"); ok {
			wg.Go(func() {
				if release, err := c.store.Own(ctx, id); err == nil {
					defer release()
					c.reapLocked(ctx, id)
				}
			})
		}
	}
}
