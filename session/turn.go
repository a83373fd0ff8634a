package session

import (
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/model"
)

// Begin starts a turn, and only an owner may ask for it. Queued input goes
// first: if there is any, the oldest starts the turn and Prompt, which may
// then be empty, joins the queue.
type Begin struct {
	Prompt string
	Images []model.Image
	Origin

	Commit, Folder string // as in [TurnStarted]
}

// Origin says where a prompt came from.
type Origin struct {
	// Key makes a prompt safe to send twice: it is refused with [ErrRepeated] if one of the session's last thousand had it.
	Key string `json:"key,omitempty"`

	// Traceparent is the caller's span, in the form of the W3C header.
	Traceparent string `json:"traceparent,omitempty"`
}

const maxKeys = 1000

// Repeats reports whether the session has had a prompt with this key.
func (s *State) Repeats(key string) bool { return key != "" && slices.Contains(s.my.Keys, key) }

func (s *State) remember(key string) {
	if key != "" {
		s.my.Keys = append(slices.Clone(s.my.Keys[max(0, len(s.my.Keys)-maxKeys+1):]), key)
	}
}

func (c Begin) decide(s *State, _ time.Time) ([]Body, error) {
	number := s.Turn.Number + 1
	switch {
	case s.Repeats(c.Key):
		return nil, ErrRepeated
	case s.Turn.Parked:
		return nil, ErrParked
	case s.Turn.Open:
		return nil, ErrBusy
	case s.Workspace.Undoing != nil:
		return nil, ErrHalfUndone
	case len(s.Queue) == 0 && c.Prompt == "":
		return nil, ErrNoTurn
	case len(s.Queue) == 0:
		return []Body{TurnStarted{Turn: number, Prompt: c.Prompt, Images: c.Images, Origin: c.Origin, Commit: c.Commit, Folder: c.Folder}}, CheckPrompt(c.Prompt)
	}
	next := TurnStarted{Turn: number, Prompt: s.Queue[0].Text, Images: s.Queue[0].Images, Input: s.Queue[0].Seq, Origin: Origin{Traceparent: s.Queue[0].Traceparent}}
	next.Commit, next.Folder = c.Commit, c.Folder
	if c.Prompt == "" {
		return []Body{next}, nil
	}
	return []Body{InputQueued{Text: c.Prompt, Images: c.Images, Delivery: NextTurn, Origin: c.Origin}, next}, CheckPrompt(c.Prompt)
}

// TurnStarted opens a turn.
type TurnStarted struct {
	Turn   int           `json:"turn"`
	Prompt string        `json:"prompt"`
	Images []model.Image `json:"images,omitempty"`
	Input  int64         `json:"input,omitempty"` // the seq of its input.queued, if it was queued
	Origin

	Commit string `json:"commit,omitempty"` // that was checked out
	Folder string `json:"folder,omitempty"` // tells the workspace from any other folder, whatever it is renamed to
}

// Type returns "turn.started".
func (TurnStarted) Type() string { return "turn.started" }

func (b TurnStarted) apply(s *State) {
	s.Turn = Turn{Number: b.Turn, Open: true, Model: s.Settings.Model}
	s.books().Folder = b.Folder
	s.dequeue(b.Input)
	s.remember(b.Key)
	s.say(withSchema(b.Prompt, s.Settings.OutputSchema), b.Images...)
}

// Park lets go of a turn that waits for a person. It does nothing if the log
// has grown past Seq, since the answer may be among the new events.
type Park struct {
	Seq int64 // of the state in which the owner found nothing to do

	Tasks []ApprovalRequested // that its subagents wait for
}

func (c Park) decide(s *State, _ time.Time) ([]Body, error) {
	if c.Seq != s.Seq {
		return nil, nil
	}
	var parked TurnParked
	for _, a := range append(s.Pending(), c.Tasks...) {
		parked.Approvals = append(parked.Approvals, a.Approval)
	}
	if len(parked.Approvals) == 0 {
		return nil, errors.New("the turn waits for nothing")
	}
	return []Body{parked}, s.running()
}

// TurnParked records that the owner let go of a turn that waits for a person.
type TurnParked struct {
	Approvals []string `json:"approvals"`

	// Suspended is set if the owner could not go on, and any other may: at once, or given the Secrets of these names.
	Suspended bool     `json:"suspended,omitempty"`
	Secrets   []string `json:"secrets,omitempty"`
	Note      string   `json:"note,omitempty"` // for the model
}

// Type returns "turn.parked".
func (TurnParked) Type() string { return "turn.parked" }

func (b TurnParked) apply(s *State) {
	s.Turn.Parked, s.Turn.Suspended, s.Turn.my.Woken = true, b.Suspended, b.Suspended
	if len(b.Secrets) > 0 { // it had crashed
		s.unsettleIfWriting()
	}
	s.note(b.Note)
}

// maxCrashes bounds a turn that takes down every process that carries it on.
const maxCrashes = 3

// Resume takes over a parked or crashed turn. It ends the turn instead if that
// was cancelled, or has crashed three times with no call finishing in between.
type Resume struct {
	Partial Partial // what the last owner saved, if it crashed
}

func (c Resume) decide(s *State, now time.Time) ([]Body, error) {
	switch t := s.Turn; {
	case !t.Open:
		return nil, ErrNoTurn
	case t.Cancelled:
		return End{Outcome: Interrupted, Reason: ReasonCancelled, Crashed: !t.Parked, Partial: c.Partial}.decide(s, now)
	case t.Parked:
		return []Body{TurnResumed{}}, nil
	case t.my.Crashes+1 >= maxCrashes:
		const why = "the turn crashed three times without progress"
		return End{Outcome: Failed, Reason: ReasonCrashed, Error: why, Crashed: true, Partial: c.Partial}.decide(s, now)
	}

	resumed := TurnResumed{Crashed: true}
	bodies := s.partialReply(c.Partial)
	if len(bodies) > 0 && !blank(c.Partial.Text) {
		resumed.Note = "Your last reply was cut off by a crash. Carry on with the task, and give your answer in full."
	}
	return append(append(bodies, s.unknown(c.Partial, whyCrashed)...), resumed), nil
}

// TurnResumed records that a new owner carries a turn on.
type TurnResumed struct {
	Crashed bool   `json:"crashed"`        // else it was parked
	Note    string `json:"note,omitempty"` // for the model
}

// Type returns "turn.resumed".
func (TurnResumed) Type() string { return "turn.resumed" }

func (b TurnResumed) apply(s *State) {
	s.Turn.Parked, s.Turn.Suspended = false, false
	if b.Crashed {
		s.Turn.my.Crashes++
		s.unsettleIfWriting()
	}
	s.note(b.Note)
}

// CancelRequested asks the owner to end the turn. Any process may ask for it.
// The turn's pending approvals are cancelled with it, so that no later answer
// can allow them, and its steering is dropped. Between turns, the command drops
// the queue.
type CancelRequested struct {
	By string `json:"by"`
}

// Type returns "cancel.requested".
func (CancelRequested) Type() string { return "cancel.requested" }

func (b CancelRequested) decide(s *State, _ time.Time) ([]Body, error) {
	switch {
	case !s.Turn.Open && len(s.Queue) == 0:
		return nil, ErrNoTurn
	case !s.Turn.Open || s.Turn.Cancelled:
		return s.drop(b.By), nil
	}
	return slices.Concat([]Body{b}, s.cancelApprovals(b.By), s.drop(b.By)), nil
}

func (CancelRequested) apply(s *State) { s.Turn.Cancelled, s.Turn.my.Woken = true, true }
