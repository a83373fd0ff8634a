package turn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Offer implements [engine.Turn]. The gate goes by the same list until the next step.
func (t *turn) Offer(ctx context.Context) ([]model.Tool, error) {
	t.judging.Lock()
	defer t.judging.Unlock()
	if t.offered != nil && t.Source == nil {
		return t.offered, nil
	}
	tools := slices.DeleteFunc(slices.Clone(t.Tools), t.evadesHooks)
	if t.Source != nil {
		more, problems := t.Source.Tools(ctx)
		tools = append(tools, more...)
		t.log.Hold(t.Source.Secrets())
		for _, problem := range problems {
			if err := t.Record(session.Warned{Topic: "tools " + store.Hash([]byte(problem))[:8], Message: problem}); err != nil {
				return nil, err
			}
		}
	}
	// Their order is part of every request's prefix. Of two with one name, the first stays.
	slices.SortStableFunc(tools, func(a, b tool.Tool) int { return cmp.Compare(a.Name, b.Name) })
	t.tools, t.offered = slices.CompactFunc(tools, func(a, b tool.Tool) bool { return a.Name == b.Name }), []model.Tool{}
	for _, tl := range t.tools {
		if !tl.Unlisted {
			t.offered = append(t.offered, tl.Tool)
		}
	}
	t.stockShelf()
	if err := t.noteServers(); err != nil {
		return nil, err
	}
	for _, h := range t.Hooks {
		fits := func(tl tool.Tool) bool { return h.Matches(h.On, tl.Name) }
		if h.Tools != "" && t.parent == nil && t.State().Settings.Agent == "" && !strings.HasPrefix(h.Tools, "mcp__") && !slices.ContainsFunc(t.tools, fits) {
			warning := fmt.Sprintf("the hook %q is for the tools %q, and none has such a name", h.Name, h.Tools)
			if err := t.Record(session.Warned{Topic: "hook " + h.Name, Message: warning}); err != nil {
				return nil, err
			}
		}
	}
	return t.offered, context.Cause(ctx)
}
