package turn

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/replica"
	"github.com/belay/belay/session"
)

// Workspace takes checkpoints. It is a [checkpoint.Workspace] or, for a remote sandbox, a [replica.Replica].
type Workspace interface {
	Scan(ctx context.Context, only string) (checkpoint.Hash, error)
	Covers(path string) bool
}

// remote gives nil unless the sandbox is on another machine.
func (p Parts) remote() *replica.Replica {
	r, _ := p.Workspace.(*replica.Replica)
	return r
}

// staysInSandbox reports whether all that a call changes is changed in the sandbox, and not by a program beside belay.
func (j job) staysInSandbox() bool {
	a := j.action
	return !j.followed && (a.Foreign || a.Command != "" || a.Change != nil || a.Task != nil || j.Tool == "job")
}

// owesSync reports whether a remote sandbox may hold changes that would go with it. A turn parks only
// once a look finds no news, so a command that never stops writing gets one look and no more.
func (c *checkpoints) owesSync(parking bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.remote()
	return r != nil && r.Opened() && (!parking || !c.lastSync)
}

// sync is the pass for a remote sandbox. What comes back from there is the agent's work, whenever it
// was done. What has changed here is the person's, unless a call may have acted here.
func (c *checkpoints) sync(ctx context.Context, r *replica.Replica, only string, b session.CheckpointTaken) error {
	was, began := c.State().Workspace, time.Now()
	unsettled := b.Unsettled || was.Unsettled > 0 && !c.ending && c.Sandbox.Busy()
	s, err := r.Sync(ctx)
	if errors.Is(err, checkpoint.ErrUncovered) && !r.Opened() {
		return c.skip(err) // and no sandbox can be made
	} else if s.Before == (checkpoint.Hash{}) {
		return err
	}
	here := session.CheckpointTaken{Tree: s.Before.String(), By: session.ByPerson, Unsettled: was.Unsettled > 0}
	if here.Tree != was.Tree {
		shared, sharedErr := c.sharedSince(ctx, c.last)
		if shared || sharedErr != nil || was.Unsettled > 0 && c.last.IsZero() { // the last owner may have died in a sync
			here.By = session.Uncertain
		} else if c.actedHere {
			here.By, here.Call = session.ByAgent, b.Call
		}
	}
	c.last, c.lastSync, c.actedHere = began, c.ending, c.actedHere && c.running > 0
	there := session.CheckpointTaken{Tree: s.After.String(), By: session.ByAgent, Call: b.Call, Unsettled: unsettled}
	if b.Call != "" && only != "" && !r.Covers(only) {
		there.Missed = []string{checkpoint.Quote(only)}
	}
	return cmp.Or(c.Record(here), c.Record(there), c.Record(session.SandboxDiverged{Refused: s.Refused, Large: s.Large}), err)
}
