package view

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// calls holds the items of the calls that have no result yet, by the call's ID.
type calls map[string]*Item

func (open calls) event(out *outbox, body session.Body) {
	switch b := body.(type) {
	case session.StepFinished:
		for _, p := range b.Parts {
			if p.Kind == model.Call {
				out.add(Opened, open.get(out, p.Call, p.Tool, p.Input))
			}
		}
	case session.ApprovalRequested:
		item := open.get(out, b.Call, b.Tool, b.Input)
		item.Call.Request, item.Call.Answer = &b, nil
		out.add(Asked, item)
	case session.ApprovalResolved:
		item := open.get(out, b.Call, "", nil)
		item.Call.Answer = &b
		out.add(Answered, item)
	case session.CallStarted:
		item := open.get(out, b.Call, b.Tool, b.Input)
		item.Start = cmp.Or(item.Start, out.now) // A call that starts again keeps its first start.
		item.Call.Child = b.Child
		out.add(Started, item)
	case session.FilesChanged:
		if b.Count != 1 {
			return
		}
		for _, changed := range b.Paths {
			if item := open[changed.Call]; item != nil && item.Call.Display.writesWholeFile() {
				item.Call.Replaced = b.Changes
				out.add(ReplacedFile, item)
			}
		}
	case session.CallFinished:
		open.settle(out, b)
	case session.TurnStarted: // Calls are still open only if the watcher missed the end of their turn.
		for _, id := range slices.Sorted(maps.Keys(open)) {
			open.settle(out, session.CallFinished{Call: id, Status: session.Unknown})
		}
	}
}

// get gives a call's item, which it makes if need be. It takes the latest input, since a hook may change that.
func (open calls) get(out *outbox, id, tool string, input json.RawMessage) *Item {
	if open[id] == nil {
		open[id] = &Item{ID: "call." + id, Kind: KindCall, Turn: out.turn, Call: &Call{ID: id}}
	}
	c := open[id].Call
	isNewTool := c.Tool == "" && tool != ""
	isNewInput := input != nil && !bytes.Equal(input, c.Input)
	if isNewInput {
		c.Input = input
	}
	if isNewTool || isNewInput {
		c.Tool = cmp.Or(c.Tool, tool)
		c.Display = Describe(c.Tool, c.Input)
	}
	return open[id]
}

func (open calls) settle(out *outbox, result session.CallFinished) {
	item := open.get(out, result.Call, result.Tool, nil)
	delete(open, result.Call)
	item.Start, item.Call.Result = cmp.Or(item.Start, out.now), &result
	out.close(item)
}

// WantsText reports whether the call's latest request wanted text, and not a yes or a no.
func (c *Call) WantsText() bool { return c.Request != nil && c.Request.Kind != "" }

// Output gives a settled call's output for a person. If the call was cut short, that leaves out the
// last paragraph, which is meant for the model.
func (c *Call) Output() string {
	output := c.Result.Output
	last := max(0, strings.LastIndex(output, "\n\n"))
	if c.Result.Status == session.Cancelled && strings.Contains(output[last:], ": This call ") {
		return output[:last]
	}
	return output
}

// Diff gives the hunks of what a settled call changed, or "" if neither its result nor its input tells.
func (c *Call) Diff() string {
	place := declarationOf(c.Tool).place
	if c.Result.Diff != "" || place == nil || len(c.Display.Edits) != 1 {
		return c.Result.Diff
	}
	first, ok := place(c.Result.Output)
	if !ok {
		return ""
	}
	before, after := withLineEnd(c.Display.Edits[0].Old), withLineEnd(c.Display.Edits[0].New)
	diff, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	if err != nil || len(diff.Hunks) == 0 {
		return ""
	}
	for _, hunk := range diff.Hunks {
		hunk.FromLine += first - 1
		hunk.ToLine += first - 1
	}
	text := diff.String()
	return text[strings.Index(text, "@@"):]
}

func withLineEnd(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// PreviewsDiff reports whether an approval's preview is a diff. A command that poses as a diff is not.
func PreviewsDiff(request session.ApprovalRequested) bool {
	return strings.HasPrefix(request.Preview, "--- ") && parseArguments(request.Input).text("command") == ""
}
