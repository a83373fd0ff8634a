// Package turntest runs turns in a test, on SQLite and a temporary workspace, and tells a log as a story.
// It starts no process, so it works inside a [testing/synctest] bubble.
package turntest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// ID is the ID of every [Session].
const ID = "s"

// Session is one session. A test may change its fields between turns.
type Session struct {
	Store    store.Store
	Parts    turn.Parts
	Settings session.Settings

	t    *testing.T
	told int64
}

// New makes a session in mode ask, with no engine and no tools.
func New(t *testing.T) *Session {
	db, err := sqlite.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	box, err := local.New(local.Options{Dir: t.TempDir()})
	must(t, err)
	return &Session{t: t, Store: unpolled{db}, Settings: session.Settings{Dir: box.Dir(), Model: "m"}, Parts: turn.Parts{
		Sandbox:      box,
		Policy:       policy.Policy{Mode: policy.ModeAsk, Files: box},
		Instructions: func() session.InstructionsLoaded { return session.InstructionsLoaded{} },
		Close:        func() error { return nil },
	}}
}

// unpolled is a store that no other process writes to. Polling it through hours of fake time would take seconds.
type unpolled struct{ *sqlite.Store }

func (s unpolled) Subscribe(id string, notify func(store.Notice)) (stop func()) {
	return s.Hub.Subscribe(id, notify)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Prompt starts a turn, and returns when the session has nothing left to run.
func (s *Session) Prompt(text string) turn.Rest {
	s.t.Helper()
	rest, err := s.Try(text)
	must(s.t, err)
	return rest
}

// Resume has a new owner carry the session on.
func (s *Session) Resume() turn.Rest {
	s.t.Helper()
	return s.Prompt("")
}

// Try is like Prompt, or like Resume if the text is empty, for an owner that may fail.
func (s *Session) Try(text string) (rest turn.Rest, err error) {
	ctx := s.t.Context()
	owner, err := turn.Own(ctx, s.Store, redact.New(), ID)
	if err != nil {
		return rest, err
	}
	if text == "" {
		err = owner.Resume(ctx, s.Parts)
	} else if err = owner.Do(ctx, session.Configured{Settings: s.Settings}); err == nil {
		err = owner.Begin(ctx, s.Parts, state.Begin{Prompt: text})
	}
	if err == nil {
		err = owner.Run(ctx, s.Parts, &rest)
	}
	_, releaseErr := owner.Release(ctx)
	return rest, errors.Join(err, releaseErr)
}

// Log reads a log as a process that does not own it would.
func (s *Session) Log(id string) *turn.Log {
	log, err := turn.Load(s.t.Context(), s.Store, redact.New(), id)
	if err != nil {
		s.t.Error(err)
	}
	return log
}

// Do gives a command from elsewhere. It may be called from any goroutine.
func (s *Session) Do(cmd state.Command) {
	if err := s.Log(ID).Do(s.t.Context(), cmd); err != nil {
		s.t.Errorf("%T: %v", cmd, err)
	}
}

// Answer answers the first approval that is pending.
func (s *Session) Answer(decision session.Decision, reason string) {
	current := s.Log(ID).State()
	s.Do(session.Answer{Approval: current.Pending()[0].Approval, Decision: decision, Reason: reason, By: "ann"})
}

// Want compares a story with the events that have been logged since the last call of Want.
func (s *Session) Want(story string) {
	s.t.Helper()
	var bodies []session.Body
	for e, err := range store.Events(s.t.Context(), s.Store, ID, s.told) {
		must(s.t, err)
		bodies = append(bodies, e.Body)
		s.told = e.Seq
	}
	Want(s.t, bodies, story)
}

// Want compares a story with some events. The story has a line for each event that matters to a turn's course,
// and a line that ends in "..." matches any line that begins in the same way.
func Want(t *testing.T, bodies []session.Body, story string) {
	t.Helper()
	var got []string
	for _, body := range bodies {
		if line := tell(body); line != "" {
			got = append(got, strings.Join(strings.Fields(line), " "))
		}
	}
	matches := func(got, want string) bool {
		start, isCut := strings.CutSuffix(strings.TrimSpace(want), "...")
		return got == start || isCut && strings.HasPrefix(got, start)
	}
	if !slices.EqualFunc(got, strings.Split(strings.TrimSpace(story), "\n"), matches) {
		t.Errorf("the log says:\n\t\t%s\nwant:%s", strings.Join(got, "\n\t\t"), story)
	}
}

func tell(body session.Body) string {
	switch b := body.(type) {
	case session.TurnStarted:
		return "prompt: " + b.Prompt
	case session.StepFinished:
		line := "reply: " + b.Text()
		for _, p := range b.Parts {
			if p.Kind == model.Call {
				line += " [" + p.Tool + "]"
			}
		}
		if b.Stop != model.StopEnd {
			line += " (" + string(b.Stop) + ")"
		}
		return line
	case session.ApprovalRequested:
		return "ask " + b.Tool
	case session.ApprovalResolved:
		return fmt.Sprintf("%s by %s", b.Decision, b.By)
	case session.CallStarted:
		if b.Observed {
			return "observe " + b.Tool
		}
		return "start " + b.Tool
	case session.CallFinished:
		return fmt.Sprintf("%s %s: %s", b.Tool, b.Status, b.Output)
	case session.HookFinished:
		return "hook " + string(b.On)
	case session.InputQueued:
		return "queue: " + b.Text
	case session.InputDelivered:
		return "deliver: " + b.Text
	case session.StepRetried:
		return fmt.Sprintf("retry %d: %s", b.Attempt, b.Error)
	case session.ModelSwitched:
		return "switch to " + b.Model
	case session.ContextCompacted:
		return fmt.Sprintf("compact (%s): %s", b.Reason, b.Summary)
	case session.Warned:
		return "warn: " + b.Message
	case session.TurnFinished:
		return fmt.Sprintf("%s (%s)", b.Outcome, b.Reason)
	case session.TurnParked, session.TurnResumed, session.CancelRequested, session.StepNudged, session.AnswerRejected, session.ReasoningDropped:
		return b.Type()
	}
	return ""
}
