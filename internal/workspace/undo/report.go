package undo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Undone is what an undo or a redo did, or would do.
type Undone struct {
	Redo         bool     `json:"redo"`
	Turn         int      `json:"turn"`      // the first that it concerns
	Recovered    bool     `json:"recovered"` // it finished or reversed one that was cut short
	Conversation bool     `json:"conversation"`
	Files        []File   `json:"files"`
	Warnings     []string `json:"warnings"`
}

// File is what became of one path. A folder's ends in a slash, and one that is not UTF-8 is quoted as git does.
type File struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	Reason string `json:"reason,omitempty"`

	quoted string
}

// The actions.
const (
	Restored  = "restored"
	Removed   = "removed"
	Merged    = "merged"    // restored around someone's later edits
	Conflict  = "conflict"  // left alone, because of such edits
	Uncertain = "uncertain" // left alone, because the change may not be the agent's
	Lost      = "lost"      // it, or what took its place, was never saved
	Skipped   = "skipped"   // it changed, and checkpoints leave it out
)

const reasonConflict = "it has been changed since, and is left alone"

// Whole reports whether every file that the agent is known to have changed is back.
func (r Undone) Whole() bool {
	return !slices.ContainsFunc(r.Files, func(f File) bool { return f.Action == Conflict || f.Action == Lost })
}

func (h *Held) report(start session.UndoStarted) Undone {
	return Undone{Redo: start.Redo != 0, Turn: h.TurnAfter(start.After), Conversation: start.Conversation, Files: []File{}, Warnings: []string{}}
}

func (r *Undone) add(path, action, reason string) {
	r.Files = append(r.Files, File{checkpoint.Show(path), action, reason, checkpoint.Quote(path)})
}

// addQuoted adds paths from the log that the report lacks.
func (r *Undone) addQuoted(paths []string, action, reason string) {
	for _, path := range paths {
		if !slices.ContainsFunc(r.Files, func(f File) bool { return f.quoted == path }) {
			r.Files = append(r.Files, File{path, action, reason, path})
		}
	}
}

func (r Undone) paths(action string) (quoted []string) {
	for _, f := range r.Files {
		if f.Action == action {
			quoted = append(quoted, f.quoted)
		}
	}
	return quoted
}

func (r *Undone) addPlan(plan checkpoint.Plan) {
	for _, c := range plan.Changes {
		if c.After.Kind == checkpoint.Absent {
			r.add(c.Name(), Removed, "")
		} else if _, merged := slices.BinarySearch(plan.Merged, c.Path); merged {
			r.add(c.Path, Merged, "later edits are kept")
		} else {
			r.add(c.Name(), Restored, "")
		}
	}
	for _, path := range plan.Conflicts {
		r.add(path, Conflict, reasonConflict)
	}
	for _, c := range plan.Lost {
		r.addLost(c)
	}
}

// Written reports a plan that brings an imported session's changes in.
func Written(plan checkpoint.Plan) []File {
	r := Undone{Files: []File{}}
	r.addPlan(plan)
	for i, f := range r.Files {
		if f.Action == Restored {
			r.Files[i].Action = "written"
		}
	}
	return r.Files
}

func (r *Undone) addLost(c checkpoint.Change) {
	switch before, after := c.Before.Kind, c.After.Kind; {
	case before == checkpoint.Git && after == checkpoint.Git:
		r.Warnings = append(r.Warnings, fmt.Sprintf("HEAD of %s moved from %q to %q, and stays there", checkpoint.Show(c.Path), c.Before.Text, c.After.Text))
	case before == checkpoint.Git:
		r.add(c.Path, Lost, "no .git is saved or written")
	case after == checkpoint.Git:
		r.add(c.Path, Skipped, "no .git is saved or written")
	case before == checkpoint.Large || after == checkpoint.Large:
		action := Lost
		if before == checkpoint.Absent {
			action = Skipped
		}
		r.add(c.Path, action, fmt.Sprintf("a file over %d MiB is not saved", checkpoint.MaxFile>>20))
	case c.Precious() && after != checkpoint.Ignored || after == checkpoint.Ignored && before != checkpoint.Absent && before != after:
		r.add(c.Name(), Lost, "a large ignored folder is not saved")
	case before == checkpoint.Ignored || after == checkpoint.Ignored:
		r.add(c.Name(), Skipped, "an ignored folder that is large, or holds dependencies or build output, is not saved")
	case before == checkpoint.Private || after == checkpoint.Private:
		r.add(c.Path, Skipped, "a store of keys is not saved")
	default:
		r.add(c.Path, Lost, "it could not be read")
	}
}

// addLeftAlone names what an undo knows that it does not take back.
func (h *Held) addLeftAlone(ctx context.Context, r *Undone, start session.UndoStarted) error {
	r.addGaps(h.History, start.After)
	if folders := h.LeftOut(); len(folders) > 0 && h.Command > start.After {
		r.Warnings = append(r.Warnings, "not saved, so not restored if a command changed them: "+some(folders))
	}
	if start.Uncertain {
		return nil
	}
	return r.addUncertain(ctx, h.History, h.Objects, start.After)
}

func (r *Undone) addGaps(h *checkpoint.History, after int64) {
	for _, s := range h.Steps {
		if s.Seq > after {
			r.addQuoted(s.Missed, Lost, "checkpoints do not cover it")
		}
	}
	for _, s := range h.Skipped {
		if s.Seq > after {
			r.add(".", Lost, "in one turn, "+s.Reason)
			return
		}
	}
}

func (r *Undone) addUncertain(ctx context.Context, h *checkpoint.History, o *checkpoint.Objects, after int64) error {
	changes, err := h.Changes(ctx, o, after, session.Uncertain)
	if err == nil {
		changes, _, err = o.Net(ctx, changes)
	}
	for _, c := range changes {
		if c.Before.Kind.LeftOut() || c.After.Kind.LeftOut() {
			r.addLost(c)
		} else {
			r.add(c.Name(), Uncertain, "it may be another's work, or the only copy of something that was not saved")
		}
	}
	return err
}

// note tells the model. If both go back, files and conversation agree but for what was left alone.
func (r Undone) note() string {
	var changed, left []string
	for _, f := range r.Files {
		if f.Action == Restored || f.Action == Removed || f.Action == Merged {
			changed = append(changed, f.Path+" ("+f.Action+")")
		} else {
			left = append(left, f.Path)
		}
	}
	var text string
	switch {
	case r.Conversation && len(r.Files) == 0:
		return "The user has moved this conversation to another point. Files may differ from what you last saw of them."
	case r.Redo:
		text = fmt.Sprintf("The user has put back the changes to files from turn %d on, which had been undone.", r.Turn)
	default:
		text = fmt.Sprintf("The user has undone your changes to files from turn %d on.", r.Turn)
	}
	if len(changed) > 0 {
		text += " Changed by that: " + some(changed) + "."
	}
	if len(left) > 0 {
		text += " Left as they were: " + some(left) + "."
	}
	return text + " Read a file again before you edit it."
}

func some(names []string) string {
	const most = 30
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
