package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/books"
	"github.com/belay/belay/session"
)

// History is what a log says of who changed what, and of what has been undone.
// Places in it are seqs.
type History struct {
	State session.State
	Turns []Span // from the first

	// These begin afresh when the session moves to another workspace.
	Steps   []Step
	Undos   []Undo // those in effect, oldest first
	Labels  map[string]int64
	Skipped []Skip
	Home    string            // in a cluster, where turns last ran
	Left    map[string]string // by home, the tree as it was when the session last left there
	Command int64             // the last call that could write anywhere

	undoing int64
}

// Span is where a turn starts and, unless it is open, ends.
type Span struct{ Start, End int64 }

// Step is the way from one checkpoint to the next. The first has no Before.
type Step struct {
	Seq           int64
	At            int64 // where its changes may have begun
	Before, After Hash
	By            session.Author
	Missed        []string
}

// Undo is an undo or a redo, by the seq of its start.
type Undo struct {
	Seq int64
	session.UndoStarted

	// Unredone, if a redo has met conflicts, lists the only paths that are still undone.
	Unredone []string
}

// Skip is a time when checkpoints were off.
type Skip struct {
	Seq    int64
	Reason string
}

// Replay gives the history of a log up to a seq.
func Replay(log iter.Seq2[session.Event, error], upTo int64) (*History, error) {
	h := &History{}
	for e, err := range log {
		if err == nil && e.Seq <= upTo {
			err = h.Add(e)
		}
		if err != nil || e.Seq >= upTo {
			return h, err
		}
	}
	return h, nil
}

// Add folds in the next event.
func (h *History) Add(e session.Event) (err error) {
	was := h.State
	if err := h.State.Apply(e); err != nil {
		return err
	}
	switch b := e.Body.(type) {
	case session.Configured:
		if b.Dir != was.Settings.Dir {
			*h = History{State: h.State, Turns: h.Turns, Labels: map[string]int64{}}
		}
	case session.WorkspacePlaced:
		if h.Left == nil {
			h.Left = map[string]string{}
		}
		if h.Left[books.Of(&was).Place.Home] = was.Workspace.Tree; !b.Visit {
			h.Home = b.Home
		}
	case session.TurnStarted:
		h.Turns = append(h.Turns, Span{Start: e.Seq})
	case session.TurnFinished:
		h.Turns[len(h.Turns)-1].End = e.Seq
	case session.CallStarted:
		if b.Writes() && b.Tool != "write" && b.Tool != "edit" {
			h.Command = e.Seq
		}
	case session.CheckpointSkipped:
		h.Skipped = append(h.Skipped, Skip{e.Seq, b.Reason})
	case session.CheckpointTaken:
		err = h.checkpoint(e.Seq, b, was.Workspace)
	case session.UndoStarted:
		h.undoing = e.Seq
	case session.UndoFinished:
		if u := *was.Workspace.Undoing; !b.Reversed && u.Redo == 0 {
			h.Undos = append(h.Undos, Undo{Seq: h.undoing, UndoStarted: u})
		} else if !b.Reversed {
			h.redone(u)
		}
	}
	return err
}

func (h *History) redone(redo session.UndoStarted) {
	i := slices.IndexFunc(h.Undos, func(u Undo) bool { return u.Seq == redo.Redo })
	if i >= 0 && len(redo.Conflicts) > 0 {
		h.Undos[i].Unredone, h.Undos[i].Conversation = redo.Conflicts, false
	} else if i >= 0 {
		h.Undos = slices.Delete(h.Undos, i, i+1)
	}
}

func (h *History) checkpoint(seq int64, b session.CheckpointTaken, was session.Workspace) (err error) {
	s := Step{Seq: seq, At: seq, By: b.By, Missed: b.Missed}
	if b.By == session.Uncertain && b.Call == "" {
		s.At = cmp.Or(was.Unsettled, seq)
	}
	if s.After, err = ParseHash(b.Tree); err == nil && was.Tree != "" {
		s.Before, err = ParseHash(was.Tree)
	}
	if h.Steps = append(h.Steps, s); b.Label != "" {
		h.Labels[b.Label] = seq
	}
	return err
}

// Place finds the end of a turn, by its number, or a checkpoint, by its label.
// What a person did between two turns counts as before the place.
func (h *History) Place(name string) (int64, error) {
	if seq, ok := h.Labels[name]; ok {
		return seq, nil
	}
	switch n, err := strconv.Atoi(name); {
	case err != nil || n < 0 || n > len(h.Turns):
		return 0, fmt.Errorf("%w place %q: it is neither a checkpoint's label nor a turn from 0 to %d", session.ErrInvalid, name, len(h.Turns))
	case n < len(h.Turns):
		return h.Turns[n].Start - 1, nil
	}
	return h.State.Seq, nil
}

// TurnAfter gives the number of the first turn that has not ended at a place.
func (h *History) TurnAfter(seq int64) int {
	i := slices.IndexFunc(h.Turns, func(t Span) bool { return t.End == 0 || t.End > seq })
	if i < 0 {
		i = len(h.Turns)
	}
	return i + 1
}

// Next gives the place that an undo goes back to if it is given none: that of
// the last undo if it left something that this one would take, else the start
// of the last turn that is not undone.
func (h *History) Next(want session.UndoStarted) (after int64, ok bool) {
	if last, ok := h.Last(); ok && want.Files && (len(last.Conflicts) > 0 || want.Uncertain && last.Doubtful) {
		return last.After, true
	}
	for _, turn := range slices.Backward(h.Turns) {
		left := want
		for _, u := range h.Undos {
			if u.After < turn.Start && u.Seq > turn.Start && u.Unredone == nil {
				left.Files, left.Conversation = left.Files && !u.Files, left.Conversation && !u.Conversation
			}
		}
		if left.Files || left.Conversation {
			return turn.Start - 1, true
		}
	}
	return 0, false
}

// Last gives the last undo that is in effect, and reports whether there is one with no turn after it.
func (h *History) Last() (u Undo, latest bool) {
	if len(h.Undos) == 0 {
		return u, false
	}
	u = h.Undos[len(h.Undos)-1]
	return u, len(h.Turns) == 0 || u.Seq > h.Turns[len(h.Turns)-1].Start
}

// Changes lists, oldest first, what some authors did after a place and is not undone.
func (h *History) Changes(ctx context.Context, o *Objects, after int64, authors ...session.Author) (changes []Change, _ error) {
	for _, s := range h.Steps {
		if s.At <= after || s.Before == (Hash{}) || s.By == session.ByPerson {
			continue
		}
		diff, err := o.Diff(ctx, s.Before, s.After)
		if err != nil {
			return nil, err
		}
		// What a call made while something unsaved went may be the only copy of that.
		moved := slices.ContainsFunc(diff, Change.Precious)
		for _, c := range diff {
			s := s
			if moved && c.Before.Kind == Absent && !c.After.Kind.LeftOut() {
				s.By = session.Uncertain
			}
			if slices.Contains(authors, s.By) && !h.undone(s, c.Path) {
				changes = append(changes, c)
			}
		}
	}
	return changes, nil
}

func (h *History) undone(s Step, path string) bool {
	return slices.ContainsFunc(h.Undos, func(u Undo) bool {
		return u.Files && u.After < s.At && u.Seq > s.Seq && (s.By == session.ByAgent || u.Uncertain) &&
			!slices.Contains(u.Conflicts, Quote(path)) && (u.Unredone == nil || slices.Contains(u.Unredone, Quote(path)))
	})
}

// Turn gives the history of one turn alone, with nothing undone.
func (h *History) Turn(n int) (*History, error) {
	if n < 1 || n > len(h.Turns) {
		return nil, fmt.Errorf("%w turn %d: the session has %d", session.ErrInvalid, n, len(h.Turns))
	}
	outside := func(seq int64) bool { return seq < h.Turns[n-1].Start || h.TurnAfter(seq) > n }
	return &History{
		Steps:   slices.DeleteFunc(slices.Clone(h.Steps), func(s Step) bool { return outside(s.At) }),
		Skipped: slices.DeleteFunc(slices.Clone(h.Skipped), func(s Skip) bool { return outside(s.Seq) }),
	}, nil
}
