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
	reported((*State).decideBackgroundEnded, (*State).applyBackgroundEnded),
}

func (s *State) decideInstructionsLoaded(b session.InstructionsLoaded, _ time.Time) ([]session.Body, error) {
	if b.Text == s.my.Instructions {
		return nil, nil
	}
	return []session.Body{b}, nil
}

func (s *State) applyInstructionsLoaded(b session.InstructionsLoaded) {
	s.my.Instructions = b.Text
	// An external agent is given System when it has no context yet.
	if len(s.Messages) == 0 || s.Settings.Agent != "" {
		s.System = s.systemPrompt()
	}
	if len(s.Messages) > 0 && (s.Settings.Agent == "" || s.Agent.ID != "") {
		s.note("Your instructions have changed. These replace them:\n\n" + b.Text)
	}
}

func (s *State) decideBackgroundEnded(_ session.BackgroundEnded, _ time.Time) ([]session.Body, error) {
	if !s.my.Background {
		return nil, nil
	}
	return []session.Body{session.BackgroundEnded{Note: "The session was paused, which ended any commands that were running in the background. " +
		"Start them again if you need them."}}, nil
}

func (s *State) applyBackgroundEnded(b session.BackgroundEnded) {
	s.my.Background = false
	s.note(b.Note)
}

// note gives the model a word from belay before it is next asked.
func (s *State) note(text string) {
	if text != "" {
		s.my.Notes = append(slices.Clip(s.my.Notes), "<belay>"+text+"</belay>")
	}
	// If a user message is due, the notes wait for it and share it.
	if t := s.Turn; t.Open && t.Stop == "" && len(t.Calls) == 0 && len(s.my.Notes) > 0 {
		s.say("")
	}
}

// say adds a user message: the waiting notes, then the text.
func (s *State) say(text string, images ...model.Image) {
	if text != "" {
		s.my.Notes = append(slices.Clip(s.my.Notes), text)
		s.Turn.Work = nil
		s.Turn.my.Said = append(slices.Clip(s.Turn.my.Said), Input{s.Seq, session.InputQueued{Text: text, Images: images}})
	}
	part := model.Part{Kind: model.Text, Text: strings.Join(s.my.Notes, "\n\n")}
	s.add(&model.Message{Role: model.RoleUser, Parts: []model.Part{part}, Images: images})
	s.my.Notes, s.Turn.Stop = nil, ""
}

func (s *State) add(m *model.Message) {
	s.Messages, s.Origins = append(s.Messages, m), append(s.Origins, s.Seq)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
