package native

import (
	"slices"
	"strings"

	"github.com/belay/belay/model"
)

// splitUnopenedThought takes reasoning out of a whole reply whose <think> was written by the
// chat template, so that only the closing tag arrived. That cannot be told while it streams.
func splitUnopenedThought(parts []model.Part) []model.Part {
	isReasoning := func(p model.Part) bool { return p.Kind == model.Reasoning }
	if len(parts) == 0 || parts[0].Kind != model.Text || parts[0].Opaque != "" || slices.ContainsFunc(parts, isReasoning) {
		return parts
	}
	thought, answer, found := strings.Cut(parts[0].Text, "</think>")
	if !found {
		return parts
	}
	inSentence := strings.HasSuffix(thought, " ") || strings.HasPrefix(answer, " ")
	inQuotes := strings.HasSuffix(thought, `"`) && strings.HasPrefix(answer, `"`)
	inCode := strings.Count(thought, "`")%2 == 1
	if inSentence || inQuotes || inCode || strings.Contains(thought, "<think>") {
		return parts
	}
	split := []model.Part{{Kind: model.Reasoning, Text: thought}, {Kind: model.Text, Text: strings.TrimLeft(answer, "\n")}}
	return append(split, parts[1:]...)
}
