package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// History is what a log says of who changed what, and of what has been undone.
// Places in it are seqs.
type History struct {
	State state.State
	Turns []Span // The first turn is at index 0.

	// Former lists the earlier workspaces in which changes of the agent's still stood when the session left.
	Former []Former

	// The fields from here on begin afresh when the session moves to another workspace.
	Began   int64
	Steps   []Step
	Undos   []Undo // These are in effect, and the oldest is first.
	Labels  map[string]int64
	Skipped []Skip
	First   string            // This is the tree of the first scan.
	FirstAt int64             // This is the place of the first scan.
	Home    string            // In a cluster, turns last ran here.
	Left    map[string]string // By home, this is the tree as it was when the session last left there.

	// Commit is the commit at which the first turn began, if there was any. Older logs do not say.
	Commit      string
	KnowsCommit bool
	begun       bool

	// Unseen names folders that a scan left out while the agent could write to them, and UnseenAt is when it last could.
	Unseen   []string
	UnseenAt int64

	undoing int64
}

// Span is where a turn starts and, unless it is open, ends.
type Span struct{ Start, End int64 }

// Former is a workspace that a session has left for an unrelated one.
type Former struct {
	Dir    string
	Before int64 // This is the place before the last turn whose changes stand there.
}

// Step is a list of changes that the agent, an undo or a redo made.
type Step struct {
	Seq int64
	At  int64          // The step's changes may have begun at this place.
	By  session.Author // An undo or a redo is by the person.

	List          Hash
	Before, After Hash     // In older logs, these whole trees stand in for a list.
	Missed        []string // The trees do not cover these paths.

	Inferred bool
	Trivial  bool // The step holds only git's housekeeping.
	Copied   bool // The step was made in the folder of which the workspace is a copy.

	// CopiedGit is the way from that folder to its git folder, if that lay outside it and became the copy's .git.
	CopiedGit string
}

// Undo is an undo or a redo, by the seq of its start.
type Undo struct {
	Seq int64
	session.UndoStarted

	Step Step

	// Unreached lists the paths that it meant to change, and that someone else changed first.
	Unreached []string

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
	return h, h.AddUpTo(log, upTo)
}

// AddUpTo folds in the next events, up to a seq.
func (h *History) AddUpTo(log iter.Seq2[session.Event, error], upTo int64) error {
	for e, err := range log {
		if err == nil && e.Seq <= upTo {
			err = h.Add(e)
		}
		if err != nil || e.Seq >= upTo {
			return err
		}
	}
	return nil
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
			h.leave(was.Settings.Dir, e.Seq)
		}
	case session.WorkspacePlaced:
		if h.Left == nil {
			h.Left = map[string]string{}
		}
		h.Left[was.Place.Home] = was.Workspace.Tree
		if !b.Visit {
			h.Home = b.Home
		}
	case session.TurnStarted:
		h.Turns = append(h.Turns, Span{Start: e.Seq})
		if !h.begun {
			h.Commit, h.KnowsCommit, h.begun = b.Commit, b.Folder != "", true
		}
	case session.TurnFinished:
		h.Turns[len(h.Turns)-1].End = e.Seq
	case session.Forked:
		for i, s := range h.Steps {
			if !s.Copied && b.Dir != was.Settings.Dir {
				h.Steps[i].Copied, h.Steps[i].CopiedGit = true, b.Git
			}
		}
	case session.CheckpointSkipped:
		h.Skipped = append(h.Skipped, Skip{e.Seq, b.Reason})
	case session.FilesChanged:
		s := Step{Seq: e.Seq, At: min(b.Since, e.Seq), By: b.By, Inferred: b.Inferred, Trivial: b.Count == 0}
		s.List, err = ParseHash(b.Changes)
		h.Steps = append(h.Steps, s)
	case session.WorkspaceScanned:
		h.scanned(e.Seq, b.Tree)
		if len(b.LeftOut) > 0 {
			h.Unseen, h.UnseenAt = b.LeftOut, e.Seq
		}
	case session.CheckpointTaken:
		err = h.checkpoint(e.Seq, b, was.Workspace)
	case session.UndoStarted:
		h.undoing = e.Seq
	case session.UndoFinished:
		if !b.Reversed {
			err = h.finished(*was.Workspace.Undoing, b.Conflicts)
		}
	}
	return err
}

func (h *History) leave(dir string, seq int64) {
	if before, changed := h.Next(session.UndoStarted{Files: true}); changed {
		h.Former = append(h.Former, Former{dir, before})
	}
	*h = History{State: h.State, Turns: h.Turns, Former: h.Former, Began: seq, Labels: map[string]int64{}}
}

func (h *History) scanned(seq int64, tree string) {
	if h.First == "" && tree != "" {
		h.First, h.FirstAt = tree, seq
	}
}

// BeforeFirst gives the steps after a place that the first tree holds already, as in a session that was migrated to a cluster.
func (h *History) BeforeFirst(after int64) []Step {
	return slices.DeleteFunc(slices.Clone(h.Since(after)), func(s Step) bool { return s.Seq > h.FirstAt })
}

// StepOf gives what an undo or a redo does to files.
func StepOf(seq int64, u session.UndoStarted) (s Step, err error) {
	s = Step{Seq: seq, At: seq, By: session.ByPerson}
	if u.Changes != "" {
		s.List, err = ParseHash(u.Changes)
	} else if u.From != "" {
		var toErr error
		s.Before, err = ParseHash(u.From)
		s.After, toErr = ParseHash(u.To)
		err = errors.Join(err, toErr)
	}
	return s, err
}

func (h *History) finished(u session.UndoStarted, unreached []string) error {
	s, err := StepOf(h.undoing, u)
	h.Steps = append(h.Steps, s)
	u.Conflicts = slices.Concat(u.Conflicts, unreached)
	if u.Redo == 0 {
		h.Undos = append(h.Undos, Undo{Seq: h.undoing, UndoStarted: u, Step: s, Unreached: unreached})
	} else {
		h.redone(u)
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

func (h *History) checkpoint(seq int64, b session.CheckpointTaken, was state.Workspace) (err error) {
	if b.Label != "" {
		h.Labels[b.Label] = seq
	}
	h.scanned(seq, b.Tree)
	if b.Tree == "" || was.Tree == "" || b.By == session.ByPerson {
		return nil
	}
	s := Step{Seq: seq, At: seq, By: b.By, Missed: b.Missed, Trivial: b.Tree == was.Tree && len(b.Missed) == 0}
	if b.By == session.Uncertain && b.Call == "" {
		s.At = cmp.Or(was.Unsettled, seq)
	}
	if s.After, err = ParseHash(b.Tree); err == nil {
		s.Before, err = ParseHash(was.Tree)
	}
	h.Steps = append(h.Steps, s)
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

// Next gives the place that an undo goes back to by default. That is the place of
// the last undo, if it left something that the wanted undo would take. Otherwise it is the start
// of the last turn that is not undone and, if only files are wanted, that changed some files.
func (h *History) Next(want session.UndoStarted) (after int64, ok bool) {
	last, latest := h.Last()
	leftSomething := len(last.Conflicts) > 0 || want.Uncertain && last.Doubtful
	if latest && want.Files && leftSomething {
		return last.After, true
	}
	changed := h.turnsThatChanged()
	for i, turn := range slices.Backward(h.Turns) {
		left := want
		left.Files = want.Files && changed[i+1]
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

func (h *History) turnsThatChanged() map[int]bool {
	changed := map[int]bool{}
	for _, s := range h.Steps {
		if s.By != session.ByPerson && !s.Trivial {
			changed[h.turnOf(s.At)] = true
		}
	}
	for _, s := range h.Skipped {
		changed[h.turnOf(s.Seq)] = true
	}
	return changed
}

// turnOf gives the number of the last turn that had started at a place.
func (h *History) turnOf(seq int64) int {
	return sort.Search(len(h.Turns), func(i int) bool { return h.Turns[i].Start > seq })
}

// Last gives the last undo that is in effect, and reports whether it exists and has no turn after it.
func (h *History) Last() (u Undo, latest bool) {
	if len(h.Undos) == 0 {
		return u, false
	}
	u = h.Undos[len(h.Undos)-1]
	return u, len(h.Turns) == 0 || u.Seq > h.Turns[len(h.Turns)-1].Start
}

// Since gives the steps from the first that began after a place.
func (h *History) Since(after int64) []Step {
	i := slices.IndexFunc(h.Steps, func(s Step) bool { return s.At > after })
	if i < 0 {
		return nil
	}
	return h.Steps[i:]
}

// Standing gives a test for the agent's changes, certain or not, that were made after a place and are not undone.
func (h *History) Standing(after int64) func(Found) bool {
	conflicts, unredone := make([]map[string]bool, len(h.Undos)), make([]map[string]bool, len(h.Undos))
	for i, u := range h.Undos {
		conflicts[i], unredone[i] = set(u.Conflicts), set(u.Unredone)
	}
	return func(f Found) bool {
		if f.Step.At <= after || f.Step.By == session.ByPerson {
			return false
		}
		for i, u := range h.Undos {
			reaches := u.Files && u.After < f.Step.At && u.Seq > f.Step.Seq
			covers := reaches && (f.By == session.ByAgent || u.Uncertain)
			leftAlone := among(conflicts[i], f.Path)
			redone := u.Unredone != nil && !among(unredone[i], f.Path)
			if covers && !leftAlone && !redone {
				return false
			}
		}
		return true
	}
}

func set(quoted []string) map[string]bool {
	paths := map[string]bool{}
	for _, path := range quoted {
		paths[path] = true
	}
	return paths
}

// among reports whether a path, or the repository that it is a part of, is among some that are quoted.
func among(quoted map[string]bool, path string) bool {
	repository, _ := commonGitFolder(path)
	return len(quoted) > 0 && (quoted[Quote(path)] || repository != "" && quoted[Quote(repository)])
}

// Among gives a test of whether a change is to one of some paths from the log.
func Among(quoted []string) func(Change) bool {
	paths := set(quoted)
	return func(c Change) bool { return among(paths, c.Path) }
}

// Turn gives the place before a turn, and a test for the places in it.
func (h *History) Turn(n int) (before int64, within func(seq int64) bool, _ error) {
	if n < 1 || n > len(h.Turns) {
		return 0, nil, fmt.Errorf("%w turn %d: the session has %d", session.ErrInvalid, n, len(h.Turns))
	}
	return h.Turns[n-1].Start - 1, func(seq int64) bool { return h.turnOf(seq) == n }, nil
}
