// Package state is a session's state machine. [State.Decide] turns a command into the
// events that it causes, the caller appends those to the log, and [State.Apply] folds them
// into the state. Replaying a log through Apply gives everything there is to know about a session.
//
// The package owns the rules of what may follow what. It is pure: it may not use I/O,
// a clock or goroutines, and it imports only session and model.
package state

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// State is what follows from a log. The zero State is a session with no events.
//
// Apply never changes what a field's slice or pointer already holds, so the
// fields of a copy stay as they were. Methods are for the original alone.
type State struct {
	Seq      int64 // of the last event
	Settings session.Settings

	// System and Messages are the model's context. Messages only grows between
	// compactions, and lacks the results of the last step until all of them are in.
	System   string
	Messages []*model.Message

	Turn   Turn    // the latest turn
	Queue  []Input // accepted and not yet shown to the model, oldest first
	Grants []session.Grant

	Usage     model.Usage // of all turns
	Workspace Workspace
	Sandboxes []session.SandboxOpened // remote ones that may still exist

	Origins       []int64 // for each message, the seq that added it; 0 for a summary
	Measured      Measurement
	CompactionDue bool // it has been requested
	Place         Place
	Folder        string // the identity of the workspace, as the last turn found it
	Agent         Agent

	// Seen has, by real path, a fingerprint of each file as the model last saw it.
	Seen map[string]string

	Survey            session.Survey // the latest
	WorkedSinceSurvey bool           // a call has started since then
	Loaded            []string       // the tools that were loaded on demand, newest first
	ServerNotes       []ServerNote

	my memory
}

// ServerNote is what the model was last told about an MCP server.
type ServerNote struct {
	Server string
	Note   string
}

// Measurement is a provider's count of a context's first messages, with the
// system prompt and tools. It is zero if there is none.
type Measurement struct {
	Messages int
	Tokens   int64
}

// Place is where the workspace was last placed. It is zero outside a cluster.
type Place struct {
	Home  string
	Visit bool
}

// Agent is the context that an external agent keeps. It is zero if there is none that matches ours.
type Agent struct {
	ID  string
	Seq int64 // it has been told of the messages up to here

	// Usage is what the log has counted of it, for an agent that reports running totals.
	Usage model.Usage
}

// memory is the part of a State that only this package reads. Its fields are
// exported for the sake of snapshots.
type memory struct {
	Instructions   string // the latest; System keeps the first
	Briefing       string // the one in System
	LatestBriefing string
	Notes          []string // for the model, waiting for a place in Messages
	Background     bool     // a call left processes running
	Plan           string   // as update_plan last gave it
	Keys           []string // of the latest prompts
	Journal        string   // the last that a [session.FilesChanged] named
	CallIDs        map[string]bool
}

// Turn is the state of one turn.
type Turn struct {
	Number int  // from 1
	Open   bool // started and not finished

	// Parked is set while the turn has been let go to wait for a person. An
	// open turn that is not parked and has no owner has crashed.
	Parked bool

	// Suspended is set while it is parked for no other reason than that its owner could not go on.
	Suspended bool

	// Cancelled is set once someone has asked for the turn to end.
	Cancelled bool

	// Calls holds the last step's calls until every one has a result.
	Calls []Call

	// Stop is set when the model has had the last word, and says why it stopped.
	Stop model.Stop

	// Hooks holds the outcomes since the last step or compaction.
	Hooks []session.HookFinished

	Model  string // the session's, or a fallback
	Steps  int
	Text   string // of the last step
	Usage  model.Usage
	Result session.TurnFinished // once the turn is not Open

	// Work fingerprints the calls and results of the latest steps since a person
	// last spoke, so that repeats can be seen across compactions.
	Work []uint64

	SentBack   int // answers, by hooks
	TaskSteps  int // of its subagents, whose usage is in the turn's too
	Rejections int // of answers, for not fitting the output schema

	Nudges   int  // since the model last said or called anything
	Reasoned bool // the last reply had reasoning, which an empty reply leaves nowhere else

	// Meter has what the subagents of the last step have reported so far.
	Meter Meter

	my turnMemory
}

// turnMemory is to a Turn what memory is to a State.
type turnMemory struct {
	Said    []Input  // the prompt and the steering
	Crashes int      // since a call last finished
	Woken   bool     // something that may unblock the turn came after it parked
	Warned  []string // the topics of its warnings
	Earlier int      // how many of Calls are of an agent's earlier steps
}

// Call is the state of one call.
type Call struct {
	ID    string
	Tool  string
	Input json.RawMessage

	// Malformed holds the arguments if they were not a JSON object.
	Malformed string

	// Masked reports that Input has secrets masked, so that the call must run
	// with the exact arguments, which are kept outside the log.
	Masked bool

	// Amended counts the hooks that have replaced Input.
	Amended int

	// Each of these is nil until it has happened.
	Request  *session.ApprovalRequested
	Answer   *session.ApprovalResolved
	Started  *session.CallStarted
	Finished *session.CallFinished
}

// Undecided reports whether the call waits for an answer to its approval.
func (c Call) Undecided() bool { return c.Request != nil && c.Answer == nil }

// Pending returns the approvals that wait for an answer.
func (s *State) Pending() []session.ApprovalRequested {
	var pending []session.ApprovalRequested
	for _, c := range s.Turn.Calls {
		if c.Undecided() {
			pending = append(pending, *c.Request)
		}
	}
	return pending
}

// Runnable reports whether an owner would have something to do.
func (s *State) Runnable() bool {
	if s.Turn.Open {
		return !s.Turn.Parked || s.Turn.my.Woken
	}
	return len(s.Queue) > 0
}

// call finds a call of the last step that has no result yet.
func (s *State) call(id string) (Call, error) {
	i := slices.IndexFunc(s.Turn.Calls, func(c Call) bool { return c.ID == id })
	if i < 0 || s.Turn.Calls[i].Finished != nil {
		return Call{}, fmt.Errorf("call %q is not open", id)
	}
	return s.Turn.Calls[i], nil
}

// updateCall changes a call in a copy of the slice.
func (s *State) updateCall(id string, change func(*Call)) {
	s.Turn.Calls = slices.Clone(s.Turn.Calls)
	for i := range s.Turn.Calls {
		if s.Turn.Calls[i].ID == id {
			change(&s.Turn.Calls[i])
		}
	}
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
