package view

import "github.com/belay/belay/session"

// Undo is an undo or a redo that has finished.
type Undo struct {
	Turns []int  `json:"turns"` // These turns have been undone or redone.
	Redo  bool   `json:"redo,omitempty"`
	Text  string `json:"text"`
}

// Undos finds the turns that each undo takes back. Unlike a [Fold], it needs a log from its start.
type Undos struct {
	turns  []undoable
	latest session.UndoStarted
	seq    int64 // seq is the seq of the latest undo.
}

type undoable struct {
	number        int
	started, undo int64 // These are seqs. The undo's is 0 while the turn stands.
}

// Apply takes the log's next event, and returns the undo that the event finishes, or nil.
func (u *Undos) Apply(e session.Event) *Undo {
	switch b := e.Body.(type) {
	case session.TurnStarted:
		u.turns = append(u.turns, undoable{number: b.Turn, started: e.Seq})
	case session.UndoStarted:
		u.latest, u.seq = b, e.Seq
	case session.UndoFinished:
		if !b.Reversed {
			return u.finish()
		}
	}
	return nil
}

func (u *Undos) finish() *Undo {
	done := &Undo{Redo: u.latest.Redo != 0, Text: "Undid "}
	from, to := int64(0), u.seq
	if done.Redo {
		done.Text = "Redid "
		from, to = u.latest.Redo, 0
	}
	for i, turn := range u.turns {
		if turn.undo == from && turn.started > u.latest.After {
			u.turns[i].undo = to
			done.Turns = append(done.Turns, turn.number)
		}
	}
	switch {
	case !u.latest.Conversation:
		done.Text += "changes to files"
	case !u.latest.Files:
		done.Text += "the conversation"
	default:
		done.Text += "changes to files and the conversation"
	}
	return done
}
