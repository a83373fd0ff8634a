package turn

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/prompt/surroundings"
)

// brief comes before a turn begins. It tells the model where it is or, later in a session, what has changed there.
func (o *OwnedLog) brief(ctx context.Context, parts Parts) error {
	s := o.State()
	if parts.Place == nil || s.Turn.Open {
		return nil
	}
	rules, seen := o.bounds(parts)
	if len(s.Messages) == 0 {
		return o.Do(ctx, parts.Place.Survey(ctx, rules, seen))
	}

	surveyed := parts.Place.Compare(ctx, rules, seen, s.Survey, s.WorkedSinceSurvey)
	earlier := s.Survey
	earlier.Time = surveyed.Survey.Time
	if surveyed.Note == "" && !s.WorkedSinceSurvey && reflect.DeepEqual(earlier, surveyed.Survey) {
		return nil
	}
	return o.Do(ctx, surveyed)
}

// surveyWork comes before a turn ends, so that the next turn can tell the person's changes from this turn's.
func (t *turn) surveyWork() error {
	s := t.State()
	if t.Place == nil || t.log.parent != nil || !s.WorkedSinceSurvey {
		return nil
	}
	rules, seen := t.log.bounds(t.Parts)
	surveyed := t.Place.Survey(t.writing, rules, seen)

	// The day and the branch may have changed during the turn without the model's knowing, so the next turn tells it.
	surveyed.Survey.Date = s.Survey.Date
	if surveyed.Survey.Branch != s.Survey.Branch {
		surveyed.Survey.Head = s.Survey.Head
	}
	return t.Record(surveyed)
}

// bounds gives what the policy allows, and the files that the model knows, by their paths on this machine.
func (o *OwnedLog) bounds(parts Parts) (rules surroundings.Rules, seen []string) {
	here, there := parts.Place.Files.Dir(), parts.Sandbox.Dir()
	hides := parts.Policy.Hides()
	rules.Hides = func(real string) bool { return hides(there + strings.TrimPrefix(real, here)) }
	rules.Limits = parts.Policy.Describe(o.grants(parts.Project), here != there)

	o.mu.Lock()
	defer o.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(o.state.Seen)) {
		if rest, ok := strings.CutPrefix(path, there); ok {
			seen = append(seen, here+rest)
		}
	}
	return rules, seen
}
