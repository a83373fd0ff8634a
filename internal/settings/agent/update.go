package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/belay/belay/model"
)

// Update is any session/update. The SDK's types would lose an update with an unknown field or kind in it.
type Update struct {
	Type      string `json:"sessionUpdate"`
	MessageID string
	Report

	Entries []Step // Entries are the steps of a plan.
	Used    int64  // Used counts the tokens in the agent's context.
	Cost    struct {
		Amount   float64
		Currency string
	}
}

// Step is an entry of a plan.
type Step struct{ Content, Status string }

// Text returns the text of a chunk.
func (u Update) Text() string {
	if len(u.Content) == 0 {
		return ""
	}
	return u.Content[0].Text
}

// Report is what an agent says of a call. Each report after the first gives only what has changed.
type Report struct {
	ID                        string `json:"toolCallId"`
	Name, Title, Kind, Status string

	Input     json.RawMessage `json:"rawInput"`
	Output    json.RawMessage `json:"rawOutput"`
	Content   contents
	Locations []struct{ Path string }

	Meta struct {
		ClaudeCode struct{ ParentToolUseID, Kind string }
		PiAcp      struct{ Notify *struct{} }

		MCP         bool                  `json:"is_mcp_tool_call"`
		Output      struct{ Data string } `json:"terminal_output"`
		OutputDelta struct{ Data string } `json:"terminal_output_delta"`
	} `json:"_meta"`
}

// Content is a chunk's text, or a call's text, diff or terminal.
type Content struct {
	Type, Text             string
	Content                struct{ Text string }
	Path, OldText, NewText string
}

// contents is a single object in a chunk, and a list in a call.
type contents []Content

func (c *contents) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("{")) {
		*c = contents{{}}
		return json.Unmarshal(data, &(*c)[0])
	}
	return json.Unmarshal(data, (*[]Content)(c))
}

// Merge takes in a later report. Agents blank what they said before, so nothing empty replaces anything.
func (r *Report) Merge(later Report) {
	r.Name = cmp.Or(r.Name, later.Name)
	if r.Name == "" && r.Title == "" && isName(later.Title) {
		r.Name = later.Title // The first title is often the tool's name.
	}
	r.ID, r.Title, r.Kind, r.Status = later.ID, cmp.Or(later.Title, r.Title), cmp.Or(later.Kind, r.Kind), cmp.Or(later.Status, r.Status)
	r.Meta.MCP = r.Meta.MCP || later.Meta.MCP
	if args := later.args(); len(args) > 0 {
		all := r.args()
		maps.Copy(all, args)
		r.Input = raw(all)
	}
	if len(later.Content) > 0 {
		r.Content = later.Content
	}
	if len(later.Locations) > 0 {
		r.Locations = later.Locations
	}
}

func (r *Report) args() map[string]json.RawMessage {
	var args map[string]json.RawMessage
	if json.Unmarshal(r.Input, &args) != nil || args == nil {
		return map[string]json.RawMessage{}
	}
	return args
}

// arg gives the first of some arguments that is text.
func (r *Report) arg(names ...string) (text string) {
	args := r.args()
	for _, name := range names {
		if json.Unmarshal(args[name], &text) == nil && text != "" {
			break
		}
	}
	return text
}

func (r *Report) ended() bool { return r.Status == "completed" || r.Status == "failed" }

// Result reads a call's result from a report, and says whether the report ends the call.
func (r *Report) Result() (text string, failed, ended bool) {
	var output struct {
		Output   string
		Metadata struct{ Exit int }
	}
	if json.Unmarshal(r.Output, &text) != nil || text == "" {
		_ = json.Unmarshal(r.Output, &output) // The output may have any shape.
		text = cmp.Or(r.Shown(), output.Output)
	}
	return text, r.Status == "failed" || output.Metadata.Exit != 0, r.ended()
}

// Shown gives the text in a report's content.
func (r *Report) Shown() string {
	var texts []string
	for _, c := range r.Content {
		if c.Content.Text != "" {
			texts = append(texts, c.Content.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// Printed gives what a report adds to its command's output.
func (r *Report) Printed() string { return r.Meta.Output.Data + r.Meta.OutputDelta.Data }

// ResultUsage reads the usage of a prompt. Some agents count cached tokens among the input, and then not again in the total.
func ResultUsage(result json.RawMessage) model.Usage {
	var r struct {
		Usage struct{ InputTokens, OutputTokens, CachedReadTokens, CachedWriteTokens, ThoughtTokens, TotalTokens int64 }
	}
	_ = json.Unmarshal(result, &r) // Usage is optional.
	n := r.Usage
	u := model.Usage{Input: n.InputTokens, Output: n.OutputTokens, CacheRead: n.CachedReadTokens, CacheWrite: n.CachedWriteTokens}
	cached, rest := u.CacheRead+u.CacheWrite, n.TotalTokens-u.Input-u.Output
	if n.ThoughtTokens > 0 && (rest == n.ThoughtTokens || rest == n.ThoughtTokens+cached) {
		u.Output += n.ThoughtTokens
		rest -= n.ThoughtTokens
	}
	if rest == 0 && cached <= u.Input {
		u.Input -= cached
	}
	return u
}

// known takes a cost of nothing as an agent's way to say that it has no prices.
func known(cost float64) *float64 {
	if cost > 0 {
		return &cost
	}
	return nil
}
