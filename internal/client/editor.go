package client

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox/buffers"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/session"
)

// Editor is the program in which a person on this machine attends a turn.
type Editor struct {
	Buffers buffers.Editor // nil if it shares none

	// Mode gives the approve mode that it shows now. Where that is stricter than the turn's, it holds at once.
	Mode func() string
}

// EditorServers is a secret that a kit names if an editor sent its MCP servers. They are
// the person's own, as those of mcp.json are: they run outside the sandbox, and policy judges
// their calls. Only an editor supplies it, so nothing else runs them on a request's terms.
const EditorServers = "EDITOR_MCP_SERVERS"

// adopt marks the servers that the editor sent.
func (e *Editor) adopt(o outfit) outfit {
	if o.personal = e != nil && slices.Contains(o.Secrets, EditorServers); o.personal {
		for i := range o.servers {
			o.servers[i].Confined = false
		}
	}
	return o
}

// withoutEditor takes an editor's servers from a session's settings: they last only as long as it sends them.
func withoutEditor(s session.Settings) session.Settings {
	if k, _ := kit.Parse(s.Kit); slices.Contains(k.Secrets, EditorServers) {
		s.Kit = nil
	}
	return s
}

// withEditor lays an editor, if there is one, over a session's parts. Checkpoints and commands keep to the disk.
func (c *Client) withEditor(parts turn.Parts, s session.Settings, e *Editor) turn.Parts {
	if e == nil {
		return parts
	}
	own, began := parts.Veto.Judge, parts.Policy
	parts.Veto.Judge = func(r policy.Request) policy.Effect {
		now := began
		if now.Mode = policy.Mode(e.Mode()); now.Mode == began.Mode {
			return own(r)
		}
		return max(own(r), now.Judge(r).Effect)
	}
	if e.Buffers == nil || s.Sandbox != "os" && s.Sandbox != "none" { // a remote workspace is not the editor's
		return parts
	}
	disk, journaled := parts.Sandbox.(journal.Box)
	if !journaled {
		overlay := buffers.Over(parts.Sandbox, e.Buffers, func(string) error { return nil })
		parts.Sandbox = overlay
		return onBuffers(overlay, parts)
	}
	// Unsaved text is the person's work, so an undo goes back to it.
	overlay := buffers.Over(disk.Sandbox, e.Buffers, disk.Journal.Disown)
	parts.Sandbox = journal.Box{Sandbox: overlay, Journal: disk.Journal}
	return onBuffers(overlay, parts)
}

// onBuffers fits some tools to an editor, in subagents too.
func onBuffers(o *buffers.Overlay, parts turn.Parts) turn.Parts {
	for i, t := range parts.Tools {
		switch t.Name {
		case "grep": // an editor opens a buffer for each file that it is asked for
			parts.Tools[i] = amended(t, func(call *tool.Call) { call.Sandbox = o.Sandbox })
		case "write", "apply_patch":
			parts.Tools[i] = amended(t, func(call *tool.Call) {
				// It must read unsaved work before it replaces it, as it must a file that has changed.
				if call.Seen == "" && o.Unsaved(call.Path) {
					call.Seen = "unread"
				}
			})
		}
	}
	if spawn := parts.Spawn; spawn != nil {
		parts.Spawn = func(s session.Settings) (turn.Parts, error) {
			child, err := spawn(s)
			return onBuffers(o, child), err
		}
	}
	return parts
}

// amended is a tool whose calls are changed just before they run.
func amended(t tool.Tool, amend func(*tool.Call)) tool.Tool {
	prepare := t.Prepare
	t.Prepare = func(input json.RawMessage) (tool.Action, error) {
		action, err := prepare(input)
		for i, part := range action.Parts {
			action.Parts[i].Tool = amended(part.Tool, amend)
		}
		run := action.Run
		action.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
			amend(&call)
			return run(ctx, call)
		}
		return action, err
	}
	return t
}
