// Package state is a session's state machine. [State.Decide] turns a command into the
// events that it causes, the caller appends those to the log, and [State.Apply] folds them
// into the state. Replaying a log through Apply gives everything there is to know about a session.
// The scripts in testdata tell the rules as stories.
//
// The package owns the rules of what may follow what, and the model's context that results.
// It is pure: it may not use I/O, a clock or goroutines, and it imports only session and model.
package state

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// State is what follows from a log. The zero State is a session with no events.
//
// Apply never changes what a field's slice or pointer already holds, so those fields of a copy
// stay as they were. It does change maps, so call methods and read Seen only on the original.
type State struct {
	Seq      int64 // Seq is that of the last event.
	Settings session.Settings
	Asked    json.RawMessage `json:",omitempty"` // Asked is as in [session.Configured].
	Turn     Turn            // Turn is the latest turn, whether open or not.
	Queue    []Input         // The queue has what the model has yet to see, oldest first.
	Grants   []session.Grant
	Usage    model.Usage // Usage covers all turns.

	// System and Messages are the model's context. Messages only grows between
	// compactions, and lacks the results of the last step until all of them are in.
	System        string
	Messages      []*model.Message
	Origins       []int64 // Origins has the seq that added each message, or 0 for a summary.
	Measured      Measurement
	CompactionDue bool     // Someone has asked for a compaction.
	Loaded        []string // These tools were loaded on demand, newest first.
	ServerNotes   []ServerNote
	Agent         Agent

	Workspace         Workspace
	Folder            string // Folder is the workspace's identity, as the last turn found it.
	Place             Place
	Sandboxes         []session.SandboxOpened // These remote sandboxes may still exist.
	Seen              map[string]string       // Seen has a fingerprint of each file as the model last saw it, by real path.
	Survey            session.Survey
	WorkedSinceSurvey bool // A call has started since the survey.

	memory memory
}

// memory is the part of a State that only this package reads. Its fields are
// exported for the sake of snapshots.
type memory struct {
	Instructions   string // These are the latest instructions. System may still have earlier ones.
	Briefing       string // This is the briefing that System has.
	LatestBriefing string
	Notes          []string // These notes for the model wait for a place in Messages.
	Background     bool     // A call left processes running.
	Plan           string
	Keys           []string // These are the keys of the latest prompts.
	Journal        string   // This is the last journal that a [session.FilesChanged] named.
	CallIDs        map[string]bool
}

// Turn is the state of one turn.
type Turn struct {
	Number int
	Open   bool                 // The turn has started and not finished.
	Result session.TurnFinished // Result is set once the turn has finished.

	// Parked is set while the owner has released the turn to wait for a person. An
	// open turn that is not parked and has no owner has crashed.
	Parked bool

	// Suspended is set while the turn is parked only because its owner could not go on.
	Suspended bool

	// Cancelled is set once someone has asked for the turn to end.
	Cancelled bool

	// Calls holds the last step's calls until every one has a result.
	Calls []Call

	// Stop is set when the model has had the last word, and says why it stopped.
	Stop model.Stop

	// Hooks holds the outcomes since the last step or compaction.
	Hooks []session.HookFinished

	// Work fingerprints the calls and results of the latest steps since a person
	// last spoke, so that repeats can be seen across compactions.
	Work []uint64

	Model    string // Model is the session's own, or a fallback.
	Text     string // Text is what the last reply said.
	Reasoned bool   // The last reply had reasoning. An empty reply leaves no message to tell that from.

	Steps      int
	TaskSteps  int // TaskSteps counts the steps of subagents.
	SentBack   int // SentBack counts the answers that hooks blocked.
	Rejections int // Rejections counts the answers that did not fit the output schema.
	Nudges     int // Nudges counts from when the model last said or called anything.

	Usage model.Usage // Usage includes that of subagents.
	Meter Meter       // Meter has what the subagents of the last step have reported so far.

	memory turnMemory
}

// turnMemory is the part of a Turn that only this package reads.
type turnMemory struct {
	Said    []Input  // Said has the prompt and the steering.
	Crashes int      // Crashes counts from when a call last finished.
	Woken   bool     // Something that may unblock the turn came after it parked.
	Warned  []string // The turn has had warnings on these topics.
	Earlier int      // This many of Calls belong to an external agent's earlier steps.
}

// These refusals never reach a user of the library, so package session does not have them.
var (
	ErrRepeated  = errors.New("a prompt with that key has been accepted already")
	ErrCancelled = errors.New("the turn was cancelled")
)

// Runnable reports whether an owner would have something to do.
func (s *State) Runnable() bool {
	if s.Turn.Open {
		return !s.Turn.Parked || s.Turn.memory.Woken
	}
	return len(s.Queue) > 0
}

// running refuses what only the owner of an open turn may record.
func (s *State) running() error {
	if !s.Turn.Open || s.Turn.Parked {
		return session.ErrNoTurn
	}
	return nil
}

// betweenSteps refuses what would come between calls and their results.
func (s *State) betweenSteps() error {
	if len(s.Turn.Calls) > 0 {
		return fmt.Errorf("call %q has no result yet", s.Turn.Calls[0].ID)
	}
	return s.running()
}

// betweenTurns refuses what may not happen while a turn is open.
func (s *State) betweenTurns() error {
	switch {
	case s.Turn.Parked:
		return session.ErrParked
	case s.Turn.Open:
		return session.ErrBusy
	}
	return nil
}

// notHalfUndone refuses to build on a workspace that an undo has left between two states.
func (s *State) notHalfUndone() error {
	if s.Workspace.Undoing != nil {
		return session.ErrHalfUndone
	}
	return nil
}
