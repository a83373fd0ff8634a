package turn

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/model"
)

// refuseCopiedMask refuses a command that holds a mask which the model was shown. The command would
// write or send the mask where the model means the secret. The context is what tells, since it outlasts a restart.
func refuseCopiedMask(j job, context []*model.Message) error {
	if last := len(context) - 1; last >= 0 && context[last].Role == model.RoleAssistant { // This one makes the call.
		context = context[:last]
	}
	for _, mask := range redact.Masks(j.action.Command) {
		if slices.ContainsFunc(context, func(m *model.Message) bool { return shows(m, mask) }) {
			return fmt.Errorf("invalid_tool_arguments: The command did not run, because it holds %s. That is only a mask for a secret, and a command would use it "+
				"as it stands. To change a file around a secret, use edit or write on that file; otherwise refer to the secret by a variable", mask)
		}
	}
	return nil
}

func shows(m *model.Message, mask string) bool {
	inPart := func(p model.Part) bool {
		return strings.Contains(p.Text, mask) || bytes.Contains(p.Input, []byte(mask))
	}
	inResult := func(r model.Result) bool { return strings.Contains(r.Output, mask) }
	return slices.ContainsFunc(m.Parts, inPart) || slices.ContainsFunc(m.Results, inResult)
}
