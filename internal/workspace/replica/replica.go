// Package replica keeps a copy of a workspace on another machine. It may not write to a log.
//
// The folder on this machine stays the session's workspace, so checkpoints, undo
// and forks know nothing of the copy, and it can be thrown away and made again.
// The other machine is not trusted: what comes from it is bounded, and is written
// only where this side has not changed, never in a .git or a .belay.
// Commits, refs and the index travel apart from the files, as data.
package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
)

// Machine is a remote sandbox, with an empty workspace at first.
type Machine interface {
	sandbox.Sandbox

	// Exec runs a bash script in the workspace, and gives what it prints, up to a limit.
	Exec(ctx context.Context, script string, input []byte, limit int64) ([]byte, error)

	// Changes stays the same for as long as no file is written and no command starts or ends.
	Changes() int64
}

// Options configures a [Replica].
type Options struct {
	Local *checkpoint.Workspace // Nothing else may use it.
	Host  sandbox.Sandbox       // This is the sandbox of this machine, and is closed with the replica.
	Dir   string                // This will be the workspace's path on the other machine.
	Env   []string              // Env is used to find git, and the name under which the user commits.

	// Passed holds the only variables of this machine that commands get there, as KEY=value.
	Passed []string

	// Outputs is the folder of this machine that holds the session's long outputs. Calls find a copy in [Replica.Outputs].
	Outputs string

	// Open is called when a machine is first needed.
	Open func(context.Context) (Machine, error)
}

// Replica is the sandbox of a session that runs on another machine.
type Replica struct {
	opts Options

	opening sync.Mutex // opening guards the next four fields.
	turn    context.Context
	fail    func(error)
	failed  error // failed says why this turn has no machine.
	extras  []extra
	open    atomic.Pointer[remote]

	outputs outputs

	mu   sync.Mutex // mu guards the local workspace, and what is in open.
	tree checkpoint.Hash
	here files // This is tree, flattened.
}

var _ sandbox.Sandbox = (*Replica)(nil)

var errClosed = fmt.Errorf("the sandbox is closed: %w", os.ErrClosed)

// New returns a replica. It opens no machine yet.
func New(opts Options) *Replica {
	return &Replica{opts: opts, turn: context.Background(), fail: func(error) {}, outputs: outputs{began: time.Now()}}
}

// Attach ties the opening of a machine to a turn, since some of the calls that can
// set it off have no context: it stops when ctx ends, and its failure is given to fail.
func (r *Replica) Attach(ctx context.Context, fail func(error)) {
	r.opening.Lock()
	defer r.opening.Unlock()
	r.turn, r.fail = ctx, fail
	if !errors.Is(r.failed, errClosed) {
		r.failed = nil
	}
}

// machine gives the machine, after opening it and filling its workspace if need be.
func (r *Replica) machine() (*remote, error) {
	if m := r.open.Load(); m != nil {
		return m, nil
	}
	r.opening.Lock()
	defer r.opening.Unlock()
	if m := r.open.Load(); m != nil || r.failed != nil {
		return m, r.failed
	}
	m, err := r.build(r.turn)
	if err != nil {
		r.failed = fmt.Errorf("the remote sandbox could not be made: %w", err)
		r.fail(r.failed)
		return nil, r.failed
	}
	r.open.Store(m)
	return m, nil
}

func (r *Replica) build(ctx context.Context) (*remote, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.scan(ctx, ""); err != nil {
		return nil, err
	}
	machine, err := r.opts.Open(ctx)
	if err != nil {
		return nil, err
	}
	m := newRemote(machine, r.opts.Local)
	m.git.Repo = git.Find(r.opts.Host.Dir(), r.opts.Env)
	if err = m.push(ctx, r.here); err == nil {
		err = m.sendGit(ctx)
	}
	for _, e := range r.extras {
		if err == nil {
			err = m.sendExtra(ctx, e)
		}
	}
	if err != nil {
		return nil, errors.Join(err, machine.Close())
	}
	return m, nil
}

// Dir is the real path of the workspace on the other machine.
func (r *Replica) Dir() string { return r.opts.Dir }

// Host gives the sandbox for what must stay on this machine. See [sandbox.Host].
func (r *Replica) Host() sandbox.Sandbox { return r.opts.Host }

// Scratch implements [sandbox.Scratch]. It covers the machine's /tmp, except for a folder there that holds the workspace.
func (r *Replica) Scratch(real string) bool {
	rel, inTmp := sandbox.Below("/tmp", real)
	top, _, _ := strings.Cut(rel, "/")
	return inTmp && !sandbox.Holds("/tmp/"+top, r.opts.Dir)
}

// Resolve maps a path in the local workspace to its remote twin, so that rules and prompts that name local paths still hold.
func (r *Replica) Resolve(name string) (string, error) {
	m, err := r.machine()
	if err != nil {
		return "", err
	}
	if sandbox.Holds(r.Outputs(), name) {
		if err := r.sendOutputs(context.Background(), m, name); err != nil {
			return "", err
		}
	}
	theirs := sandbox.Holds(path.Dir(r.opts.Dir), name)
	if rel, ours := sandbox.Below(r.opts.Host.Dir(), name); ours && !theirs {
		name = "./" + rel
	}
	return m.Resolve(name)
}

// Open implements [sandbox.Files]. It shows what the person has changed since the last sync.
func (r *Replica) Open(real string) (fs.File, error) {
	m, err := r.machine()
	if err != nil {
		return nil, err
	}
	if rel, inside := sandbox.Below(r.opts.Dir, real); inside {
		twin := path.Join(r.opts.Host.Dir(), rel)
		if info, err := os.Lstat(twin); err != nil || !info.IsDir() {
			r.sendLocalChanges(m, twin)
		}
	}
	return m.Open(real)
}

// WriteFile implements [sandbox.Files].
func (r *Replica) WriteFile(real string, data []byte) error {
	m, err := r.machine()
	if err != nil {
		return err
	}
	return m.WriteFile(real, data)
}

// Start implements [sandbox.Sandbox].
func (r *Replica) Start(ctx context.Context, cmd sandbox.Command) (sandbox.Process, error) {
	m, err := r.machine()
	if err != nil {
		return nil, err
	}
	if err := r.sendOutputs(ctx, m, cmd.Script); err != nil {
		return nil, err
	}
	cmd.Env = slices.Concat(r.opts.Passed, cmd.Env)
	return m.Start(ctx, cmd)
}

// Busy implements [sandbox.Sandbox].
func (r *Replica) Busy() bool {
	m := r.open.Load()
	return m != nil && m.Busy()
}

// Close gives up the machine, with whatever has changed there since the last sync.
func (r *Replica) Close() error {
	r.opening.Lock()
	defer r.opening.Unlock()
	r.failed = errClosed
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.open.Swap(nil); m != nil {
		return errors.Join(r.opts.Host.Close(), m.Close())
	}
	return r.opts.Host.Close()
}
