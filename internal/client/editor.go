package client

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/belay/belay/internal/buffers"
	"github.com/belay/belay/internal/kit"
	"github.com/belay/belay/internal/policy"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/checkpoint"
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
func (c *Client) withEditor(id string, parts turn.Parts, s session.Settings, e *Editor) turn.Parts {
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
	disk, covered := parts.Sandbox, parts.Workspace != nil
	overlay := buffers.Over(disk, e.Buffers, func(path string) error {
		if !covered {
			return nil
		}
		return c.credit(id, disk, path)
	})
	parts.Sandbox = overlay
	return onBuffers(overlay, parts)
}

// credit records a file as the person's work while their session's turn runs, so that an undo goes back to it.
func (c *Client) credit(id string, disk sandbox.Files, path string) error {
	found, running := c.owned.Load(id)
	if !running {
		return session.ErrNoTurn
	}
	owner, ctx := found.(*turn.Owner), context.WithoutCancel(c.life)
	was := owner.State().Workspace
	if was.Tree == "" { // checkpoints cannot cover this workspace
		return nil
	}
	tree, err := checkpoint.ParseHash(was.Tree)
	if err == nil {
		tree, err = c.workspace(id, disk).Refresh(ctx, tree, []checkpoint.Change{{Path: path}})
	}
	if err != nil {
		return err
	}
	return owner.Do(ctx, session.CheckpointTaken{Tree: tree.String(), By: session.ByPerson, Unsettled: was.Unsettled > 0})
}

// onBuffers fits two tools to an editor, in subagents too.
func onBuffers(o *buffers.Overlay, parts turn.Parts) turn.Parts {
	for i, t := range parts.Tools {
		switch t.Name {
		case "grep": // an editor opens a buffer for each file that it is asked for
			parts.Tools[i] = amended(t, func(call *tool.Call) { call.Sandbox = o.Sandbox })
		case "write": // it must read unsaved work before it replaces it, as it must a file that has changed
			parts.Tools[i] = amended(t, func(call *tool.Call) {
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
		run := action.Run
		action.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
			amend(&call)
			return run(ctx, call)
		}
		return action, err
	}
	return t
}
