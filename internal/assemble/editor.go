package assemble

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/sandbox/buffers"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/session"
)

// withoutEditor takes an editor's servers from a session's settings: they last only as long as it sends them.
func withoutEditor(s session.Settings) session.Settings {
	if k, _ := kit.Parse(s.Kit); slices.Contains(k.Secrets, kit.EditorServers) {
		s.Kit = nil
	}
	return s
}

// withEditor lays an editor, if there is one, over a session's parts. Checkpoints and commands keep to the disk.
func withEditor(parts turn.Parts, s session.Settings, e *owner.Editor) turn.Parts {
	if e == nil {
		return parts
	}
	own, began := parts.Veto.Judge, parts.Policy
	parts.Veto.Judge = func(r policy.Request) policy.Effect {
		now := began
		now.Mode = policy.Mode(e.Mode())
		if now.Mode == began.Mode {
			return own(r)
		}
		return max(own(r), now.Judge(r).Effect)
	}
	if e.Buffers == nil || s.Sandbox != "os" && s.Sandbox != "none" { // A remote workspace is not the editor's.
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
		case "grep": // An editor would open a buffer for each file that is searched.
			parts.Tools[i] = amended(t, func(call *tool.Call) { call.Sandbox = o.Sandbox })
		case "write", "apply_patch":
			parts.Tools[i] = amended(t, func(call *tool.Call) {
				// The model must read unsaved work before replacing it, as it must a file that has changed.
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
