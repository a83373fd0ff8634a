package acpagent

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/session"
)

// An update replaces all of a call's content, so live output is a tail that is sent now and then.
const (
	liveTail  = 8 << 10
	liveEvery = 100 * time.Millisecond
)

// call is a call that the editor has been shown, and that has no result yet.
type call struct {
	description
	status acp.ToolCallStatus
	asked  string // asked is the approval that was last put to the editor.
	tail   string
	due    *time.Timer // due is set while output waits to be sent.
}

// callID keeps a subagent's calls apart from its parent's.
func callID(child, id string) acp.ToolCallId {
	return acp.ToolCallId(strings.TrimPrefix(child+"/"+id, "/"))
}

// announce shows the editor a call, unless the editor has it already or will be shown the plan in its place.
func (f *feed) announce(id acp.ToolCallId, d description, input json.RawMessage) *call {
	if c := f.calls[id]; c != nil {
		return c
	}
	c := &call{description: d, status: acp.ToolCallStatusPending}
	f.calls[id] = c
	if c.Kind != view.Planning {
		f.send(acp.SessionUpdate{ToolCall: &acp.SessionUpdateToolCall{
			ToolCallId: id, Title: c.title, Kind: c.kind, Status: c.status, Locations: c.locations, Content: c.diffs, RawInput: input,
		}})
	}
	return c
}

func (f *feed) call(id acp.ToolCallId, change view.Change) {
	c := f.calls[id]
	if c == nil && change.Op != view.Opened {
		return
	}
	switch item := change.Call; change.Op {
	case view.Opened:
		f.announce(id, describe(f.cwd, item.Tool, item.Display), item.Input)
	case view.Asked:
		c.preview(item.Request.Preview)
	case view.Answered: // Whoever gave the answer, a new status closes the editor's prompt.
		status := acp.ToolCallStatusFailed
		if item.Answer.Decision.Allows() {
			status = acp.ToolCallStatusInProgress
		}
		f.setStatus(id, c, status)
	case view.Started:
		f.setStatus(id, c, acp.ToolCallStatusInProgress)
	case view.Grew:
		f.output(id, change.Added)
	case view.ReplacedFile:
		c.preview(f.replaced(item.Replaced))
	case view.Closed:
		delete(f.calls, id)
		f.finish(id, c, item.Result)
	}
}

func (f *feed) setStatus(id acp.ToolCallId, c *call, status acp.ToolCallStatus) {
	if c.status != status && c.Kind != view.Planning && !f.history {
		c.status = status
		f.send(acp.UpdateToolCall(id, acp.WithUpdateStatus(status)))
	}
}

func (f *feed) finish(id acp.ToolCallId, c *call, b *session.CallFinished) {
	if c.Kind == view.Planning {
		if b.Status == session.OK {
			f.send(acp.UpdatePlan(planEntries(c.Plan)...))
		}
		return
	}
	status, content := acp.ToolCallStatusCompleted, c.diffs
	if b.Status != session.OK {
		status, content = acp.ToolCallStatusFailed, nil
	}
	if len(content) == 0 && b.Output != "" {
		content = append(content, verbatim(b.Output))
	}
	for _, image := range b.Images {
		content = append(content, acp.ToolContent(imageBlock(image)))
	}
	raw := map[string]any{"status": b.Status, "output": b.Output}
	f.send(acp.UpdateToolCall(id, acp.WithUpdateStatus(status), acp.WithUpdateContent(append([]acp.ToolCallContent{}, content...)), acp.WithUpdateRawOutput(raw)))
}

// closeCalls closes the calls that a turn has left open, as a subagent's may be if nobody showed that turn's end.
func (f *feed) closeCalls() {
	for id, c := range f.calls {
		f.finish(id, c, &session.CallFinished{Status: session.Unknown})
	}
	clear(f.calls)
}

func (f *feed) output(id acp.ToolCallId, text string) {
	c := f.calls[id]
	if c == nil {
		return
	}
	c.tail += text
	c.tail = c.tail[max(0, len(c.tail)-liveTail):]
	if c.due != nil {
		return
	}
	c.due = time.AfterFunc(liveEvery, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		c.due = nil
		if f.calls[id] == c {
			f.send(acp.UpdateToolCall(id, acp.WithUpdateContent([]acp.ToolCallContent{verbatim(strings.ToValidUTF8(c.tail, ""))})))
		}
	})
}

// asking describes a call for a permission request, once all that came before it has been shown.
func (f *feed) asking(ctx context.Context, child string, q service.Question) acp.ToolCallUpdate {
	defer context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.moved.Broadcast()
	})()
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.seq < q.Seq && ctx.Err() == nil {
		f.moved.Wait()
	}
	if ctx.Err() != nil {
		return acp.ToolCallUpdate{}
	}
	id := callID(child, q.Call)
	d := describe(f.cwd, q.Tool, view.Describe(q.Tool, q.Input)) // A hook may have changed the input.
	c := f.announce(id, d, q.Input)
	c.description, c.status, c.asked = d, acp.ToolCallStatusPending, q.Approval
	content := []acp.ToolCallContent{verbatim(explain(q.ApprovalRequested, true))}
	if c.preview(q.Preview) {
		content = append(slices.Clone(c.diffs), verbatim(explain(q.ApprovalRequested, false)))
	}
	if child != "" {
		c.title = "Subagent: " + c.title
	}
	return acp.ToolCallUpdate{
		ToolCallId: id, Title: acp.PatchSet(c.title), Kind: acp.PatchSet(c.kind), Status: acp.PatchSet(c.status),
		Locations: acp.PatchSet(c.locations), Content: acp.PatchSet(content), RawInput: acp.PatchSet(q.Input),
	}
}

// seeSubagent reads a subagent's log from its start, and shows what becomes of the calls that the editor was asked about.
func seeSubagent[U session.Update](f *feed, child string, log iter.Seq2[U, error]) {
	var fold view.Fold
	for u := range log {
		f.mu.Lock()
		for _, change := range fold.Apply(u) {
			if change.Kind != view.KindCall {
				continue
			}
			id := callID(child, change.Call.ID)
			// An earlier answer must not close the prompt that the editor shows now.
			answersPrompt := change.Op == view.Answered && f.calls[id] != nil && f.calls[id].asked == change.Call.Answer.Approval
			if answersPrompt || change.Op == view.Started || change.Op == view.Closed {
				f.call(id, change)
			}
		}
		f.mu.Unlock()
	}
}

func verbatim(text string) acp.ToolCallContent { return acp.ToolContent(acp.TextBlock(fenced(text))) }

// description is a call as an editor shows it.
type description struct {
	view.Display
	title     string
	kind      acp.ToolKind
	locations []acp.ToolCallLocation
	diffs     []acp.ToolCallContent
}

func describe(cwd, tool string, declared view.Display) description {
	kinds := map[view.CallKind]acp.ToolKind{
		view.Read: acp.ToolKindRead, view.Search: acp.ToolKindSearch, view.Fetch: acp.ToolKindFetch,
		view.Edit: acp.ToolKindEdit, view.Execute: acp.ToolKindExecute, view.Delegate: acp.ToolKindThink,
	}
	d := description{Display: declared, title: display.Subject(declared), kind: cmp.Or(kinds[declared.Kind], acp.ToolKindOther)}
	if d.Kind != view.Execute {
		d.title = display.Line(tool, 64) + " " + d.title
	}
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(cwd, path)
	}
	if d.Path != "" && !strings.HasPrefix(d.Path, "~") {
		at := acp.ToolCallLocation{Path: absolute(d.Path)}
		if d.Line > 0 && d.Line < 1<<32 {
			at.Line = new(d.Line)
		}
		d.locations = append(d.locations, at)
	}
	for _, path := range d.Files {
		d.locations = append(d.locations, acp.ToolCallLocation{Path: absolute(path)})
	}
	for _, edit := range d.Edits {
		switch {
		case len(d.locations) == 0: // An editor can show no change without its file.
		case edit.Whole:
			d.diffs = append(d.diffs, acp.ToolDiffContent(absolute(edit.Path), edit.New))
		default:
			d.diffs = append(d.diffs, acp.ToolDiffContent(absolute(edit.Path), edit.New, edit.Old))
		}
	}
	return d
}

// preview takes the diffs from an approval's preview, which has what the call would really
// change, a hunk to each. It reports whether the preview was a whole diff of the call's file.
func (d *description) preview(unified string) bool {
	header, body, found := strings.Cut(unified, "\n@@ ")
	isDiff := found && strings.HasPrefix(header, "--- ")
	editsOneFile := d.Kind == view.Edit && d.Path != "" && len(d.locations) > 0
	if !isDiff || !editsOneFile {
		return false
	}
	var diffs []acp.ToolCallContent
	for hunk := range strings.SplitSeq(body, "\n@@ ") {
		before, after, whole := sides(hunk)
		if !whole {
			return false
		}
		diff := acp.ToolDiffContent(d.locations[0].Path, after, before)
		if strings.HasPrefix(header, "--- /dev/null\n") {
			diff.Diff.OldText = nil
		}
		diffs = append(diffs, diff)
	}
	d.diffs = diffs
	return true
}

// sides gives the old and the new text of a hunk, unless a part of it has been cut out.
func sides(hunk string) (before, after string, whole bool) {
	var old, now strings.Builder
	lines := strings.Split(strings.TrimSuffix(hunk, "\n"), "\n")
	for i := 1; i < len(lines); i++ { // The first line is the hunk's header.
		if lines[i] == "" || !strings.Contains(` -+\`, lines[i][:1]) {
			return "", "", false
		}
		mark, text := lines[i][0], strings.TrimSuffix(lines[i][1:], "\r")
		if i+1 == len(lines) || !strings.HasPrefix(lines[i+1], `\ No newline`) {
			text += "\n"
		}
		if mark == ' ' || mark == '-' {
			old.WriteString(text)
		}
		if mark == ' ' || mark == '+' {
			now.WriteString(text)
		}
	}
	return old.String(), now.String(), true
}

func planEntries(plan *view.Plan) []acp.PlanEntry {
	entries := []acp.PlanEntry{}
	for _, item := range plan.Entries {
		entries = append(entries, acp.PlanEntry{Content: item.Step, Status: acp.PlanEntryStatus(item.Status), Priority: acp.PlanEntryPriorityMedium})
	}
	return entries
}
