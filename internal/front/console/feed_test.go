package console

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/viewtest"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// timelines keeps the rows of frames as the page does, and calls ended for each turn with its rows in order.
func timelines(log []session.Update, ended func(ending *view.Item, rows []view.Row)) {
	feed := Feed{Subagent: subagentLog}
	groups := map[string][]view.Row{}
	for _, u := range log {
		frame := feed.Frame(u)
		if frame.Group != "" {
			groups[frame.Group] = frame.Rows
		}
		for _, c := range frame.Changes {
			if c.Item != nil && c.Item.Ending != nil {
				var rows []view.Row
				for _, id := range slices.Sorted(maps.Keys(groups)) {
					rows = append(rows, groups[id]...)
				}
				slices.SortStableFunc(rows, func(a, b view.Row) int { return a.Start.Compare(b.Start) })
				ended(c.Item, rows)
				clear(groups)
			}
		}
	}
}

// subagentLog has the session "delegating", whose own subagent "asking" waits for an approval. Other logs are empty.
func subagentLog(id string) iter.Seq2[session.Event, error] {
	log := map[string][]session.Update{
		"delegating": logOf(
			at{3, calling("task", `{}`)}, at{3, session.CallStarted{Call: "c", Child: "asking"}},
			at{48, session.CallFinished{Call: "c", Status: session.OK}}),
		"asking": logOf(
			at{5, calling("bash", `{}`)}, at{5, session.ApprovalRequested{Approval: "a", Call: "c", Tool: "bash"}},
			at{45, session.ApprovalResolved{Approval: "a", Call: "c", Decision: session.Allow}}),
	}[id]
	return func(yield func(session.Event, error) bool) {
		for _, u := range log {
			if !yield(u.(session.Event), nil) {
				return
			}
		}
	}
}

// at pairs an event with its second.
type at struct {
	second int
	body   session.Body
}

func logOf(events ...at) (log []session.Update) {
	begin := []at{{0, session.Configured{Settings: session.Settings{Model: "p/m"}}}, {0, session.TurnStarted{Turn: 1}}}
	for i, e := range append(begin, events...) {
		log = append(log, session.Event{Seq: int64(i + 1), Time: viewtest.Epoch.Add(time.Duration(e.second) * time.Second), Body: e.body})
	}
	return log
}

func calling(tool, input string) session.StepFinished {
	return session.StepFinished{Step: 1, Stop: model.StopEnd, DurationMS: 2000, Parts: []model.Part{{Kind: model.Call, Call: "c", Tool: tool, Input: []byte(input)}}}
}

func TestTheRowsAddUpToTheTurnAndSayWhyItFailed(t *testing.T) {
	answer := session.StepFinished{Step: 2, Stop: model.StopEnd, DurationMS: 1000}
	done := session.TurnFinished{Turn: 1, Outcome: session.Completed}
	task := session.CallStarted{Call: "c", Tool: "task", Child: "child"}
	for name, c := range map[string]struct {
		events []at
		want   string
	}{
		"a request fails twice": {[]at{
			{3, session.StepRetried{Class: "overloaded", Error: "busy", WaitMS: 2000}},
			{9, session.TurnFinished{Turn: 1, Outcome: session.Failed, Reason: session.ReasonModelError, Error: "no such model"}},
		}, "3s Request · p/m (overloaded: busy), 2s Pause before a retry, 4s Request · p/m (model error: no such model)"},
		"a request hangs until it is cancelled": {[]at{
			{60, session.CancelRequested{}},
			{60, session.TurnFinished{Turn: 1, Outcome: session.Interrupted, Reason: session.ReasonCancelled}},
		}, "1m0s Request · p/m (cancelled)"},
		"a stream is cut": {[]at{
			{5, session.UsageRecorded{For: "attempt", Usage: model.Usage{Input: 9}}},
			{5, session.StepRetried{Class: "network", Error: "cut", WaitMS: 1000}},
			{7, answer}, {7, done},
		}, "5s Request · p/m (network: cut), 1s Pause before a retry, 1s Step 2 · p/m"},
		"a subagent waits for approval": {[]at{
			{2, calling("task", `{"prompt":"Tidy."}`)}, {2, task},
			{5, session.TurnParked{Approvals: []string{"a"}}}, {45, session.TurnResumed{}}, {45, task},
			{49, session.CallFinished{Call: "c", Status: session.OK}}, {50, answer}, {50, done},
		}, "2s Step 1 · p/m, 3s task Tidy., 40s Approval for a subagent, 4s task Tidy., 1s Step 2 · p/m"},
		"a subagent's subagent waits for approval, and nothing parks": {[]at{
			{2, calling("task", `{"prompt":"Tidy."}`)}, {2, session.CallStarted{Call: "c", Tool: "task", Child: "delegating"}},
			{49, session.CallFinished{Call: "c", Status: session.OK}}, {50, answer}, {50, done},
		}, "2s Step 1 · p/m, 3s task Tidy., 40s Approval for bash, 4s task Tidy., 1s Step 2 · p/m"},
		"a call waits for approval, parked": {[]at{
			{2, calling("bash", `{"command":"make"}`)}, {2, session.ApprovalRequested{Approval: "a", Call: "c", Tool: "bash"}},
			{3, session.TurnParked{Approvals: []string{"a"}}}, {30, session.ApprovalResolved{Approval: "a", Call: "c", Decision: session.Allow}},
			{31, session.TurnResumed{}}, {32, session.CallStarted{Call: "c"}},
			{35, session.CallFinished{Call: "c", Status: session.Error}}, {36, answer}, {36, done},
		}, "2s Step 1 · p/m, 28s Approval for bash, 1s Parked, 1s belay’s own work, 3s bash make (error), 1s Step 2 · p/m"},
		"the owner dies during a command": {[]at{
			{2, calling("bash", `{"command":"make"}`)}, {2, session.CallStarted{Call: "c"}},
			{30, session.CallFinished{Call: "c", Status: session.Unknown}}, {30, session.TurnResumed{Crashed: true}},
			{31, answer}, {31, done},
		}, "2s Step 1 · p/m, 0s bash make (unknown), 28s Crash and restart, 1s Step 2 · p/m"},
	} {
		var got []string
		timelines(logOf(c.events...), func(ending *view.Item, rows []view.Row) {
			left := ending.End.Sub(ending.Start)
			for _, row := range rows {
				left -= row.End.Sub(row.Start)
				got = append(got, strings.TrimSuffix(fmt.Sprintf("%v %s (%s)", row.End.Sub(row.Start), row.Label, row.Failure), " ()"))
			}
			if left != 0 {
				t.Errorf("%s: the rows leave %v of the turn", name, left)
			}
		})
		if text := strings.Join(got, ", "); text != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, text, c.want)
		}
	}
}

func TestEachMomentOfAScriptHasOneKindOfRow(t *testing.T) {
	viewtest.Each(t, func(t *testing.T, log []session.Update) {
		timelines(log, func(ending *view.Item, rows []view.Row) {
			for now := ending.Start; now.Before(ending.End); now = now.Add(50 * time.Millisecond) {
				kinds := map[string]bool{}
				for _, row := range rows {
					if !now.Before(row.Start) && now.Before(row.End) {
						kinds[row.Kind] = true
					}
				}
				if len(kinds) != 1 {
					t.Fatalf("at %v, the kinds of row are %v", now.Sub(viewtest.Epoch), kinds)
				}
			}
		})
	})
}

func TestFramesDoNotGrowWithTheTurnOrRepeatAFile(t *testing.T) {
	input := fmt.Sprintf(`{"path":"a","content":%q}`, strings.Repeat("x", 10_000))
	var events []at
	for n := range 100 {
		events = append(events, at{3*n + 2, calling("write", input)}, at{3*n + 2, session.CallStarted{Call: "c"}}, at{3*n + 3, session.CallFinished{Call: "c"}})
	}
	var feed Feed
	size := 0
	for _, u := range logOf(events...) {
		data, _ := json.Marshal(feed.Frame(u))
		size += len(data)
	}
	if perStep := size / 100; perStep < 10_000 || perStep > 23_000 {
		t.Errorf("a step that writes 10,000 bytes takes %d", perStep)
	}
}

func TestARedoBringsBackOnlyTheTurnsOfItsUndo(t *testing.T) {
	var feed Feed
	var got []string
	for _, u := range logOf(
		at{1, session.TurnStarted{Turn: 2}},
		at{2, session.UndoStarted{After: 2, Files: true}}, at{2, session.UndoFinished{}},
		at{3, session.UndoStarted{After: 1, Files: true}}, at{3, session.UndoFinished{Reversed: true}},
		at{4, session.UndoStarted{After: 1, Conversation: true}}, at{4, session.UndoFinished{}},
		at{5, session.UndoStarted{Redo: 8, After: 1, Files: true, Conversation: true}}, at{5, session.UndoFinished{}},
	) {
		if undo := feed.Frame(u).Undo; undo != nil {
			got = append(got, fmt.Sprint(undo.Text, " ", undo.Turns))
		}
	}
	if want := []string{"Undid changes to files [2]", "Undid the conversation [1]", "Redid changes to files and the conversation [1]"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
