package view_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/viewtest"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func TestScripts(t *testing.T) {
	viewtest.Run(t, "items", func(log []session.Update) string {
		var b strings.Builder
		var fold view.Fold
		for _, u := range log {
			for _, c := range fold.Apply(u) {
				b.WriteString(strings.Join(strings.Fields(describe(c)), " ") + "\n")
			}
		}
		return b.String()
	})
}

func describe(c view.Change) string {
	text := fmt.Sprint(c.Op, " ", c.Kind, " ")
	if c.Op == view.Closed && !c.Start.IsZero() && c.Reply == nil && c.End.After(c.Start) {
		text += fmt.Sprint(c.Start.Sub(viewtest.Epoch).Seconds(), "s-", c.End.Sub(viewtest.Epoch).Seconds(), "s ")
	}
	when := func(is bool, word string) string { return map[bool]string{true: " " + word}[is] }
	switch {
	case c.Op == view.Grew:
		return text + fmt.Sprintf("%q", c.Added) + when(c.Late, "late")
	case c.Prompt != nil:
		return text + fmt.Sprintf("%q", c.Text) + when(c.Prompt.Steering, "steering") + when(c.Prompt.Withdrawn, "withdrawn")
	case c.Reply != nil && c.Op == view.Closed:
		return text + fmt.Sprintf("%q", c.Text) + when(c.Reply.Dropped, "dropped") + when(c.Reply.Rewritten, "rewritten") + when(c.Reply.Final, "final")
	case c.Call != nil && c.Op == view.Opened:
		return text + fmt.Sprintf("%s (%s) %.40q", c.Call.ID, c.Call.Display.Kind, c.Call.Display.Subject)
	case c.Call != nil && c.Op == view.Closed:
		return text + c.Call.ID + " " + string(c.Call.Result.Status)
	case c.Call != nil:
		return text + c.Call.ID
	case c.Step != nil && c.Step.Failure != nil:
		return text + fmt.Sprintf("%s, %d tokens, %s: %s", c.Step.Model, view.Tokens(c.Step.Usage), c.Step.Failure.Class, c.Step.Failure.Message)
	case c.Step != nil:
		return text + fmt.Sprintf("%s, %d tokens", c.Step.Model, view.Tokens(c.Step.Usage)) + when(c.Step.Summary, "summary")
	case c.Wait != nil:
		return text + fmt.Sprint(c.Wait.Cause, " ", c.Wait.Call, " ", c.Wait.Decision)
	case c.Ending != nil:
		return text + fmt.Sprint(c.Ending.Outcome, ", ", view.Plural(c.Ending.Steps, "step"))
	}
	return text + c.Text
}

// closed gives the items that a log closes.
func closed(log []session.Update) (items []*view.Item) {
	var fold view.Fold
	for _, u := range log {
		for _, c := range fold.Apply(u) {
			if c.Op == view.Closed {
				items = append(items, c.Item)
			}
		}
	}
	return items
}

func TestTheRowsOfATurnCoverIt(t *testing.T) {
	viewtest.Each(t, func(t *testing.T, log []session.Update) {
		var rows []*view.Item
		for _, item := range closed(log) {
			switch item.Kind {
			case view.KindStep, view.KindWait, view.KindCall:
				rows = append(rows, item)
			case view.KindEnding:
				slices.SortFunc(rows, func(a, b *view.Item) int { return a.Start.Compare(b.Start) })
				reached := item.Start
				for _, row := range rows {
					if row.Start.After(reached) || row.Start.Before(item.Start) || row.End.Before(row.Start) {
						t.Errorf("turn %d has reached %v, and its next row is from %v to %v", item.Turn, reached, row.Start, row.End)
					}
					reached = slices.MaxFunc([]time.Time{reached, row.End}, time.Time.Compare)
				}
				if !reached.Equal(item.End) {
					t.Errorf("the rows of turn %d end at %v, and the turn at %v", item.Turn, reached, item.End)
				}
				rows = nil
			}
		}
	})
}

func TestTheLogAloneGivesTheItemsThatAWatcherKeeps(t *testing.T) {
	viewtest.Each(t, func(t *testing.T, log []session.Update) {
		kept := func(log []session.Update) (items []string) {
			for _, item := range closed(log) {
				if item.Reply == nil || !item.Reply.Dropped {
					items = append(items, item.ID+" "+item.Text)
				}
			}
			return items
		}
		watched, replayed := kept(log), kept(viewtest.Events(log))
		if !slices.Equal(watched, replayed) {
			t.Errorf("watched %q\nreplayed %q", watched, replayed)
		}
	})
}

func TestAFoldMayStartAnywhere(t *testing.T) {
	viewtest.Each(t, func(t *testing.T, log []session.Update) {
		for start := range log {
			ids := map[string]bool{}
			for _, item := range closed(log[start:]) {
				if ids[item.ID] || item.End.Before(item.Start) {
					t.Errorf("from update %d, item %s is closed twice or ends before it starts", start, item.ID)
				}
				ids[item.ID] = true
			}
		}
	})
}

func TestAFoldKeepsNoneOfALongSessionsText(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var fold view.Fold
	before := heap()
	fold.Apply(session.Event{Body: session.TurnStarted{Turn: 1}})
	for i := range 2000 {
		id, text := fmt.Sprint(i), strings.Repeat("x", 10_000)
		fold.Apply(session.Delta{Kind: session.DeltaText, Text: text})
		for _, body := range []session.Body{
			session.StepFinished{Parts: []model.Part{{Kind: model.Text, Text: text}, {Kind: model.Call, Call: id, Tool: "bash"}}},
			session.ApprovalRequested{Approval: id, Call: id, Preview: text},
			session.ApprovalResolved{Approval: id, Call: id},
			session.CallStarted{Call: id},
			session.CallFinished{Call: id, Output: text},
		} {
			fold.Apply(session.Event{Body: body})
		}
	}
	if grown := heap() - before; grown > 1<<20 {
		t.Errorf("after 20 MB of text, the fold holds %d bytes", grown)
	}
	runtime.KeepAlive(&fold)
}
