package replica

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

// remote is a machine, and what is known of its workspace.
type remote struct {
	Machine
	local *checkpoint.Workspace

	base   files // Both sides held this after the last sync.
	there  files // The machine held this when it was last listed, or has been sent it since.
	stamps map[string]stamp
	quiet  int64 // This is the machine's Changes when it was last listed, or -1 if files could still change unseen.
	news   Synced
	git    history
}

func newRemote(m Machine, local *checkpoint.Workspace) *remote {
	return &remote{Machine: m, local: local, base: files{}, there: files{}, stamps: map[string]stamp{}, quiet: m.Changes()}
}

// Synced is the outcome of a sync.
type Synced struct {
	// Before and After are the local workspace without and with what came back.
	Before, After checkpoint.Hash

	Refused []string // The change to these paths was taken back on the machine.
	Large   []string // These files have grown too large to come back.
}

// syncTimeout bounds a sync with a machine that still answers, but ever more slowly.
const syncTimeout = 15 * time.Minute

// Scan scans the whole of the local workspace.
func (r *Replica) Scan(ctx context.Context) (checkpoint.Hash, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.opts.Local.Scan(ctx, "")
}

// Covers reports whether a scan would hold a file of the other machine.
func (r *Replica) Covers(real string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	rel, inside := sandbox.Below(r.opts.Dir, real)
	m := r.open.Load()
	return inside && r.opts.Local.Covers(path.Join(r.opts.Host.Dir(), rel)) && (m == nil || !m.there.leavesOut(rel))
}

// Opened reports whether there is a machine.
func (r *Replica) Opened() bool { return r.open.Load() != nil }

// Sync brings back what has changed on the machine, if there is one, and sends it what has changed here.
// If it fails once the local workspace has been read, Before and After are still set.
func (r *Replica) Sync(ctx context.Context) (s Synced, err error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.open.Load()
	if m == nil {
		s.Before, err = r.opts.Local.Scan(ctx, "")
		s.After = s.Before
		return s, err
	}
	s, err = r.exchange(ctx, m)
	s.Refused, s.Large = m.news.Refused, m.news.Large
	m.news = Synced{}
	return s, err
}

// Level is [Replica.Sync] for a caller that records nothing. It leaves the refused and large paths for the next sync to report.
func (r *Replica) Level(ctx context.Context) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.open.Load(); m != nil {
		_, err = r.exchange(ctx, m)
	}
	return err
}

func (r *Replica) exchange(ctx context.Context, m *remote) (s Synced, err error) {
	if err = m.refresh(ctx); err == nil {
		err = r.scan(ctx, "")
	}
	if err == nil {
		s.Before = r.tree
		err = r.pull(ctx, m)
		s.After = r.tree
	}
	if err == nil {
		err = m.push(ctx, r.here)
	}
	if err == nil {
		err = m.pushGit(ctx)
	}
	if err != nil {
		err = fmt.Errorf("the workspace and its remote copy could not be synced: %w", err)
	}
	return s, err
}

// pull makes the changes one at a time, so that a file which the person has saved
// just then, or whose name this file system cannot hold, does not cost the others.
func (r *Replica) pull(ctx context.Context, m *remote) error {
	changes, refused := incoming(m.base, r.here, m.there, r.protected())
	failed := files{}
	for _, c := range removalsFirst(changes) {
		// What stands in a folder's way may be a link whose name differs only in case.
		if !failed.leavesOut(c.Path) && m.local.Apply(ctx, r.opts.Host.Dir(), []checkpoint.Change{c}) != nil {
			failed[c.Path] = checkpoint.Entry{Kind: checkpoint.Unreadable}
			refused = append(refused, c.Path)
		}
	}
	if gitChanged := m.pullGit(ctx); gitChanged || len(changes) > 0 {
		if err := errors.Join(r.scan(context.WithoutCancel(ctx), ""), ctx.Err()); err != nil {
			return err
		}
	}
	m.news.Refused = append(m.news.Refused, refused...)
	return nil
}

// protected gives a test for the paths from which a program on this machine takes settings, code or keys.
func (r *Replica) protected() func(string) bool {
	var private []string
	return func(rel string) bool {
		if private == nil {
			private = r.opts.Local.Private()
		}
		full := strings.ToLower(path.Join(r.opts.Host.Dir(), rel))
		return slices.ContainsFunc(strings.Split(rel, "/"), policy.Controls) || slices.ContainsFunc(private, func(dir string) bool {
			return sandbox.Holds(strings.ToLower(dir), full) && !sandbox.Holds(dir, r.opts.Host.Dir())
		})
	}
}

// scan brings tree and here up to date.
func (r *Replica) scan(ctx context.Context, only string) error {
	tree, err := r.opts.Local.Scan(ctx, only)
	if err != nil || tree == r.tree {
		return err
	}
	all, err := r.opts.Local.Diff(ctx, checkpoint.Hash{}, tree)
	if err != nil {
		return err
	}
	r.tree, r.here = tree, make(files, len(all))
	for _, c := range all {
		isGit := checkpoint.RoleOf(c.Path).Role != checkpoint.NotGit
		if checkpoint.Outside(c.Path) || isGit && path.Base(c.Path) != ".git" {
			continue
		} else if isGit {
			c.After = checkpoint.Entry{Kind: checkpoint.Git} // A repository does not travel as files.
		}
		// Setuid and its like do not travel.
		c.After.Mode = c.After.Mode.Perm()
		r.here[c.Path] = c.After
	}
	return nil
}

// sendLocalChanges sends what has changed at a local path, or anywhere, if that can overwrite nothing.
// It serves a read, which is better stale than failed.
func (r *Replica) sendLocalChanges(m *remote, only string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if was := r.tree; m.quiet == m.Changes() && r.scan(ctx, only) == nil && r.tree != was {
		_ = m.push(ctx, r.here)
	}
}
