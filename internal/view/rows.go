package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/session"
)

// Row is a stretch of a turn's time, and what the time went to.
type Row struct {
	ID    string    `json:"id"`   // Rows with the same ID are pieces of one thing.
	Kind  string    `json:"kind"` // Kind is model, tool, waiting or overhead.
	Label string    `json:"label"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"` // End is zero while the row goes on.

	// Failure says why a request or a call did not succeed.
	Failure string `json:"failure,omitempty"`
}

// Rows divides time among steps, calls that have started, and waits. Where items overlap, the time goes
// to the item of the higher [rank]. So the rows add up to the time that the items cover, except that
// calls may run, or wait for their approvals, side by side.
func Rows(items []*Item) (rows []Row) {
	for _, item := range items {
		whole := rowOf(item, items)
		pieces := []Row{whole}
		for _, other := range items {
			if rank(other) > rank(item) {
				pieces = without(pieces, other.Start, other.End)
			}
		}
		if len(pieces) == 0 && whole.Failure != "" { // A failure keeps its row, even with no time of its own.
			whole.End = whole.Start
			pieces = []Row{whole}
		}
		rows = append(rows, pieces...)
	}
	return rows
}

func rank(item *Item) int {
	switch {
	case item.Call != nil:
		return 1
	case item.Step != nil || item.Wait.Cause == Overhead:
		return 0
	case item.Wait.Approval == "":
		return 2
	}
	return 3
}

// without cuts the time from start to end out of rows. A zero end has not come yet.
func without(rows []Row, start, end time.Time) (rest []Row) {
	for _, row := range rows {
		if endsBy(row.End, start) || endsBy(end, row.Start) {
			rest = append(rest, row)
			continue
		}
		before, after := row, row
		before.End, after.Start = start, end
		if row.Start.Before(start) {
			rest = append(rest, before)
		}
		if !end.IsZero() && !endsBy(row.End, end) {
			rest = append(rest, after)
		}
	}
	return rest
}

func endsBy(end, at time.Time) bool { return !end.IsZero() && !end.After(at) }

func rowOf(item *Item, all []*Item) Row {
	row := Row{ID: item.ID, Kind: "waiting", Start: item.Start, End: item.End}
	switch {
	case item.Step != nil:
		row.Kind, row.Label = "model", stepLabel(item.Step)
		if why := item.Step.Failure; why != nil {
			row.Failure = strings.TrimSuffix(strings.ReplaceAll(why.Class, "_", " ")+": "+why.Message, ": ")
		}
	case item.Call != nil:
		row.Kind, row.Label = "tool", item.Call.Tool+" "+item.Call.Display.Subject
		if result := item.Call.Result; result != nil && result.Status != session.OK {
			row.Failure = string(result.Status)
		}
	case item.Wait.Cause == Overhead:
		row.ID, row.Kind, row.Label = "overhead", "overhead", "belay’s own work"
	default:
		row.Label = waitLabel(item, all)
		row.End = cmp.Or(item.End, item.Wait.Until)
	}
	return row
}

func stepLabel(step *Step) string {
	switch {
	case step.Summary:
		return "Compaction"
	case step.Number == 0:
		return "Request · " + step.Model
	}
	return fmt.Sprint("Step ", step.Number, " · ", step.Model)
}

func waitLabel(item *Item, all []*Item) string {
	runsSubagent := func(other *Item) bool {
		return other.Call != nil && other.Call.Child != "" && other.Start.Before(item.Start) && !endsBy(other.End, item.Start)
	}
	switch cause := item.Wait.Cause; {
	case cause == ForApproval || cause == ForAnswer:
		return capitalized(string(cause)) + " for " + item.Wait.Tool
	case cause == ForRetry:
		return "Pause before a retry"
	case cause == Crashed:
		return "Crash and restart"
	case cause == Parked && slices.ContainsFunc(all, runsSubagent):
		return "Approval for a subagent"
	}
	return capitalized(string(item.Wait.Cause))
}
