package turn

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// refuseCopiedMask refuses a call that holds a mask which the model was shown. The tool would write or
// send the mask where the model means the secret. The context is what tells, since it outlasts a restart.
func refuseCopiedMask(j job, context []*model.Message) error {
	if last := len(context) - 1; last >= 0 && context[last].Role == model.RoleAssistant { // This one makes the call.
		context = context[:last]
	}
	used := j.usedAsGiven()
	masks := redact.Masks(used)
	if used == string(j.request.Input) && redact.HasShortMask(j.request.Input) {
		masks = append(masks, redact.ShortMask)
	}
	for _, mask := range masks {
		if slices.ContainsFunc(context, func(m *model.Message) bool { return shows(m, mask) }) {
			return copiedMask(mask)
		}
	}
	// The short mask is also ordinary text, so as a value it counts only once a password of the model's has been masked so.
	if redact.AssignsShortMask(used) && slices.ContainsFunc(context, gaveShortSecret) {
		return copiedMask(redact.ShortMask)
	}
	return nil
}

func copiedMask(mask string) error {
	return fmt.Errorf("invalid_tool_arguments: The call did not run, because it holds %s. That is only a mask for a secret, and would be used "+
		"as it stands. To change a file around a secret, use edit or write on that file; otherwise refer to the secret by a variable", mask)
}

func gaveShortSecret(m *model.Message) bool {
	return slices.ContainsFunc(m.Parts, func(p model.Part) bool { return redact.HasShortMask(p.Input) })
}

// usedAsGiven returns the part of a call that takes effect with any masks left in it.
func (j job) usedAsGiven() string {
	a := j.action
	isQuestion := a.Ask != nil && a.Ask.Kind == session.KindQuestion
	staysInSession := a.Task != nil || isQuestion || j.tool.ReadOnly && a.Need == tool.Never
	switch {
	case a.Command != "":
		return a.Command
	case a.Foreign, staysInSession, a.Sends != "": // What is sent has a stricter check of its own.
		return ""
	case a.Change != nil || len(j.parts) > 0: // The masks in a file's text are put back, unless they have been escaped.
		used := a.Path
		for _, part := range j.parts {
			used += "\n" + part.action.Path
		}
		return used + "\n" + redact.WithoutMasks(string(j.request.Input))
	}
	return string(j.request.Input)
}

func shows(m *model.Message, mask string) bool {
	inPart := func(p model.Part) bool {
		return strings.Contains(p.Text, mask) || bytes.Contains(p.Input, []byte(mask))
	}
	inResult := func(r model.Result) bool { return strings.Contains(r.Output, mask) }
	return slices.ContainsFunc(m.Parts, inPart) || slices.ContainsFunc(m.Results, inResult)
}
