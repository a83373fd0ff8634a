package state

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/belay/belay/session"
)

// Command asks for a change. Some types are only commands, such as [End] and
// [session.Answer]. A fact that an owner reports, such as [session.CallFinished],
// is its own command: Decide checks it and fills in what follows from the state.
type Command any

// Decide returns the events that a command causes, which must be appended
// together or not at all, or the reason why it is refused. It changes nothing.
func (s *State) Decide(cmd Command, now time.Time) ([]session.Body, error) {
	decide := rules[reflect.TypeOf(cmd)].decide
	if decide == nil {
		return nil, fmt.Errorf("%T is not a command", cmd)
	}
	bodies, err := decide(s, cmd, now)
	if err != nil {
		return nil, err
	}
	return bodies, nil
}

// Apply folds in the next event of the log.
func (s *State) Apply(e session.Event) error {
	if e.Seq != s.Seq+1 {
		return fmt.Errorf("event %d follows event %d", e.Seq, s.Seq)
	}
	apply := rules[reflect.TypeOf(e.Body)].apply
	if apply == nil {
		return fmt.Errorf("event %d has the unknown type %q", e.Seq, e.Body.Type())
	}
	s.Seq = e.Seq
	apply(s, e.Body)
	return nil
}

// rule says what the machine does with one type of command or event.
type rule struct {
	of     reflect.Type
	decide func(s *State, cmd Command, now time.Time) ([]session.Body, error) // decide is nil unless the type is a command.
	apply  func(s *State, body session.Body)                                  // apply is nil unless the type is an event.
}

// rules has every rule by its type. Each file lists its own, above the methods that they name.
var rules = byType(
	approvalRules, callRules, compactionRules, contextRules, copyRules, droppedRules, hookRules, inputRules, parkRules,
	sandboxRules, settingsRules, stepRules, toolsRules, turnRules, undoRules, usageRules, workspaceRules,
)

func byType(lists ...[]rule) map[reflect.Type]rule {
	all := slices.Concat(lists...)
	table := make(map[reflect.Type]rule, len(all))
	for _, r := range all {
		table[r.of] = r
	}
	return table
}

// command makes the rule of a type that causes events and is not one itself.
func command[C any](decide func(*State, C, time.Time) ([]session.Body, error)) rule {
	return rule{
		of: reflect.TypeFor[C](),
		decide: func(s *State, cmd Command, now time.Time) ([]session.Body, error) {
			return decide(s, cmd.(C), now)
		},
	}
}

// derived makes the rule of an event that only another command can cause.
func derived[B session.Body](apply func(*State, B)) rule {
	return rule{
		of:    reflect.TypeFor[B](),
		apply: func(s *State, body session.Body) { apply(s, body.(B)) },
	}
}

// reported makes the rule of an event that is its own command.
func reported[B session.Body](decide func(*State, B, time.Time) ([]session.Body, error), apply func(*State, B)) rule {
	r := command(decide)
	r.apply = derived(apply).apply
	return r
}

// always decides an event that any state accepts as it is.
func always[B session.Body](_ *State, b B, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, nil
}

// duringTurn decides an event that only the owner of an open turn may record.
func duringTurn[B session.Body](s *State, b B, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, s.running()
}

// betweenSteps is duringTurn for an event that may not come between calls and their results.
func betweenSteps[B session.Body](s *State, b B, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, s.betweenSteps()
}

// changesNothing applies an event that is only there to be shown.
func changesNothing[B session.Body](*State, B) {}

// onlyIf gives the event if it is needed. Otherwise the command succeeds and records nothing.
func onlyIf(needed bool, b session.Body) []session.Body {
	if !needed {
		return nil
	}
	return []session.Body{b}
}
