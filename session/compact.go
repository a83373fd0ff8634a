package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/books"
	"github.com/belay/belay/model"
)

// Trigger says why a context was compacted.
type Trigger string

// The triggers.
const (
	Threshold Trigger = "threshold" // it was nearly as large as the window
	Overflow  Trigger = "overflow"  // the provider refused it
	Manual    Trigger = "manual"
)

// CompactionRequested has the context compacted before the model is next asked,
// in this turn or the next. Any process may ask for it.
type CompactionRequested struct {
	By string `json:"by"`
}

// Type returns "compaction.requested".
func (CompactionRequested) Type() string { return "compaction.requested" }

func (b CompactionRequested) decide(s *State, _ time.Time) ([]Body, error) {
	if s.Settings.Agent != "" {
		return nil, fmt.Errorf("%w request: the agent %s keeps its own context, and compacts it by itself", ErrInvalid, s.Settings.Agent)
	} else if s.books().CompactionDue || len(s.Messages) < 2 {
		return nil, nil
	}
	return []Body{b}, nil
}

func (CompactionRequested) apply(s *State) { s.books().CompactionDue = true }

// ContextCompacted replaces the older part of the model's context with a
// summary. The log loses nothing. What the user has said in the current turn,
// and the plan, stay in the context word for word.
type ContextCompacted struct {
	Reason Trigger `json:"reason"`

	// FirstKept is the seq of the first step that stays, or this event's own if
	// none does. Cutting at a step never parts a call from its result.
	FirstKept int64  `json:"first_kept"`
	Summary   string `json:"summary"`

	// Clip, unless it is 0, is the most bytes that stay of each result.
	Clip int `json:"clip,omitempty"`

	// The sizes are estimates. Usage is that of writing the summary.
	TokensBefore int64       `json:"tokens_before"`
	TokensAfter  int64       `json:"tokens_after"`
	Usage        model.Usage `json:"usage"`
}

// Type returns "context.compacted".
func (ContextCompacted) Type() string { return "context.compacted" }

// As a command, a FirstKept past the log's end keeps no step.
func (b ContextCompacted) decide(s *State, _ time.Time) ([]Body, error) {
	b.FirstKept = min(b.FirstKept, s.Seq+1)
	i, found := slices.BinarySearch(s.books().Origins, b.FirstKept)
	if b.FirstKept <= s.Seq && (!found || s.Messages[i].Role != model.RoleAssistant) {
		return nil, errors.New("a context can be cut only where a step begins")
	}
	if s.Turn.Stop != "" {
		return nil, errors.New("the model has had the last word already")
	}
	return []Body{b}, s.betweenSteps()
}

func (b ContextCompacted) apply(s *State) {
	text := "<belay>The conversation so far was too long, and has been replaced by this summary.\n\n" + b.Summary
	if s.my.Plan != "" {
		text += "\n\nYour plan:\n" + s.my.Plan
	}
	i, _ := slices.BinarySearch(s.books().Origins, b.FirstKept)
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
	s.books().Origins = slices.Concat([]int64{0}, s.books().Origins[i:])

	// The provider's cache is lost in any case.
	s.System, s.books().Measured, s.books().CompactionDue, s.Turn.Hooks = s.systemPrompt(), books.Measurement{}, false, nil
	if b.Usage != (model.Usage{}) {
		s.spend(b.Usage)
	}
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

// ReasoningDropped takes the reasoning so far out of the model's context after
// the provider refused it, which would otherwise fail every later request. As a
// command it does nothing if there is none.
type ReasoningDropped struct {
	Reason string `json:"reason"`
}

// Type returns "context.reasoning_dropped".
func (ReasoningDropped) Type() string { return "context.reasoning_dropped" }

func (b ReasoningDropped) decide(s *State, _ time.Time) ([]Body, error) {
	if slices.Equal(s.Messages, withoutReasoning(s.Messages)) {
		return nil, nil
	}
	return []Body{b}, nil
}

func (ReasoningDropped) apply(s *State) { s.Messages = withoutReasoning(s.Messages) }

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
