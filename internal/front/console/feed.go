package console

import (
	"iter"
	"slices"

	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/session"
)

// Frame tells the page what one update changed. Only the console's own scripts read frames, so their form is no promise.
type Frame struct {
	Type    string   `json:"type"`          // Type is the event's type, or "delta".
	Seq     int64    `json:"seq,omitempty"` // Seq is 0 for a delta.
	Changes []change `json:"changes,omitempty"`

	// Rows replace the rows that the page has of the latest turn's group with this ID.
	Group string     `json:"group,omitempty"`
	Rows  []view.Row `json:"rows,omitempty"`

	Undo *view.Undo `json:"undo,omitempty"`
}

// change either adds text to an item that the page has, or gives an item's new form.
type change struct {
	ID    string     `json:"id"`
	Added string     `json:"added,omitempty"`
	Item  *view.Item `json:"item,omitempty"`
}

// Feed turns a session's updates, from its first event on, into frames.
type Feed struct {
	// Subagent yields the log so far of one of the session's subagents.
	Subagent func(id string) iter.Seq2[session.Event, error]

	fold  view.Fold
	undos view.Undos
	group []*view.Item // These items' rows may still take time from one another.
}

// Frame takes the session's next update. The frame is valid until the next call.
func (f *Feed) Frame(u session.Update) Frame {
	frame := Frame{Type: "delta"}
	if e, ok := u.(session.Event); ok {
		frame = Frame{Type: e.Body.Type(), Seq: e.Seq, Undo: f.undos.Apply(e)}
	}
	var timed []*view.Item
	for _, c := range f.fold.Apply(u) {
		switch {
		case c.Step != nil || c.Wait != nil:
			timed = append(timed, c.Item)
		case c.Op == view.Grew:
			if !c.Late && c.Kind != view.KindArguments { // Late text comes again with the closed item.
				frame.Changes = append(frame.Changes, change{ID: c.ID, Added: c.Added})
			}
		case c.Notice == nil || c.Text != "":
			frame.Changes = append(frame.Changes, change{ID: c.ID, Item: slim(c)})
			if c.Op == view.Started || c.Op == view.Closed && slices.Contains(f.group, c.Item) {
				timed = append(timed, c.Item)
			}
			if c.Op == view.Closed && c.Call != nil && c.Call.Child != "" {
				timed = append(timed, f.approvalsOf(c.Call.Child, c.Turn)...)
			}
		}
	}
	if len(timed) > 0 {
		f.regroup(timed)
		frame.Group, frame.Rows = f.group[0].ID, view.Rows(f.group)
	}
	return frame
}

// approvalsOf gives the waits for people in a subagent and in those below it, as items of its parent's turn.
// The parent's own log shows such a wait only if it parks. A log that cannot be read gives no more waits.
func (f *Feed) approvalsOf(subagent string, turn int) (waits []*view.Item) {
	var fold view.Fold
	for e, err := range f.Subagent(subagent) {
		if err != nil {
			break
		}
		for _, c := range fold.Apply(e) {
			switch {
			case c.Op != view.Closed:
			case c.Wait != nil && c.Wait.Approval != "":
				c.ID, c.Turn = c.Wait.Approval, turn
				waits = append(waits, c.Item)
			case c.Call != nil && c.Call.Child != "":
				waits = append(waits, f.approvalsOf(c.Call.Child, turn)...)
			}
		}
	}
	return waits
}

// regroup adds items to the group. A step or a turn starts a new group once the old
// group's items are over, so that the size of a frame does not grow with its turn.
func (f *Feed) regroup(items []*view.Item) {
	changing := slices.ContainsFunc(f.group, func(old *view.Item) bool { return old.End.IsZero() || slices.Contains(items, old) })
	isStep := slices.ContainsFunc(items, func(item *view.Item) bool { return item.Step != nil })
	if len(f.group) > 0 && !changing && (isStep || items[0].Turn != f.group[0].Turn) {
		f.group = nil
	}
	for _, item := range items {
		if !slices.Contains(f.group, item) {
			f.group = append(f.group, item)
		}
	}
}

// slim leaves out the parts of a call that the page has already, or does not show. They can be as large as a file.
func slim(c view.Change) *view.Item {
	if c.Call == nil {
		return c.Item
	}
	item, call := *c.Item, *c.Call
	item.Call = &call
	if c.Op != view.Opened && c.Op != view.Started {
		call.Input, call.Display = nil, view.Display{}
	}
	if len(call.Display.Edits) > 0 {
		call.Input = nil
	}
	if c.Op != view.Asked {
		call.Request = nil
	}
	return &item
}
