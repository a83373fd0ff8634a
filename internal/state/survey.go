package state

import (
	"github.com/belay/belay/session"
)

var surveyRules = []rule{
	reported(always, (*State).applyWorkspaceSurveyed),
}

func (s *State) applyWorkspaceSurveyed(b session.WorkspaceSurveyed) {
	s.my.LatestBriefing = b.Briefing
	s.Survey = b.Survey
	s.WorkedSinceSurvey = false
	if len(s.Messages) == 0 {
		s.my.Briefing = b.Briefing
		s.System = s.systemPrompt()
	} else {
		s.note(b.Note)
	}
}

// systemPrompt makes one from the latest instructions and the first briefing.
func (s *State) systemPrompt() string {
	if s.my.Briefing == "" || s.Settings.Agent != "" {
		return s.my.Instructions
	}
	return s.my.Instructions + "\n\n" + s.my.Briefing
}

// forgetSurveyFacts has the next survey tell the model every fact again, for when the notes that told it may have gone.
func (s *State) forgetSurveyFacts() {
	s.Survey.Date, s.Survey.Limits, s.Survey.Head, s.Survey.Uncommitted = "", "", "", ""
}
