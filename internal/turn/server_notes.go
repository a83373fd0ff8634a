package turn

import (
	"slices"

	"github.com/belay/belay/internal/books"
	"github.com/belay/belay/session"
)

// noteServers tells the model what it has not yet been told of the source's servers, and ends the notes that no longer hold.
func (t *turn) noteServers() error {
	var notes []session.ToolsNoted
	if t.Source != nil {
		notes = t.Source.Notes()
	}
	state := t.State()
	for _, old := range books.Of(&state).ServerNotes {
		if !slices.ContainsFunc(notes, func(n session.ToolsNoted) bool { return n.Server == old.Server }) {
			notes = append(notes, session.ToolsNoted{Server: old.Server})
		}
	}
	for _, n := range notes {
		// The log holds the masked note, and would never find an unmasked one to be the same.
		redactor := t.log.redactor.Load()
		if err := t.Record(session.ToolsNoted{Server: redactor.Text(n.Server), Note: redactor.Text(n.Note)}); err != nil {
			return err
		}
	}
	return nil
}
