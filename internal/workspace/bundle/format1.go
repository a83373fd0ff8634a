package bundle

import (
	"slices"

	"github.com/belay/belay/session"
)

// place gives the steps of format 1 the seqs of their events. That format has
// a step for each whole tree that the log names, from the last change of folder on.
func (b *Reader) place(trees []string) {
	start, dir := 0, ""
	for i, e := range b.Events {
		if configured, ok := e.Body.(session.Configured); ok && configured.Dir != dir {
			start, dir = i, configured.Dir
		}
	}
	next := 0
	reach := func(tree string, seq int64) {
		if next < len(trees) && trees[next] == tree {
			b.Steps[next].Seq = seq
			next++
		}
	}
	for _, e := range b.Events[start:] {
		switch body := e.Body.(type) {
		case session.CheckpointTaken:
			reach(body.Tree, e.Seq)
		case session.UndoStarted:
			reach(body.From, 0)
			reach(body.To, e.Seq)
		case session.UndoFinished:
			reach(body.Tree, 0)
		}
	}
	b.Steps = slices.DeleteFunc(b.Steps, func(s Step) bool { return len(s.Records) == 0 })
}
