package turn

import (
	"cmp"

	"github.com/belay/belay/internal/tool/dialect"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// translate puts a reply's calls into the form that their tools declare, before they are logged.
// So rules, hooks and front ends see one name for each thing, and the model reads the right one back.
func (t *turn) translate(step session.StepFinished) session.StepFinished {
	if t.State().Settings.Agent != "" {
		return step // An external agent's calls are to tools of its own.
	}
	var parts []model.Part
	for _, p := range step.Parts {
		if p.Kind != model.Call {
			parts = append(parts, p)
			continue
		}
		for _, sent := range dialect.Split(dialect.Call{Tool: p.Tool, Arguments: cmp.Or(p.Text, string(p.Input))}, t.tools) {
			meant := t.dialect.Translate(sent, t.tools)
			p.Tool, p.Text = meant.Tool, meant.Arguments
			parts = append(parts, p)
			p = model.Part{Kind: model.Call} // Only the first has the provider's ID and signature.
		}
	}
	step.Parts = parts
	return step
}
