package undo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Undone is what an undo or a redo did, or would do.
type Undone struct {
	Redo         bool `json:"redo"`
	Turn         int  `json:"turn"`      // This is the first turn that is affected.
	Recovered    bool `json:"recovered"` // An undo or a redo that was cut short has been finished or reversed.
	Conversation bool `json:"conversation"`

	// Unconfirmed is set if nothing was done, because a scan inferred some of the changes and the person has yet to confirm them.
	Unconfirmed bool `json:"unconfirmed,omitempty"`

	Files    []File   `json:"files"`
	Warnings []string `json:"warnings"`
}

// File is what became of one path. A folder's path ends in a slash, and a path that is not UTF-8 is quoted as git does.
type File struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	Reason string `json:"reason,omitempty"`

	// Inferred is set if only a scan saw the change, so that it may be the person's.
	Inferred bool `json:"inferred,omitempty"`

	quoted string
}

// These are the actions.
const (
	Restored  = "restored"
	Removed   = "removed"
	Merged    = "merged"    // The file was restored around someone's later edits.
	Conflict  = "conflict"  // The path was left alone, because of someone's later edits.
	Uncertain = "uncertain" // The path was left alone, because the change may not be the agent's.
	Lost      = "lost"      // The file, or what took its place, was never saved.
	Skipped   = "skipped"   // The path changed, and scans leave it out.
)

// Whole reports whether every file that the agent is known to have changed is back.
func (r Undone) Whole() bool {
	return !r.Unconfirmed && !slices.ContainsFunc(r.Files, func(f File) bool { return f.Action == Conflict || f.Action == Lost })
}

func (h *Held) report(start session.UndoStarted) Undone {
	return Undone{Redo: start.Redo != 0, Turn: h.TurnAfter(start.After), Conversation: start.Conversation, Files: []File{}, Warnings: []string{}}
}

func (r *Undone) add(path, action, reason string) {
	r.Files = append(r.Files, File{Path: checkpoint.Show(path), Action: action, Reason: reason, quoted: checkpoint.Quote(path)})
}

// addQuoted adds paths from the log that the report lacks.
func (r *Undone) addQuoted(paths []string, action, reason string) {
	for _, path := range paths {
		if !slices.ContainsFunc(r.Files, func(f File) bool { return f.quoted == path }) {
			r.Files = append(r.Files, File{Path: path, Action: action, Reason: reason, quoted: path})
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

// manyFiles is how many files a report names in a folder that comes or goes whole. Past that it gives their number.
const manyFiles = 20

func (r *Undone) addPlan(plan checkpoint.Plan) {
	changes := slices.DeleteFunc(slices.Clone(plan.Changes), checkpoint.Change.Housekeeping)
	wholes := wholeFolders(changes)
	for _, c := range changes {
		action, reason := Restored, ""
		if c.After.Kind == checkpoint.Absent {
			action = Removed
		} else if _, merged := slices.BinarySearch(plan.Merged, c.Path); merged {
			action, reason = Merged, "later edits are kept"
		}
		switch name, w := wholes.of(c); {
		case w == nil:
			r.add(c.Name(), action, reason)
		case !w.named:
			w.named = true
			r.add(name+"/", action, fmt.Sprint("with the ", w.count, " files and folders in it"))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(plan.Conflicts)) {
		r.add(path, Conflict, plan.Conflicts[path])
	}
	for _, loss := range plan.Lost {
		r.addLost(loss)
	}
}

// wholes holds the folders that a report names in place of what is in them.
type wholes map[string]*whole

type whole struct {
	count int
	named bool
}

// wholeFolders finds the folders that are made or removed with many files or with a repository, and those of git's objects.
func wholeFolders(changes []checkpoint.Change) wholes {
	all := wholes{}
	for _, c := range changes {
		at := checkpoint.RoleOf(c.Path)
		if _, w := all.of(c); w != nil {
			w.count++
		} else if at.Role == checkpoint.GitObject && strings.HasPrefix(at.Name, "objects/") {
			all[at.Dir+"/objects"] = &whole{count: 1}
		} else if min(c.Before.Kind, c.After.Kind) == checkpoint.Absent && max(c.Before.Kind, c.After.Kind) == checkpoint.Folder {
			all[c.Path] = &whole{}
		}
	}
	maps.DeleteFunc(all, func(path string, w *whole) bool {
		return w.count <= manyFiles && checkpoint.RoleOf(path).Role == checkpoint.NotGit
	})
	return all
}

func (all wholes) of(c checkpoint.Change) (string, *whole) {
	for dir := c.Path; dir != ""; dir = checkpoint.Parent(dir) {
		if w := all[dir]; w != nil {
			return dir, w
		}
	}
	return "", nil
}

// markInferred marks the files that a plan would change although only a scan saw the agent change them.
func (r *Undone) markInferred(plan checkpoint.Plan, changes []checkpoint.Found) {
	inferred := map[string]bool{}
	for _, f := range changes {
		inferred[f.Path] = inferred[f.Path] || f.Step.Inferred && f.By == session.ByAgent // Uncertain changes have been asked for.
	}
	marked := map[string]bool{}
	for _, c := range plan.Changes {
		if !inferred[c.Path] || c.Housekeeping() {
			continue
		}
		r.Unconfirmed = true
		marked[checkpoint.Quote(c.Name())] = true
		for dir := checkpoint.Parent(c.Path); dir != ""; dir = checkpoint.Parent(dir) {
			marked[checkpoint.Quote(dir+"/")] = true
		}
	}
	for i, f := range r.Files {
		r.Files[i].Inferred = marked[f.quoted]
	}
}

// overtaken makes conflicts of the paths that someone changed while the undo ran, and gives them quoted.
func (r *Undone) overtaken(paths []string) (quoted []string) {
	for _, path := range paths {
		if at := checkpoint.RoleOf(path); at.Role == checkpoint.GitLog || at.Role == checkpoint.GitScratch {
			continue
		}
		quoted = append(quoted, checkpoint.Quote(path))
		r.Files = slices.DeleteFunc(r.Files, func(f File) bool { return f.quoted == checkpoint.Quote(path) })
		r.add(path, Conflict, checkpoint.ChangedSince)
	}
	return quoted
}

// Written reports a plan that brings an imported session's changes in, except for some refs that have moved here.
func Written(plan checkpoint.Plan, moved []string) []File {
	r := Undone{Files: []File{}}
	r.addPlan(plan)
	for i, f := range r.Files {
		if f.Action == Restored {
			r.Files[i].Action = "written"
		}
	}
	for _, path := range moved {
		r.add(path, Conflict, "it has moved here, and stays; if the session was on it, HEAD is detached at the session's commit")
	}
	return r.Files
}

func (r *Undone) addLost(loss checkpoint.Loss) {
	c, before, after := loss.Change, loss.Before.Kind, loss.After.Kind
	dataWent := c.Precious() && after != checkpoint.Ignored
	replacedByUnsaved := after == checkpoint.Ignored && before != checkpoint.Absent && before != after
	switch {
	case errors.Is(loss.Err, checkpoint.ErrTooLong):
		r.add(c.Path, Skipped, loss.Err.Error())
	case errors.Is(loss.Err, checkpoint.ErrGone):
		r.add(c.Path, Lost, "its saved copy "+checkpoint.ErrGone.Error())
	case errors.Is(loss.Err, checkpoint.ErrPruned):
		r.add(c.Path, Lost, loss.Err.Error())
	case loss.Err != nil:
		r.add(c.Path, Lost, "its saved copy "+checkpoint.ErrDamaged.Error())
	case before == checkpoint.Git && after == checkpoint.Git:
		r.Warnings = append(r.Warnings, fmt.Sprintf("HEAD of %s moved from %q to %q, and stays there", checkpoint.Show(c.Path), c.Before.Text, c.After.Text))
	case before == checkpoint.Git:
		r.add(c.Path, Lost, "this .git was not saved")
	case after == checkpoint.Git:
		r.add(c.Path, Skipped, "this .git was not saved")
	case before == checkpoint.Large || after == checkpoint.Large:
		action := Lost
		if before == checkpoint.Absent {
			action = Skipped
		}
		r.add(c.Path, action, fmt.Sprintf("it was not saved: a scan takes no file over %d MiB, and no_undo none that does not fit", checkpoint.MaxFile>>20))
	case checkpoint.RoleOf(c.Path).Role == checkpoint.GitObject && before == checkpoint.Ignored:
		r.add(c.Name(), Lost, fmt.Sprintf("a scan saves no more than %d MiB of git's objects", checkpoint.MaxHistory>>20))
	case dataWent || replacedByUnsaved:
		r.add(c.Name(), Lost, "a large ignored folder is not saved")
	case before == checkpoint.Ignored || after == checkpoint.Ignored:
		r.add(c.Name(), Skipped, "an ignored folder that is large, or holds dependencies or build output, is not saved")
	case before == checkpoint.Private || after == checkpoint.Private:
		r.add(c.Path, Skipped, "a store of keys is not saved")
	default:
		r.add(c.Path, Lost, "it could not be read")
	}
}

// addUnseen names where the agent could write, after a place, with no record of it.
func (r *Undone) addUnseen(h *checkpoint.History, after int64) {
	r.addSkipped(h, func(seq int64) bool { return seq > after })
	for _, f := range h.Former {
		if after <= f.Before {
			r.add(f.Dir+"/", Lost, "the session has left this workspace, and what it changed there stays")
		}
	}
	if h.UnseenAt > after {
		r.Warnings = append(r.Warnings, "not saved, so not restored if a command changed them: "+checkpoint.Some(h.Unseen))
	}
}

func (r *Undone) addSkipped(h *checkpoint.History, counts func(seq int64) bool) {
	if i := slices.IndexFunc(h.Skipped, func(s checkpoint.Skip) bool { return counts(s.Seq) }); i >= 0 {
		r.add(".", Lost, "in one turn, "+h.Skipped[i].Reason)
	}
}

func (r *Undone) addGaps(found []checkpoint.Found) {
	named := map[[2]string]bool{}
	for _, f := range found {
		if key := [2]string{f.Path, f.Gap}; f.Gap != "" && !named[key] {
			named[key] = true
			r.add(f.Path, Lost, f.Gap)
		}
	}
}

func (r *Undone) addUncertain(ctx context.Context, o *checkpoint.Objects, doubtful []checkpoint.Found) error {
	changes, _, err := o.Net(ctx, checkpoint.Changes(doubtful))
	for _, c := range slices.DeleteFunc(changes, checkpoint.Change.Housekeeping) {
		if c.Before.Kind.LeftOut() || c.After.Kind.LeftOut() {
			r.addLost(checkpoint.Loss{Change: c})
		} else {
			r.add(c.Name(), Uncertain, "it may be another's work, or the only copy of something that was not saved")
		}
	}
	return err
}

// note gives the text that tells the model. If files and conversation both go back, they agree except for what was left alone.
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
		text += " Changed by that: " + checkpoint.Some(changed) + "."
	}
	if len(left) > 0 {
		text += " Left as they were: " + checkpoint.Some(left) + "."
	}
	return text + " Read a file again before you edit it."
}
