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

var compactionRules = []rule{
	reported((*State).decideCompactionRequested, (*State).applyCompactionRequested),
	reported((*State).decideContextCompacted, (*State).applyContextCompacted),
}

func (s *State) decideCompactionRequested(b session.CompactionRequested, _ time.Time) ([]session.Body, error) {
	if s.Settings.Agent != "" {
		return nil, fmt.Errorf("%w request: the agent %s keeps its own context, and compacts it by itself", session.ErrInvalid, s.Settings.Agent)
	}
	return onlyIf(!s.CompactionDue && len(s.Messages) >= 2, b), nil
}

func (s *State) applyCompactionRequested(session.CompactionRequested) { s.CompactionDue = true }

// decideContextCompacted cuts only where a step begins, so that no call is parted from
// its result. A FirstKept past the log's end keeps no step.
func (s *State) decideContextCompacted(b session.ContextCompacted, _ time.Time) ([]session.Body, error) {
	b.FirstKept = min(b.FirstKept, s.Seq+1)
	i, found := slices.BinarySearch(s.Origins, b.FirstKept)
	beginsStep := found && s.Messages[i].Role == model.RoleAssistant
	if b.FirstKept <= s.Seq && !beginsStep {
		return nil, errors.New("a context can be cut only where a step begins")
	}
	if s.Turn.Stop != "" {
		return nil, errHadLastWord
	}
	return []session.Body{b}, s.betweenSteps()
}

func (s *State) applyContextCompacted(b session.ContextCompacted) {
	first, _ := slices.BinarySearch(s.Origins, b.FirstKept)
	kept := withoutReasoning(s.Messages[first:])
	for i, m := range kept {
		if b.Clip > 0 && m.Role == model.RoleTool {
			kept[i] = clipped(m, b.Clip)
		}
	}
	s.Messages = slices.Concat([]*model.Message{s.summary(b, kept)}, kept)
	s.Origins = slices.Concat([]int64{0}, s.Origins[first:])

	// The provider's cache is lost in any case, so the system prompt can be brought up to date.
	s.System = s.systemPrompt()
	s.Measured = Measurement{}
	s.CompactionDue = false
	s.Turn.Hooks = nil
	s.spend(b)
}

// summary is the message that stands for all but the kept ones. It repeats what must stay word for word.
func (s *State) summary(b session.ContextCompacted, kept []*model.Message) *model.Message {
	text := "<belay>The conversation so far was too long, and has been replaced by this summary.\n\n" + b.Summary
	if s.memory.Plan != "" {
		text += "\n\nYour plan:\n" + s.memory.Plan
	}
	if s.memory.LatestBriefing != s.memory.Briefing { // The notes that brought the briefing up to date are going.
		text += "\n\n" + s.memory.LatestBriefing
	}
	for _, n := range s.ServerNotes {
		if !s.hasNote(kept, n.Note) {
			text += "\n\n" + n.Note
		}
	}
	text += "</belay>"

	var images []model.Image
	for _, said := range s.Turn.memory.Said {
		if said.Seq < b.FirstKept {
			text += "\n\n" + said.Text
			images = append(images, said.Images...)
		}
	}
	return userMessage(text, images)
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
