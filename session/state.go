package session

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/books"
	"github.com/belay/belay/model"
)

// State is what follows from a log. The zero State is a session with no events.
//
// Apply never changes what a field's slice or pointer already holds, so the
// fields of a copy stay as they were. Methods are for the original alone.
type State struct {
	Seq      int64 // of the last event
	Settings Settings

	// System and Messages are the model's context. Messages only grows between
	// compactions, and lacks the results of the last step until all of them are in.
	System   string
	Messages []*model.Message

	Turn   Turn    // the latest turn
	Queue  []Input // accepted and not yet shown to the model, oldest first
	Grants []Grant

	Usage     model.Usage // of all turns
	Workspace Workspace
	Sandboxes []SandboxOpened // remote ones that may still exist

	my         memory
	stateBooks //nolint:unused // package books reaches it through an unexported method
}

// What other packages of belay read, and users need not, is in package books.
//
//nolint:unused // see the fields
type (
	stateBooks = books.InState
	turnBooks  = books.InTurn
)

func (s *State) books() *books.Session { return books.Of(s) }
func (t *Turn) books() *books.Turn     { return books.OfTurn(t) }

// memory is the part of a State that only this package reads. Its fields are
// exported for the sake of snapshots.
type memory struct {
	Instructions   string // the latest; System keeps the first
	Briefing       string // the one in System
	LatestBriefing string
	Notes          []string // for the model, waiting for a place in Messages
	Background     bool     // a call left processes running
	Plan           string   // as update_plan last gave it
	Spent          bool     // whether Usage holds anything
	Keys           []string // of the latest prompts
	Journal        string   // the last that a [FilesChanged] named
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
	Hooks []HookFinished

	Model  string // the session's, or a fallback
	Steps  int
	Text   string // of the last step
	Usage  model.Usage
	Result TurnFinished // once the turn is not Open

	my        turnMemory
	turnBooks //nolint:unused // package books reaches it through an unexported method
}

// turnMemory is to a Turn what memory is to a State.
type turnMemory struct {
	Said    []Input         // the prompt and the steering
	Spent   bool            // whether Usage holds anything
	Crashes int             // since a call last finished
	Woken   bool            // something that may unblock the turn came after it parked
	Tasks   []UsageRecorded // the last for each open call of task
	Warned  []string        // the topics of its warnings
	Earlier int             // how many of Calls are of an agent's earlier steps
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
	Request  *ApprovalRequested
	Answer   *ApprovalResolved
	Started  *CallStarted
	Finished *CallFinished
}

// Undecided reports whether the call waits for an answer to its approval.
func (c Call) Undecided() bool { return c.Request != nil && c.Answer == nil }

// Apply folds in the next event of the log.
func (s *State) Apply(e Event) error {
	if e.Seq != s.Seq+1 {
		return fmt.Errorf("event %d follows event %d", e.Seq, s.Seq)
	}
	if b, ok := e.Body.(Unrecognized); ok {
		return fmt.Errorf("event %d has the unknown type %q", e.Seq, b.Name)
	}
	s.Seq = e.Seq
	e.Body.apply(s)
	return nil
}

// Command asks for a change. Besides the types that are only commands, such as
// [Answer], the facts that an owner reports, such as [CallFinished], are their
// own commands: Decide checks them and fills in what follows from the state.
type Command interface {
	decide(s *State, now time.Time) ([]Body, error)
}

// Decide returns the events that a command causes, which must be appended
// together or not at all, or the reason why it is refused. It changes nothing.
func (s *State) Decide(cmd Command, now time.Time) ([]Body, error) {
	bodies, err := cmd.decide(s, now)
	if err != nil {
		return nil, err
	}
	return bodies, nil
}

// Pending returns the approvals that wait for an answer.
func (s *State) Pending() []ApprovalRequested {
	var pending []ApprovalRequested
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

// Seen returns the fingerprint of a file as the model last saw it, if it has.
func (s *State) Seen(path string) string { return s.books().Seen[path] }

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
		return ErrNoTurn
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
