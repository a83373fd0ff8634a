package workspace

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// maxLeftOut bounds the folders that an event names.
const maxLeftOut = 30

// scanReason says what is known at the moment of a scan.
type scanReason struct {
	call string
	only string // This is the real path of the only file that can have changed, if that is known.

	opens, closes bool // Work that only a scan can follow is about to start, or has just ended.
}

// inferring reports whether the agent may have changed files unseen since the last scan.
func (r *Recorder) inferring() bool { return r.unwatched > 0 || r.lingering }

func (r *Recorder) scan(ctx context.Context) (checkpoint.Hash, error) {
	if r.Remote != nil {
		return r.Remote.Scan(ctx)
	}
	return r.Scans.Scan(ctx, "")
}

// recordScan scans, records what it infers, and leaves in the log the tree that recovery from a crash would need.
func (r *Recorder) recordScan(ctx context.Context, log Log, p scanReason) error {
	wasInferring := r.inferring()
	if p.closes {
		r.unwatched--
	}
	// This is asked first, since a command may write and end during the scan.
	lingering := r.busy() && (r.Remote != nil || wasInferring && r.Watching(ctx) != nil)
	if wasInferring {
		p.only = ""
	}
	tree, err := r.scanAndInfer(ctx, log, p, wasInferring)
	if errors.Is(err, checkpoint.ErrUncovered) && (r.Remote == nil || !r.Remote.Opened()) {
		return r.skip(log, err, p.opens || wasInferring)
	} else if err != nil {
		r.lingering = wasInferring // The next scan must find what this scan could not.
		return err
	}
	r.base, r.journaled = tree, nil
	r.lingering, r.turn.scanned = lingering, true
	scanned := session.WorkspaceScanned{Unsettled: p.opens || r.inferring()}
	if scanned.Unsettled || r.Scans.Shared {
		scanned.Tree = tree.String()
	}
	if wasInferring && r.Remote == nil {
		leftOut := r.Scans.LeftOut()
		scanned.LeftOut = leftOut[:min(len(leftOut), maxLeftOut)]
	}
	return log.Record(scanned)
}

// scanAndInfer gives the workspace's tree, once it has recorded the agent's part in what has changed.
func (r *Recorder) scanAndInfer(ctx context.Context, log Log, p scanReason, inferring bool) (checkpoint.Hash, error) {
	if r.turn.off != nil {
		return checkpoint.Hash{}, r.turn.off
	} else if r.Remote != nil {
		return r.sync(ctx, log, p.call)
	}
	tree, err := r.Scans.Scan(ctx, p.only)
	if err == nil && inferring {
		err = r.infer(ctx, log, r.base, tree, inference{call: p.call, by: session.ByAgent, since: log.State().Seq})
	}
	return tree, err
}

// sync is scanAndInfer for a remote sandbox. What comes back from there is the agent's work, whenever it
// was done. What has changed here is the person's, unless a call may have acted here.
func (r *Recorder) sync(ctx context.Context, log Log, call string) (checkpoint.Hash, error) {
	s, syncErr := r.Remote.Sync(ctx)
	if s.Before == (checkpoint.Hash{}) {
		return s.Before, syncErr
	}
	found := inference{call: call, by: session.ByAgent, since: log.State().Seq}
	if r.actedHere {
		if err := r.infer(ctx, log, r.base, s.Before, found); err != nil {
			return s.Before, err
		}
	}
	r.actedHere = r.actedHere && r.unwatched > 0
	r.base, r.journaled = s.Before, nil
	if err := r.infer(ctx, log, s.Before, s.After, found); err != nil {
		return s.After, err
	}
	r.base = s.After
	return s.After, errors.Join(syncErr, log.Record(session.SandboxDiverged{Refused: s.Refused, Large: s.Large}))
}

// inference says who made the changes that a scan finds.
type inference struct {
	call  string
	by    session.Author
	since int64
}

// infer records what differs between two scans, except what the journal has recorded.
func (r *Recorder) infer(ctx context.Context, log Log, before, after checkpoint.Hash, in inference) error {
	if before == after || before == (checkpoint.Hash{}) {
		return nil
	}
	scans := checkpoint.NewObjects(r.Scans.Storage) // A remote sandbox may be using the objects of r.Scans.
	changes, err := scans.Infer(ctx, before, after)
	list := checkpoint.ListOf(slices.DeleteFunc(changes, r.isJournaled()))
	if checkpoint.Unavailable(err) {
		list = checkpoint.List{{Path: ".", Gap: "what changed cannot be told, since " + err.Error()}}
	} else if err != nil || len(list) == 0 {
		return err
	}
	for i := range list {
		list[i].Call = in.call
	}
	hash, err := r.Journal.Objects.KeepChanges(ctx, scans, list)
	if err != nil {
		return err
	}
	event := Describe(hash, list)
	event.Since, event.By, event.Inferred = in.since, in.by, in.by == session.ByAgent && !r.Alone
	return log.Record(event)
}

func (r *Recorder) isJournaled() func(checkpoint.Change) bool {
	known := map[string]bool{}
	for _, path := range r.journaled {
		known[path] = true
	}
	return func(c checkpoint.Change) bool {
		for dir := c.Path; dir != ""; dir = checkpoint.Parent(dir) {
			if known[dir+"/"] {
				return true
			}
		}
		// To a scan, a folder that it leaves out has changed whenever something in it has.
		seenWithin := c.After.Kind == checkpoint.Ignored && slices.ContainsFunc(r.journaled, func(path string) bool { return checkpoint.Parent(path) == c.Path })
		return known[c.Path] || seenWithin
	}
}

// skip turns scans off for the rest of the turn. If an undo needed them, the log says so.
func (r *Recorder) skip(log Log, why error, needed bool) error {
	r.turn.off, r.turn.scanned = why, true
	r.base, r.lingering = checkpoint.Hash{}, false
	if needed && !r.turn.told && log.State().Turn.Open {
		r.turn.told = true
		if err := log.Record(session.CheckpointSkipped{Reason: why.Error()}); err != nil {
			return err
		}
	}
	if log.State().Workspace.Tree == "" {
		return nil
	}
	return log.Record(session.WorkspaceScanned{})
}

// recoverScan finds what changed after the last scan, if the agent could still write when its owner died.
// The person has had all the time since, so the author of those changes is uncertain.
func (r *Recorder) recoverScan(ctx context.Context, log Log) error {
	s := log.State()
	cutShort := slices.ContainsFunc(s.Turn.Calls, func(c state.Call) bool { return c.Writes() && c.Finished == nil })
	if s.Workspace.Tree == "" || s.Workspace.Undoing != nil {
		return nil
	}
	next := session.WorkspaceScanned{}
	if r.Scans.Shared {
		next.Tree = s.Workspace.Tree
	}
	if s.Workspace.Unsettled == 0 && !cutShort {
		return log.Record(next)
	}
	base, err := checkpoint.ParseHash(s.Workspace.Tree)
	if err != nil {
		return err
	}
	in := inference{by: session.Uncertain, since: s.Seq}
	if s.Workspace.Unsettled > 0 {
		in.since = s.Workspace.Unsettled
	}
	tree, err := r.scan(ctx)
	if errors.Is(err, checkpoint.ErrUncovered) {
		r.Journal.Beyond("", ".", "after a crash, "+err.Error())
		return errors.Join(r.cut(ctx, log, true), log.Record(session.WorkspaceScanned{}))
	} else if err != nil {
		return err
	}
	if err := r.infer(ctx, log, base, tree, in); err != nil {
		return err
	}
	r.journaled = nil
	if r.Scans.Shared {
		next.Tree = tree.String()
	}
	return log.Record(next)
}

// Rescan brings a cluster's copy of the workspace up to date, after its files were changed by other means than a turn.
func (r *Recorder) Rescan(ctx context.Context, log Log) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.Scans.Shared {
		return nil
	}
	return r.recordScan(ctx, log, scanReason{})
}
