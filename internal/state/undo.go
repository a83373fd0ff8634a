package state

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/belay/belay/session"
)

var undoRules = []rule{
	reported((*State).decideCheckpointTaken, (*State).applyCheckpointTaken),
	reported(duringTurn, (*State).applyCheckpointSkipped),
	reported((*State).decideUndoStarted, (*State).applyUndoStarted),
	command((*State).decideFinishUndo),
	derived((*State).applyContextRestored),
	derived((*State).applyUndoFinished),
}

func (s *State) decideCheckpointTaken(b session.CheckpointTaken, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, s.notHalfUndone()
}

func (s *State) applyCheckpointTaken(b session.CheckpointTaken) {
	if b.Tree != "" {
		s.applyWorkspaceScanned(session.WorkspaceScanned{Tree: b.Tree, Unsettled: b.Unsettled})
	}
}

func (s *State) applyCheckpointSkipped(session.CheckpointSkipped) { s.markUnrecorded() }

func (s *State) decideUndoStarted(b session.UndoStarted, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, errors.Join(s.betweenTurns(), s.notHalfUndone())
}

func (s *State) applyUndoStarted(b session.UndoStarted) { s.Workspace.Undoing = &b }

// FinishUndo ends an undo or a redo. If Conversation is set, it also takes the model's context back to that state's.
type FinishUndo struct {
	session.UndoFinished
	Conversation *State
}

func (s *State) decideFinishUndo(c FinishUndo, _ time.Time) ([]session.Body, error) {
	to := c.Conversation
	switch {
	case s.Workspace.Undoing == nil:
		return nil, errors.New("no undo has started")
	case to == nil:
		return []session.Body{c.UndoFinished}, nil
	case len(to.Turn.Calls) > 0:
		return nil, errors.New("a context cannot be restored to the middle of a step")
	}
	keep := sharedMessages(s, to)
	restored := session.ContextRestored{Keep: keep, Messages: to.Messages[keep:], Origins: to.Origins[keep:], Plan: to.memory.Plan, Notes: to.memory.Notes}
	return []session.Body{restored, c.UndoFinished}, nil
}

// sharedMessages counts the messages with which both contexts begin.
func sharedMessages(a, b *State) int {
	shorter := min(len(a.Messages), len(b.Messages))
	for i := range shorter {
		if a.Origins[i] != b.Origins[i] || !reflect.DeepEqual(a.Messages[i], b.Messages[i]) {
			return i
		}
	}
	return shorter
}

func (s *State) applyContextRestored(b session.ContextRestored) {
	s.Messages = slices.Concat(s.Messages[:b.Keep], b.Messages)
	s.Origins = slices.Concat(s.Origins[:b.Keep], b.Origins)
	s.memory.Plan = b.Plan
	s.memory.Notes = b.Notes
	s.Seen = nil
	s.Agent = Agent{}
	s.Measured = Measurement{}

	// Notes about the instructions, the workspace and MCP servers may have gone, so the model is told those things again.
	s.System = s.systemPrompt()
	s.Survey.Date, s.Survey.Limits, s.Survey.Head, s.Survey.Uncommitted = "", "", "", ""
	isLost := func(n ServerNote) bool { return !s.hasNote(s.Messages, n.Note) }
	s.ServerNotes = slices.DeleteFunc(slices.Clone(s.ServerNotes), isLost)
}

func (s *State) applyUndoFinished(b session.UndoFinished) {
	s.Workspace.Undoing = nil
	s.Workspace.Tree = cmp.Or(b.Tree, s.Workspace.Tree)
	s.note(b.Note)
}
