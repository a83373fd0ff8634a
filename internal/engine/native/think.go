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
	startsLine := thought == "" || strings.HasSuffix(thought, "\n")
	endsLine := thought == "" || answer == "" || answer[0] == '\n'
	isQuoted := strings.Contains(thought, "<think>") || strings.Count(thought, "```")%2 == 1
	if !startsLine || !endsLine || isQuoted {
		return parts
	}
	split := []model.Part{{Kind: model.Reasoning, Text: thought}, {Kind: model.Text, Text: strings.TrimLeft(answer, "\n")}}
	return append(split, parts[1:]...)
}
