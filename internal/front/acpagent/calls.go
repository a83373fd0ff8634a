package acpagent

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/session"
)

// An update replaces all of a call's content, so live output is a tail that is sent now and then.
const (
	liveTail  = 8 << 10
	liveEvery = 100 * time.Millisecond
)

// call is one that the editor has been shown, and that has no result yet.
type call struct {
	description
	status acp.ToolCallStatus
	asked  string // the approval that was last put to the editor
	tail   string
	due    *time.Timer // set while output waits to be sent
}

// callID keeps a subagent's calls apart from its parent's.
func callID(child, id string) acp.ToolCallId {
	return acp.ToolCallId(strings.TrimPrefix(child+"/"+id, "/"))
}

func (v *view) announce(id acp.ToolCallId, tool string, input json.RawMessage) *call {
	if v.calls[id] == nil {
		c := &call{description: describe(v.cwd, tool, input), status: acp.ToolCallStatusPending}
		if v.calls[id] = c; tool != planTool { // the plan itself is shown
			v.send(acp.SessionUpdate{ToolCall: &acp.SessionUpdateToolCall{
				ToolCallId: id, Title: c.title, Kind: c.kind, Status: c.status, Locations: c.locations, Content: c.diffs, RawInput: input,
			}})
		}
	}
	return v.calls[id]
}

func (v *view) callEvent(child string, b session.Body) {
	switch b := b.(type) {
	case session.ApprovalRequested:
		if c := v.calls[callID(child, b.Call)]; c != nil {
			c.preview(b.Preview)
		}
	case session.ApprovalResolved: // whoever gave the answer, a new status closes the editor's prompt
		if b.Decision.Allows() {
			v.setStatus(callID(child, b.Call), acp.ToolCallStatusInProgress)
		} else {
			v.setStatus(callID(child, b.Call), acp.ToolCallStatusFailed)
		}
	case session.CallStarted:
		v.setStatus(callID(child, b.Call), acp.ToolCallStatusInProgress)
	case session.FilesChanged: // the arguments of a write do not say what it replaced
		for _, changed := range b.Paths {
			if c := v.calls[callID(child, changed.Call)]; c != nil && c.tool == "write" && b.Count == 1 {
				c.preview(v.replaced(b.Changes))
			}
		}
	case session.CallFinished:
		v.finish(callID(child, b.Call), b)
	}
}

func (v *view) setStatus(id acp.ToolCallId, status acp.ToolCallStatus) {
	if c := v.calls[id]; c != nil && c.status != status && c.tool != planTool && !v.history {
		c.status = status
		v.send(acp.UpdateToolCall(id, acp.WithUpdateStatus(status)))
	}
}

func (v *view) finish(id acp.ToolCallId, b session.CallFinished) {
	c := v.calls[id]
	if delete(v.calls, id); c == nil {
		return
	} else if c.tool == planTool {
		if b.Status == session.OK {
			v.send(acp.UpdatePlan(planOf(c.input)...))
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
	v.send(acp.UpdateToolCall(id, acp.WithUpdateStatus(status), acp.WithUpdateContent(append([]acp.ToolCallContent{}, content...)), acp.WithUpdateRawOutput(raw)))
}

// closeCalls is for those of a turn that was ended while nobody showed it.
func (v *view) closeCalls() {
	for id := range v.calls {
		v.finish(id, session.CallFinished{Status: session.Unknown})
	}
}

func (v *view) output(d session.Delta) {
	id := callID("", d.Call)
	c := v.calls[id]
	if c == nil {
		return
	} else if d.Kind == session.DeltaProgress {
		d.Text += "\n"
	}
	c.tail += d.Text
	if c.tail = c.tail[max(0, len(c.tail)-liveTail):]; c.due != nil {
		return
	}
	c.due = time.AfterFunc(liveEvery, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if c.due = nil; v.calls[id] == c {
			v.send(acp.UpdateToolCall(id, acp.WithUpdateContent([]acp.ToolCallContent{verbatim(strings.ToValidUTF8(c.tail, ""))})))
		}
	})
}

// asking describes a call for a permission request, once all that came before it has been shown.
func (v *view) asking(ctx context.Context, child string, q client.Question) acp.ToolCallUpdate {
	defer context.AfterFunc(ctx, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.moved.Broadcast()
	})()
	v.mu.Lock()
	defer v.mu.Unlock()
	for v.seq < q.Seq && ctx.Err() == nil {
		v.moved.Wait()
	}
	if ctx.Err() != nil {
		return acp.ToolCallUpdate{}
	}
	id := callID(child, q.Call)
	c := v.announce(id, q.Tool, q.Input)
	c.description, c.status = describe(v.cwd, q.Tool, q.Input), acp.ToolCallStatusPending // a hook may have changed the input
	c.asked = q.Approval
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

// seeSubagent passes over the calls that the editor was not asked about.
func (v *view) seeSubagent(child string, u session.Update) {
	v.mu.Lock()
	defer v.mu.Unlock()
	e, _ := u.(session.Event)
	switch b := e.Body.(type) {
	case session.ApprovalResolved: // its log is read from the start, and an earlier answer must not close this prompt
		if c := v.calls[callID(child, b.Call)]; c != nil && c.asked == b.Approval {
			v.callEvent(child, b)
		}
	case session.CallStarted, session.CallFinished:
		v.callEvent(child, b)
	}
}

func verbatim(text string) acp.ToolCallContent { return acp.ToolContent(acp.TextBlock(fenced(text))) }
