package undo

import (
	"context"
	"io"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Diff writes the agent's changes in a history as a patch, whose paths begin with prefix.
// It returns what the patch leaves out, or mixes in.
func Diff(ctx context.Context, w io.Writer, h *checkpoint.History, objects *checkpoint.Objects, prefix string, uncertain bool) (left []File, _ error) {
	var r Undone
	authors := []session.Author{session.ByAgent}
	if uncertain {
		authors = append(authors, session.Uncertain)
	} else if err := r.addUncertain(ctx, h, objects, 0); err != nil {
		return nil, err
	}
	changes, err := h.Changes(ctx, objects, 0, authors...)
	var mixed []string
	if err == nil {
		changes, mixed, err = objects.Net(ctx, changes)
	}
	for _, path := range mixed {
		r.add(path, Conflict, "the patch also has an edit that someone made between the agent's")
	}
	if err != nil {
		return nil, err
	}
	for _, change := range changes {
		if change.Before.Kind.LeftOut() || change.After.Kind.LeftOut() {
			r.addLost(change)
		}
	}
	r.addGaps(h, 0)
	return r.Files, objects.WritePatch(ctx, w, prefix, changes)
}
