package state

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var contextRules = []rule{
	reported((*State).decideInstructionsLoaded, (*State).applyInstructionsLoaded),
	reported(always, (*State).applyWorkspaceSurveyed),
}

func (s *State) decideInstructionsLoaded(b session.InstructionsLoaded, _ time.Time) ([]session.Body, error) {
	return onlyIf(b.Text != s.memory.Instructions, b), nil
}

func (s *State) applyInstructionsLoaded(b session.InstructionsLoaded) {
	s.memory.Instructions = b.Text
	hasBegun, isExternal := len(s.Messages) > 0, s.Settings.Agent != ""

	// An external agent is given System whenever it needs a new context.
	if !hasBegun || isExternal {
		s.System = s.systemPrompt()
	}
	willGetSystem := isExternal && s.Agent.ID == ""
	if hasBegun && !willGetSystem {
		s.note("Your instructions have changed. These replace them:\n\n" + b.Text)
	}
}

func (s *State) applyWorkspaceSurveyed(b session.WorkspaceSurveyed) {
	s.memory.LatestBriefing = b.Briefing
	s.Survey = b.Survey
	s.WorkedSinceSurvey = false
	if len(s.Messages) == 0 {
		s.memory.Briefing = b.Briefing
		s.System = s.systemPrompt()
	} else {
		s.note(b.Note)
	}
}

// systemPrompt joins the latest instructions and the first briefing.
func (s *State) systemPrompt() string {
	if s.memory.Briefing == "" || s.Settings.Agent != "" {
		return s.memory.Instructions
	}
	return s.memory.Instructions + "\n\n" + s.memory.Briefing
}

// note gives the model a word from belay before it is next asked.
func (s *State) note(text string) {
	if text != "" {
		s.memory.Notes = append(slices.Clip(s.memory.Notes), "<belay>"+text+"</belay>")
	}
	s.sayNotes()
}

// sayNotes makes a message of the waiting notes if the model is to be asked next.
// Otherwise they go on waiting, for the calls' results or for the next prompt.
func (s *State) sayNotes() {
	modelIsNext := s.Turn.Open && s.Turn.Stop == "" && len(s.Turn.Calls) == 0
	if modelIsNext && len(s.memory.Notes) > 0 {
		s.say("")
	}
}

// say adds a user message, which has the waiting notes and then the text.
func (s *State) say(text string, images ...model.Image) {
	if text != "" {
		s.memory.Notes = append(slices.Clip(s.memory.Notes), text)
		s.Turn.Work = nil
		s.Turn.memory.Said = append(slices.Clip(s.Turn.memory.Said), Input{s.Seq, session.InputQueued{Text: text, Images: images}})
	}
	s.add(userMessage(strings.Join(s.memory.Notes, "\n\n"), images))
	s.memory.Notes = nil
	s.Turn.Stop = ""
}

func userMessage(text string, images []model.Image) *model.Message {
	return &model.Message{Role: model.RoleUser, Parts: []model.Part{{Kind: model.Text, Text: text}}, Images: images}
}

func (s *State) add(m *model.Message) {
	s.Messages = append(s.Messages, m)
	s.Origins = append(s.Origins, s.Seq)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
