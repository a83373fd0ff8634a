package state

import (
	"strings"
	"time"

	"github.com/belay/belay/session"
)

var schemaRules = []rule{
	reported((*State).decideAnswerRejected, (*State).applyAnswerRejected),
}

func (s *State) decideAnswerRejected(b session.AnswerRejected, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, s.betweenSteps()
}

func (s *State) applyAnswerRejected(b session.AnswerRejected) {
	s.Turn.Rejections++
	s.say("<belay>That answer is not valid: " + b.Error + "\nGive it again, as JSON alone.</belay>")
}

// withSchema adds to a prompt what its answer must look like.
func withSchema(prompt, schema string) string {
	if schema == "" {
		return prompt
	}
	return prompt + "\n\n<belay>When the work is done, your final reply must be JSON alone, valid for this JSON Schema:\n" + schema + "</belay>"
}

// unfenced takes off the Markdown fence in which models like to put JSON.
func unfenced(text string) string {
	text = strings.TrimSpace(text)
	if inner, ok := strings.CutPrefix(text, "```"); ok && strings.HasSuffix(inner, "```") {
		return strings.TrimSpace(strings.TrimPrefix(strings.TrimSuffix(inner, "```"), "json"))
	}
	return text
}
