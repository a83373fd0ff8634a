package turn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/dialect"
	"github.com/belay/belay/internal/tool/loader"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// toolbox holds the tools of the current step. Only [turn.Offer] changes the lists, and no call is in the gate then.
type toolbox struct {
	all     []tool.Tool
	offered []model.Tool // This list leaves out the unlisted tools, and is nil before the first offer.
	loader  loader.Loader
	dialect dialect.Translator
}

// Offer implements [engine.Turn]. The gate goes by the same tools until the next step.
func (t *turn) Offer(ctx context.Context) ([]model.Tool, error) {
	if t.tools.offered != nil && t.Source == nil {
		return t.tools.offered, nil
	}
	tools := slices.DeleteFunc(slices.Clone(t.Tools), t.Hooks.evadedBy)
	var news []state.Command
	if t.Source != nil {
		more, problems := t.Source.Tools(ctx)
		tools = append(tools, more...)
		t.log.Hold(t.Source.Secrets())
		for _, problem := range problems {
			news = append(news, session.Warned{Topic: "tools " + store.Hash([]byte(problem))[:8], Message: problem})
		}
	}
	t.tools.set(tools, t.State().Settings.ContextWindow)
	for _, cmd := range slices.Concat(news, t.serverNews(), t.hookWarnings()) {
		if err := t.Record(cmd); err != nil {
			return nil, err
		}
	}
	return t.tools.offered, context.Cause(ctx)
}

// set sorts the tools, since their order is part of every request's prefix. Of two tools with one name, the first stays.
func (b *toolbox) set(tools []tool.Tool, window int) {
	slices.SortStableFunc(tools, func(a, b tool.Tool) int { return cmp.Compare(a.Name, b.Name) })
	tools = slices.CompactFunc(tools, func(a, b tool.Tool) bool { return a.Name == b.Name })
	b.offered = []model.Tool{}
	for _, tl := range tools {
		if !tl.Unlisted {
			b.offered = append(b.offered, tl.Tool)
		}
	}
	b.all = b.loader.Stock(tools, window)
}

// find gives the tool with a name, or an error for the model to read.
func (b *toolbox) find(name string) (tool.Tool, error) {
	if i := slices.IndexFunc(b.all, func(tl tool.Tool) bool { return tl.Name == name }); i >= 0 {
		return b.all[i], nil
	}
	var names []string
	for _, tl := range b.offered {
		names = append(names, tl.Name)
	}
	return tool.Tool{}, fmt.Errorf("unknown_tool: There is no tool named %.100q. The tools are: %s", name, bounded(strings.Join(names, ", "), 4000))
}

// translate puts a reply's calls into the form that their tools declare, before they are logged.
// So rules, hooks and front ends see one name for each thing, and the model reads the right name back.
func (b *toolbox) translate(reply []model.Part) (parts []model.Part) {
	for _, p := range reply {
		if p.Kind != model.Call {
			parts = append(parts, p)
			continue
		}
		for _, sent := range dialect.Split(dialect.Call{Tool: p.Tool, Arguments: cmp.Or(p.Text, string(p.Input))}, b.all) {
			meant := b.dialect.Translate(sent, b.all)
			p.Tool, p.Text = meant.Tool, meant.Arguments
			parts = append(parts, p)
			p = model.Part{Kind: model.Call} // Only the first of the split calls has the provider's ID and signature.
		}
	}
	return parts
}

// Shown implements [engine.Steps].
func (t *turn) Shown(window int) []model.Tool { return t.tools.loader.Shown(t.tools.offered, window) }

// hookWarnings names the hooks that are for no tool. A subagent or an external agent lacks some tools, and a server's may come later.
func (t *turn) hookWarnings() (warnings []state.Command) {
	if t.log.parent != nil || t.State().Settings.Agent != "" {
		return nil
	}
	for _, h := range t.Hooks {
		fits := func(tl tool.Tool) bool { return h.Matches(h.On, tl.Name) }
		if h.Tools != "" && !strings.HasPrefix(h.Tools, tool.ServerPrefix) && !slices.ContainsFunc(t.tools.all, fits) {
			warning := fmt.Sprintf("the hook %q is for the tools %q, and none has such a name", h.Name, h.Tools)
			warnings = append(warnings, session.Warned{Topic: "hook " + h.Name, Message: warning})
		}
	}
	return warnings
}

// serverNews gives the notes on the source's servers, and an empty note for each server that no longer has one.
func (t *turn) serverNews() (news []state.Command) {
	noted := map[string]bool{}
	for _, n := range t.log.serverNotes(t.Source) {
		noted[n.Server] = true
		news = append(news, n)
	}
	for _, old := range t.State().ServerNotes {
		if !noted[old.Server] {
			news = append(news, session.ToolsNoted{Server: old.Server})
		}
	}
	return news
}

// serverNotes masks the notes early, since the state would take an unmasked note for a new one each time.
func (l *Log) serverNotes(source tool.Source) (notes []session.ToolsNoted) {
	if source == nil {
		return nil
	}
	for _, n := range source.Notes() {
		notes = append(notes, session.ToolsNoted{Server: l.maskText(n.Server), Note: l.maskText(n.Note)})
	}
	return notes
}
