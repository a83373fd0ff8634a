// Package workspace records in a session's log what an agent changes in its folder, and copies a folder as it once was.
// It decides between the journal and scans. It may not decide permissions, run tools or show anything.
//
//   - journal records the writes that can be watched, and saves the old bytes first.
//   - checkpoint holds lists of changes, scans for those that cannot be watched, and plans their reversal.
//   - saved keeps the bytes in belay's home, within a budget.
//   - undo takes changes back in step with the log, and reports the outcome.
//   - bundle carries a session to another machine, and replica keeps a copy in a remote sandbox.
//   - git knows a repository's formats, and walk visits the files that git does not ignore.
package workspace

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/internal/workspace/replica"
	"github.com/belay/belay/session"
)

// Log is the session whose changes are recorded.
type Log interface {
	State() state.State
	Record(state.Command) error
}

// Recorder puts a session's changes to files in its log, for as long as the session has one owner.
// A subagent's changes go through its parent's recorder. It is safe for concurrent use.
type Recorder struct {
	Journal *journal.Journal
	Scans   *checkpoint.Workspace
	Remote  *replica.Replica // Remote is set if the sandbox is on another machine, and then makes the scans.

	// Busy reports whether any process that the agent started is running.
	Busy func() bool

	// Watching says why the writes of commands do not reach the journal, if they do not.
	Watching func(context.Context) error

	// Alone is set if no person works in the folder, so that every change which a scan finds is the agent's.
	Alone bool

	mu        sync.Mutex // mu guards Scans and all the fields below.
	log       Log        // log is nil until a turn has started.
	recovered bool
	stopped   bool // The agent's processes have ended for good.
	turn      turnState
	unwatched int // unwatched counts the running calls that only a scan can follow.

	base      checkpoint.Hash // This is the last scan, while changes are being inferred from it.
	journaled []string        // The journal has recorded these paths and moved folders since base.
	lingering bool            // Commands that only a scan can follow may be running with no call.
	actedHere bool            // Since the last sync, a call may have changed local files although the sandbox is remote.
}

type turnState struct {
	scanned bool  // A scan has been tried, so off is known.
	off     error // off says why there are no scans in this turn.
	told    bool  // The log already says that scans are off.
}

// Work is a call, or a run of hooks or of a hosted agent, that may change files.
type Work struct {
	Call string
	File string // This is the real path of the file that belay itself writes, if that is all that the work does.

	Commands bool // The work runs commands, in the sandbox or beside it.
	Outside  bool // The work runs code that no watcher sees, in belay's own process or on another server.
	Beside   bool // The work may act on this machine, even if the sandbox is on another.
}

// needsScan reports whether some work may make changes that the journal does not see.
func (r *Recorder) needsScan(ctx context.Context, w Work) bool {
	return r.Remote != nil || w.Outside || w.Commands && r.Watching(ctx) != nil
}

// Uncovered says why some work could not be undone, if it could not.
func (r *Recorder) Uncovered(ctx context.Context, w Work) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.needsScan(ctx, w) && !r.turn.scanned {
		// Any other failure comes again before the work starts, and is reported then.
		if _, err := r.scan(ctx); errors.Is(err, checkpoint.ErrUncovered) {
			r.turn.off = err
		}
		r.turn.scanned = true
	}
	switch {
	case r.needsScan(ctx, w) && r.turn.off != nil:
		return r.turn.off.Error()
	case r.leavesOut(w):
		return fileLeftOut
	}
	return ""
}

const fileLeftOut = "undo leaves that file out"

func (r *Recorder) leavesOut(w Work) bool {
	if r.Remote != nil {
		return w.File != "" && !r.Remote.Covers(w.File)
	}
	return w.File != "" && !r.Journal.Covers(w.File)
}

// Start begins a turn, or takes one up again.
func (r *Recorder) Start(ctx context.Context, log Log) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log, r.turn = log, turnState{}
	if err := r.recover(ctx, log); err != nil {
		return err
	}
	return r.cut(ctx, log, true)
}

// Before must be called before some work starts. If it succeeds, [Recorder.After] must follow.
func (r *Recorder) Before(ctx context.Context, log Log, w Work) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.cut(ctx, log, false); err != nil {
		return err
	}
	unwatched := r.needsScan(ctx, w)
	firstTree := r.Scans.Shared && log.State().Workspace.Tree == ""
	if unwatched || r.inferring() || firstTree {
		if err := r.recordScan(ctx, log, scanReason{opens: unwatched}); err != nil {
			return err
		}
	}
	r.Journal.Expect(w.Call)
	if unwatched {
		r.unwatched++
		r.actedHere = r.actedHere || w.Beside
	}
	return nil
}

// After records what some work changed, even if the work was interrupted.
func (r *Recorder) After(ctx context.Context, log Log, w Work) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := scanReason{call: w.Call, closes: r.needsScan(ctx, w)}
	if r.leavesOut(w) {
		r.Journal.Beyond(w.Call, w.File, fileLeftOut)
	}
	if !w.Commands && !w.Outside {
		p.only = w.File
	}
	err := r.cut(ctx, log, false)
	r.Journal.Expect("")
	if err == nil && (r.inferring() || r.Scans.Shared) {
		return r.recordScan(ctx, log, p)
	}
	if p.closes {
		r.unwatched--
	}
	return err
}

// Finish records what has changed since the last work. It comes before a turn ends.
func (r *Recorder) Finish(ctx context.Context, log Log) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := log.State().Seq
	if err := r.cut(ctx, log, true); err != nil {
		return err
	}
	treeIsStale := r.Scans.Shared && (log.State().Seq != before || log.State().Workspace.Unsettled > 0)
	if r.inferring() || treeIsStale {
		return r.recordScan(ctx, log, scanReason{})
	}
	return nil
}

// Recover records what an owner who died had changed. [Recorder.Start] does so too.
func (r *Recorder) Recover(ctx context.Context, log Log) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.recover(ctx, log)
}

func (r *Recorder) recover(ctx context.Context, log Log) error {
	if r.recovered {
		return nil
	}
	s := log.State()
	recorded := func(id string) bool {
		bodies, _ := s.Decide(session.FilesChanged{Journal: id}, time.Time{}) // This command is never refused.
		return len(bodies) == 0
	}
	if err := r.Journal.Recover(recorded, func(b journal.Batch) error { return r.recordBatch(ctx, log, b) }); err != nil {
		return err
	}
	if err := r.recoverScan(ctx, log); err != nil {
		return err
	}
	r.recovered = true
	return nil
}

// cut moves the journal's changes into the log.
func (r *Recorder) cut(ctx context.Context, log Log, all bool) error {
	moment := journal.Moment{Seq: log.State().Seq, Busy: r.busy(), All: all}
	return r.Journal.Cut(moment, func(b journal.Batch) error { return r.recordBatch(ctx, log, b) })
}

func (r *Recorder) recordBatch(ctx context.Context, log Log, b journal.Batch) error {
	hash, err := r.Journal.Objects.KeepList(ctx, b.List)
	if err != nil {
		return err
	}
	event := Describe(hash, b.List)
	event.Since, event.Journal = b.Since, b.ID
	if err := log.Record(event); err != nil {
		return err
	}
	if log.State().Workspace.Tree == "" {
		return nil
	}
	for _, record := range b.List {
		if record.Gap == "" {
			r.journaled = append(r.journaled, record.Path)
		}
		if record.From != "" {
			r.journaled = append(r.journaled, record.From+"/", record.Path+"/")
		}
	}
	return nil
}

// maxPaths bounds the paths that an event names.
const maxPaths = 100

// Describe gives the event for a list of the agent's changes.
func Describe(hash checkpoint.Hash, list checkpoint.List) session.FilesChanged {
	event := session.FilesChanged{Changes: hash.String(), By: session.ByAgent}
	for _, record := range list {
		if record.Gap == "" && record.Change().Housekeeping() {
			continue
		}
		changed := session.ChangedPath{Path: checkpoint.Show(record.Change().Name()), Call: record.Call}
		event.Count++
		if len(event.Paths) < maxPaths && !slices.Contains(event.Paths, changed) {
			event.Paths = append(event.Paths, changed)
		}
	}
	return event
}

// Close calls stop, which must end the agent's processes, and records all that they wrote before they ended.
func (r *Recorder) Close(ctx context.Context, stop func() error) (err error) {
	defer r.Scans.Close()
	defer r.Journal.Close()
	if r.log == nil {
		return stop()
	}
	if r.Remote != nil && r.inferring() { // Whatever has not come back is lost with the sandbox.
		err = r.Finish(ctx, r.log)
	}
	err = errors.Join(err, stop())
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	return errors.Join(err, r.Finish(ctx, r.log))
}

func (r *Recorder) busy() bool { return !r.stopped && r.Busy() }
