package session

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/model"
)

// InstructionsLoaded gives the model its standing instructions. The first
// becomes the system prompt. A later one reaches the model as a note, because
// changing the system prompt would throw away the provider's cache.
type InstructionsLoaded struct {
	Text     string   `json:"text"`
	Warnings []string `json:"warnings,omitempty"` // about what was left out
}

// Type returns "instructions.loaded".
func (InstructionsLoaded) Type() string { return "instructions.loaded" }

func (b InstructionsLoaded) decide(s *State, _ time.Time) ([]Body, error) {
	if b.Text == s.my.Instructions {
		return nil, nil
	}
	return []Body{b}, nil
}

func (b InstructionsLoaded) apply(s *State) {
	s.my.Instructions = b.Text
	// An external agent is given System when it has no context yet.
	if len(s.Messages) == 0 || s.Settings.Agent != "" {
		s.System = s.systemPrompt()
	}
	if len(s.Messages) > 0 && (s.Settings.Agent == "" || s.books().Agent.ID != "") {
		s.note("Your instructions have changed. These replace them:\n\n" + b.Text)
	}
}

// BackgroundEnded tells the model that the processes which it left running
// went with the session's last owner. As a command it does nothing if there
// were none.
type BackgroundEnded struct {
	Note string `json:"note"`
}

// Type returns "background.ended".
func (BackgroundEnded) Type() string { return "background.ended" }

func (BackgroundEnded) decide(s *State, _ time.Time) ([]Body, error) {
	if !s.my.Background {
		return nil, nil
	}
	return []Body{BackgroundEnded{"The session was paused, which ended any commands that were running in the background. " +
		"Start them again if you need them."}}, nil
}

func (b BackgroundEnded) apply(s *State) {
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
		s.Turn.books().Work = nil
		s.Turn.my.Said = append(slices.Clip(s.Turn.my.Said), Input{s.Seq, InputQueued{Text: text, Images: images}})
	}
	part := model.Part{Kind: model.Text, Text: strings.Join(s.my.Notes, "\n\n")}
	s.add(&model.Message{Role: model.RoleUser, Parts: []model.Part{part}, Images: images})
	s.my.Notes, s.Turn.Stop = nil, ""
}

func (s *State) add(m *model.Message) {
	s.Messages, s.books().Origins = append(s.Messages, m), append(s.books().Origins, s.Seq)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
