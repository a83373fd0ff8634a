package turn

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// warmAfter lets a turn's first request go out before the workspace is read.
const warmAfter = 25 * time.Millisecond

// checkpoints takes one turn's. Its subagents share it, so that their changes are the turn's.
type checkpoints struct {
	*turn
	warm     *time.Timer
	warmed   chan struct{} // closed once the scan that warm starts has ended
	stopWarm func()

	changing sync.Mutex // held by a call of write or edit

	mu      sync.Mutex // guards the workspace and all below
	running int        // calls that write
	family  []string   // the subagents' sessions
	looked  bool       // whether off is known
	off     error      // why there are none in this turn
	told    bool       // whether the log says so
	ending  bool       // the commands that are running are about to be stopped
	last    time.Time  // when the last pass over the whole workspace began; zero before the first

	actedHere bool // since the last pass, a call may have changed files beside a remote sandbox
	lastSync  bool // the last pass over a remote sandbox was before letting go
}

func (t *turn) newCheckpoints(ctx context.Context) *checkpoints {
	c := &checkpoints{turn: t, warmed: make(chan struct{})}
	if t.Workspace == nil {
		c.looked, c.off = true, errors.New("checkpoints are off")
		return c
	}
	// While the model thinks, hash and store the files, so that a pass need only look at their stamps.
	ctx, c.stopWarm = context.WithCancel(ctx)
	c.warm = time.AfterFunc(warmAfter, func() {
		defer close(c.warmed)
		defer catch(&c.off)
		c.scanFirst(ctx)
	})
	return c
}

func (c *checkpoints) scanFirst(ctx context.Context) {
	// Any other failure comes again in the pass, which reports it.
	if _, err := c.Workspace.Scan(ctx, ""); errors.Is(err, checkpoint.ErrUncovered) {
		c.off = err
	}
}

// settle waits for the scan that warms the workspace, and reports whether there was one.
func (c *checkpoints) settle() (scanned bool) {
	if scanned = c.warm != nil && !c.warm.Stop(); scanned {
		<-c.warmed
	}
	c.warm = nil
	return scanned
}

// uncovered says why a call could not be undone, if it could not.
func (c *checkpoints) uncovered(j job) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.looked && !c.settle() && c.last.IsZero() {
		c.scanFirst(c.writing)
	}
	switch c.looked = true; {
	case c.off != nil:
		return c.off.Error()
	case j.action.Change != nil && !c.Workspace.Covers(j.path):
		return "checkpoints leave that file out"
	}
	return ""
}

func (c *checkpoints) adopt(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.family = append(c.family, id)
}

// before is the pass that comes before a call that writes, and then the record of its start.
func (c *checkpoints) before(ctx context.Context, j job, start func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle()
	only := j.changes()
	if c.last.IsZero() {
		only = "" // so that a turn starts from a whole picture
	}
	found := session.CheckpointTaken{By: session.ByPerson}
	if c.running > 0 {
		found.By = session.ByAgent
	}
	err := c.pass(ctx, only, found)
	if err == nil {
		err = start()
	}
	if err == nil {
		c.running++
		c.actedHere = c.actedHere || !j.staysInSandbox()
	}
	return err
}

// begun stands in for before, when it is too late to tell the call's changes from earlier ones.
func (c *checkpoints) begun() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running++
}

// after is the pass that follows a call, even one that was interrupted.
func (c *checkpoints) after(j job, unsettled bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running--
	return c.pass(c.writing, j.changes(), session.CheckpointTaken{By: session.ByAgent, Call: j.ID, Unsettled: unsettled})
}

// lastLook is for commands that were left running, which end when the session is let go.
func (t *turn) lastLook(parking bool) error {
	c, s := t.checkpoints, t.State()
	if s.Workspace.Unsettled == 0 && !c.owesSync(parking) || t.parent != nil {
		return nil
	}
	if c.settle(); c.off != nil {
		return nil
	}
	c.ending = parking || len(s.Queue) == 0
	defer func() { c.ending = false }()
	return c.pass(c.writing, "", session.CheckpointTaken{By: session.Uncertain})
}

func (c *checkpoints) close() {
	if c.stopWarm != nil {
		c.stopWarm()
	}
	c.settle()
}

// changes gives the one file that a call writes, or "" if it could be any.
func (j job) changes() string {
	if j.action.Change == nil || j.followed || j.action.Foreign {
		return ""
	}
	return j.path
}

// pass records what has changed, and by whom if that is certain.
func (c *checkpoints) pass(ctx context.Context, only string, b session.CheckpointTaken) error {
	if r := c.remote(); r != nil {
		return c.sync(ctx, r, only, b)
	}
	was, began := c.State().Workspace, time.Now()
	// Asked first, since a command may write and end while we look.
	b.Unsettled = b.Unsettled || was.Unsettled > 0 && (only != "" || !c.ending && c.Sandbox.Busy())
	var tree checkpoint.Hash
	err := c.off
	if err == nil {
		tree, err = c.Workspace.Scan(ctx, only)
	}
	switch {
	case c.off != nil || errors.Is(err, checkpoint.ErrUncovered):
		return c.skip(err)
	case err != nil:
		return err
	}
	b.Tree = tree.String()
	ownFile := b.Call != "" && only != ""
	if ownFile && !c.Workspace.Covers(only) {
		b.Missed = []string{checkpoint.Quote(only)}
	}
	if b.Tree != was.Tree && !ownFile {
		shared, err := c.sharedSince(ctx, c.last)
		if err != nil {
			return err
		} else if shared || was.Unsettled > 0 {
			b.By = session.Uncertain
		}
	}
	if only == "" {
		c.last = began
	}
	return c.Record(b)
}

func (c *checkpoints) skip(why error) error {
	if c.off, c.looked = why, true; c.told {
		return nil
	}
	c.told = true
	return c.Record(session.CheckpointSkipped{Reason: why.Error()})
}

// sharedSince reports whether another session may have written to the workspace since a pass of this turn.
func (c *checkpoints) sharedSince(ctx context.Context, since time.Time) (bool, error) {
	if since.IsZero() {
		return false, nil
	}
	writers, err := c.log.store.Writers(ctx, sandbox.Host(c.Sandbox).Dir(), since)
	return slices.ContainsFunc(writers, func(w store.Writer) bool {
		if w.ID == c.log.id || slices.Contains(c.family, w.ID) {
			return false
		}
		owned, err := c.log.store.Owned(ctx, w.ID)
		return w.Since || owned || err != nil
	}), err
}
