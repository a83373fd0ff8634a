package workspace

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/replica"
	"github.com/belay/belay/session"
)

var noTime time.Time

// maxLeftOut bounds the folders that an event names.
const maxLeftOut = 30

// pass is one look at the whole workspace.
type pass struct {
	call string
	only string // the real path of the one file that can have changed, if that is known

	opens, closes bool // work that only a scan can follow is about to start, or has just ended
}

// inferring reports whether the agent may have changed files unseen since the last scan.
func (r *Recorder) inferring() bool { return r.unwatched > 0 || r.lingering }

func (r *Recorder) scan(ctx context.Context, only string) (checkpoint.Hash, error) {
	if r.Remote != nil {
		return r.Remote.Scan(ctx, only)
	}
	return r.Scans.Scan(ctx, only)
}

// pass scans, records what it infers, and leaves in the log the tree that a crash would need.
func (r *Recorder) pass(ctx context.Context, log Log, p pass) error {
	wasInferring := r.inferring()
	if p.closes {
		r.unwatched--
	}
	// Asked first, since a command may write and end while we look.
	lingering := r.busy() && (r.Remote != nil || wasInferring && r.Watching(ctx) != nil)
	if wasInferring {
		p.only = ""
	}
	tree, err := r.look(ctx, log, p, wasInferring)
	if errors.Is(err, checkpoint.ErrUncovered) && (r.Remote == nil || !r.Remote.Opened()) {
		return r.skip(log, err, p.opens || wasInferring)
	} else if err != nil {
		r.lingering = wasInferring // so that the next pass finds what this one could not
		return err
	}
	r.base, r.journaled, r.lingering, r.turn.scanned = tree, nil, lingering, true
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

// look gives the workspace's tree, once it has recorded the agent's part in what has changed.
func (r *Recorder) look(ctx context.Context, log Log, p pass, inferring bool) (checkpoint.Hash, error) {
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

// sync is look for a remote sandbox. What comes back from there is the agent's work, whenever it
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
	r.actedHere, r.journaled, r.base = r.actedHere && r.unwatched > 0, nil, s.Before
	if err := r.infer(ctx, log, s.Before, s.After, found); err != nil {
		return s.After, err
	}
	if r.base = s.After; syncErr != nil {
		return s.After, errors.Join(syncErr, log.Record(diverged(s)))
	}
	return s.After, log.Record(diverged(s))
}

func diverged(s replica.Synced) session.SandboxDiverged {
	return session.SandboxDiverged{Refused: s.Refused, Large: s.Large}
}

// inference says whose the changes are that a scan finds.
type inference struct {
	call  string
	by    session.Author
	since int64
}

// infer records what differs between two scans, but for what the journal has recorded.
func (r *Recorder) infer(ctx context.Context, log Log, before, after checkpoint.Hash, in inference) error {
	if before == after || before == (checkpoint.Hash{}) {
		return nil
	}
	scans := checkpoint.NewObjects(r.Scans.Storage) // a remote sandbox may be using the others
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

// skip goes on with no scans for the rest of the turn. If they were needed for an undo, the log says so.
func (r *Recorder) skip(log Log, why error, needed bool) error {
	r.turn.off, r.turn.scanned, r.base, r.lingering = why, true, checkpoint.Hash{}, false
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
// The person has had all the time since, so it is uncertain.
func (r *Recorder) recoverScan(ctx context.Context, log Log) error {
	s := log.State()
	cutShort := slices.ContainsFunc(s.Turn.Calls, func(c state.Call) bool { return c.Started.Writes() && c.Finished == nil })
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
	tree, err := r.scan(ctx, "")
	if errors.Is(err, checkpoint.ErrUncovered) {
		r.Journal.Beyond("", ".", "after a crash, "+err.Error())
		return errors.Join(r.cut(ctx, log, true), log.Record(session.WorkspaceScanned{}))
	} else if err != nil {
		return err
	}
	if err := r.infer(ctx, log, base, tree, in); err != nil {
		return err
	}
	if r.journaled = nil; r.Scans.Shared {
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
	return r.pass(ctx, log, pass{})
}
