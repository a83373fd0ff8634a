package turn

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/dialect"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// translate puts a reply's calls into the form that their tools declare, before they are logged.
// So rules, hooks and front ends see one name for each thing, and the model reads the right one back.
func (t *turn) translate(step session.StepFinished) session.StepFinished {
	if t.State().Settings.Agent != "" {
		return step // An external agent's calls are to tools of its own.
	}
	step.Parts = slices.Clone(step.Parts)
	for i, p := range step.Parts {
		if p.Kind != model.Call {
			continue
		}
		sent := dialect.Call{Tool: p.Tool, Arguments: cmp.Or(p.Text, string(p.Input))}
		meant := t.dialect.Translate(sent, t.tools)
		step.Parts[i].Tool, step.Parts[i].Text = meant.Tool, meant.Arguments
	}
	return step
}
