package turn

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// introduceServers gives the notes that are known before any server has started, so that the prompt comes after them.
func (o *Owner) introduceServers(ctx context.Context, source tool.Source) error {
	for _, n := range o.serverNotes(source) {
		if err := o.Do(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// noteServers tells the model what it has not yet been told of the source's servers, and ends the notes that no longer hold.
func (t *turn) noteServers() error {
	notes, state := t.log.serverNotes(t.Source), t.State()
	for _, old := range state.ServerNotes {
		if !slices.ContainsFunc(notes, func(n session.ToolsNoted) bool { return n.Server == old.Server }) {
			notes = append(notes, session.ToolsNoted{Server: old.Server})
		}
	}
	for _, n := range notes {
		if err := t.Record(n); err != nil {
			return err
		}
	}
	return nil
}

// serverNotes masks them, since the log would never find an unmasked note to be one that it holds.
func (l *Log) serverNotes(source tool.Source) (notes []session.ToolsNoted) {
	if source == nil {
		return nil
	}
	redactor := l.redactor.Load()
	for _, n := range source.Notes() {
		notes = append(notes, session.ToolsNoted{Server: redactor.Text(n.Server), Note: redactor.Text(n.Note)})
	}
	return notes
}
