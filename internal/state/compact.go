package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var compactRules = []rule{
	reported((*State).decideCompactionRequested, (*State).applyCompactionRequested),
	reported((*State).decideContextCompacted, (*State).applyContextCompacted),
	reported((*State).decideReasoningDropped, (*State).applyReasoningDropped),
}

func (s *State) decideCompactionRequested(b session.CompactionRequested, _ time.Time) ([]session.Body, error) {
	if s.Settings.Agent != "" {
		return nil, fmt.Errorf("%w request: the agent %s keeps its own context, and compacts it by itself", session.ErrInvalid, s.Settings.Agent)
	} else if s.CompactionDue || len(s.Messages) < 2 {
		return nil, nil
	}
	return []session.Body{b}, nil
}

func (s *State) applyCompactionRequested(_ session.CompactionRequested) { s.CompactionDue = true }

// As a command, a FirstKept past the log's end keeps no step.
func (s *State) decideContextCompacted(b session.ContextCompacted, _ time.Time) ([]session.Body, error) {
	b.FirstKept = min(b.FirstKept, s.Seq+1)
	i, found := slices.BinarySearch(s.Origins, b.FirstKept)
	if b.FirstKept <= s.Seq && (!found || s.Messages[i].Role != model.RoleAssistant) {
		return nil, errors.New("a context can be cut only where a step begins")
	}
	if s.Turn.Stop != "" {
		return nil, errors.New("the model has had the last word already")
	}
	return []session.Body{b}, s.betweenSteps()
}

func (s *State) applyContextCompacted(b session.ContextCompacted) {
	text := "<belay>The conversation so far was too long, and has been replaced by this summary.\n\n" + b.Summary
	if s.my.Plan != "" {
		text += "\n\nYour plan:\n" + s.my.Plan
	}
	i, _ := slices.BinarySearch(s.Origins, b.FirstKept)
	if s.my.LatestBriefing != s.my.Briefing { // The notes that brought it up to date are going.
		text += "\n\n" + s.my.LatestBriefing
	}
	text += s.serverNotesBeyond(s.Messages[i:]) + "</belay>"
	var images []model.Image
	for _, said := range s.Turn.my.Said {
		if said.Seq < b.FirstKept {
			text, images = text+"\n\n"+said.Text, append(images, said.Images...)
		}
	}
	summary := &model.Message{Role: model.RoleUser, Parts: []model.Part{{Kind: model.Text, Text: text}}, Images: images}
	s.Messages = slices.Concat([]*model.Message{summary}, withoutReasoning(s.Messages[i:]))
	for i, m := range s.Messages {
		if b.Clip > 0 && m.Role == model.RoleTool {
			s.Messages[i] = clipped(m, b.Clip)
		}
	}
	s.Origins = slices.Concat([]int64{0}, s.Origins[i:])

	// The provider's cache is lost in any case.
	s.System, s.Measured, s.CompactionDue, s.Turn.Hooks = s.systemPrompt(), Measurement{}, false, nil
	s.spend(b)
}

func clipped(m *model.Message, size int) *model.Message {
	results := slices.Clone(m.Results)
	for i, r := range results {
		if len(r.Output) > size {
			results[i].Output = strings.ToValidUTF8(r.Output[:size], "") + "\n[The rest does not fit your context window. Ask for smaller pieces.]"
		}
	}
	return &model.Message{Role: m.Role, Results: results}
}

func (s *State) decideReasoningDropped(b session.ReasoningDropped, _ time.Time) ([]session.Body, error) {
	if slices.Equal(s.Messages, withoutReasoning(s.Messages)) {
		return nil, nil
	}
	return []session.Body{b}, nil
}

func (s *State) applyReasoningDropped(_ session.ReasoningDropped) {
	s.Messages = withoutReasoning(s.Messages)
}

// withoutReasoning takes reasoning and signatures out of replies. Providers may
// bind them to all that came before them.
func withoutReasoning(messages []*model.Message) []*model.Message {
	messages = slices.Clone(messages)
	for i, m := range messages {
		var parts []model.Part
		bound := false
		for _, p := range m.Parts {
			bound = bound || p.Kind == model.Reasoning || p.Opaque != ""
			if p.Opaque = ""; p.Kind != model.Reasoning {
				parts = append(parts, p)
			}
		}
		if bound {
			messages[i] = &model.Message{Role: m.Role, Parts: parts, Model: m.Model}
		}
	}
	return messages
}
