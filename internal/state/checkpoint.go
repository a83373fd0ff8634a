package state

import (
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/session"
)

var checkpointRules = []rule{
	reported((*State).decideFilesChanged, (*State).applyFilesChanged),
	reported((*State).decideWorkspaceScanned, (*State).applyWorkspaceScanned),
	reported((*State).decideCheckpointTaken, (*State).applyCheckpointTaken),
	reported((*State).decideCheckpointSkipped, (*State).applyCheckpointSkipped),
	reported((*State).decideUndoStarted, (*State).applyUndoStarted),
	derived((*State).applyUndoFinished),
	command((*State).decideFinishUndo),
}

// Workspace is what the log knows of a session's files.
type Workspace struct {
	// Tree is the hash of the last scan of the whole workspace, while there is a use for it.
	Tree string

	// Unsettled, unless it is 0, is the seq since which the agent may have changed
	// files that the log does not have yet: through a background command, or a call that nobody saw end.
	Unsettled int64

	Undoing *session.UndoStarted // set while an undo or a redo is half done
}

func (s *State) decideFilesChanged(b session.FilesChanged, _ time.Time) ([]session.Body, error) {
	if b.Journal != "" && b.Journal == s.my.Journal {
		return nil, nil
	}
	return []session.Body{b}, nil
}

func (s *State) applyFilesChanged(b session.FilesChanged) {
	if b.Journal != "" {
		s.my.Journal = b.Journal
	}
}

func (s *State) decideWorkspaceScanned(b session.WorkspaceScanned, _ time.Time) ([]session.Body, error) {
	w := s.Workspace
	if b.Tree == w.Tree && b.Unsettled == (w.Unsettled > 0) {
		return nil, w.whole()
	}
	return []session.Body{b}, w.whole()
}

func (s *State) applyWorkspaceScanned(b session.WorkspaceScanned) {
	s.Workspace = Workspace{Tree: b.Tree}
	if b.Unsettled {
		s.unsettle()
	}
}

func (s *State) decideCheckpointTaken(b session.CheckpointTaken, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, s.Workspace.whole()
}

func (s *State) applyCheckpointTaken(b session.CheckpointTaken) {
	if b.Tree != "" {
		s.applyWorkspaceScanned(session.WorkspaceScanned{Tree: b.Tree, Unsettled: b.Unsettled})
	}
}

func (s *State) decideCheckpointSkipped(b session.CheckpointSkipped, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, s.running()
}

func (s *State) applyCheckpointSkipped(_ session.CheckpointSkipped) { s.unsettle() }

func (s *State) unsettle() {
	if s.Workspace.Unsettled == 0 {
		s.Workspace.Unsettled = s.Seq
	}
}

// unsettleIfWriting is for after a crash, when a subagent's call may have been running, or one that an external agent had yet to report.
func (s *State) unsettleIfWriting() {
	if s.Settings.Agent != "" || slices.ContainsFunc(s.Turn.Calls, func(c Call) bool { return c.Started.Writes() && c.Finished == nil }) {
		s.unsettle()
	}
}

// whole refuses to build on a workspace that is between two states.
func (w Workspace) whole() error {
	if w.Undoing != nil {
		return session.ErrHalfUndone
	}
	return nil
}

func (s *State) decideUndoStarted(b session.UndoStarted, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, errors.Join(s.resting(), s.Workspace.whole())
}

func (s *State) applyUndoStarted(b session.UndoStarted) { s.Workspace.Undoing = &b }

// resting refuses what can only be done between turns.
func (s *State) resting() error {
	switch {
	case s.Turn.Parked:
		return session.ErrParked
	case s.Turn.Open:
		return session.ErrBusy
	}
	return nil
}

func (s *State) applyUndoFinished(b session.UndoFinished) {
	if s.Workspace.Undoing = nil; b.Tree != "" {
		s.Workspace.Tree = b.Tree
	}
	s.note(b.Note)
}

// FinishUndo ends an undo or a redo, and with it takes the conversation back to a State, if that is set.
type FinishUndo struct {
	session.UndoFinished
	Conversation *State
}

func (s *State) decideFinishUndo(c FinishUndo, _ time.Time) ([]session.Body, error) {
	switch to := c.Conversation; {
	case s.Workspace.Undoing == nil:
		return nil, errors.New("no undo has started")
	case to == nil:
		return []session.Body{c.UndoFinished}, nil
	case len(to.Turn.Calls) > 0:
		return nil, errors.New("a context cannot be restored to the middle of a step")
	default:
		return []session.Body{s.restore(to), c.UndoFinished}, nil
	}
}
