package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/session"
)

var inputRules = []rule{
	reported((*State).decideInputQueued, (*State).applyInputQueued),
	reported((*State).decideInputDelivered, (*State).applyInputDelivered),
	reported((*State).decideInputDropped, (*State).applyInputDropped),
	command((*State).decideRedirect),
}

// Input is a queued prompt or piece of steering.
type Input struct {
	Seq int64 // Seq is that of the event that queued it.
	session.InputQueued
}

// MaxPrompt is the most bytes that a prompt or a piece of steering may have.
const MaxPrompt = 8 << 20

// CheckPrompt refuses text that is blank or longer than [MaxPrompt].
func CheckPrompt(text string) error {
	switch {
	case len(text) > MaxPrompt:
		return fmt.Errorf("%w prompt: it is over the limit of %d MiB", session.ErrInvalid, MaxPrompt>>20)
	case blank(text):
		return fmt.Errorf("%w prompt: it is empty", session.ErrInvalid)
	}
	return nil
}

const maxKeys = 1000

// Repeats reports whether one of the session's latest prompts had this key.
func (s *State) Repeats(key string) bool { return key != "" && slices.Contains(s.memory.Keys, key) }

func (s *State) rememberKey(key string) {
	if key != "" {
		s.memory.Keys = appendBounded(s.memory.Keys, key, maxKeys)
	}
}

// appendBounded returns a new list, which leaves out the oldest items if there would be more than limit.
func appendBounded[T any](list []T, item T, limit int) []T {
	dropped := max(0, len(list)+1-limit)
	return append(slices.Clone(list[dropped:]), item)
}

func (s *State) decideInputQueued(b session.InputQueued, _ time.Time) ([]session.Body, error) {
	if !slices.Contains([]session.Delivery{session.NextTurn, session.NextStep, session.Now}, b.Delivery) {
		return nil, fmt.Errorf("%w delivery %q", session.ErrInvalid, b.Delivery)
	}
	if s.Repeats(b.Key) {
		return nil, ErrRepeated
	}
	if !s.Turn.Open { // There is nothing to steer.
		b.Delivery = session.NextTurn
	}
	bodies := []session.Body{b}
	if b.Delivery == session.Now { // The step will be aborted, so nobody should answer its approvals in vain.
		bodies = append(bodies, s.cancelApprovals("belay")...)
	}
	return bodies, CheckPrompt(b.Text)
}

func (s *State) applyInputQueued(b session.InputQueued) {
	s.Queue = append(slices.Clip(s.Queue), Input{s.Seq, b})
	s.rememberKey(b.Key)
	if b.Delivery == session.Now {
		s.Turn.memory.Woken = true
	}
}

// steering returns the queued input that is meant for the open turn.
func (s *State) steering() []Input {
	return slices.DeleteFunc(slices.Clone(s.Queue), func(in Input) bool { return in.Delivery == session.NextTurn })
}

// decideInputDelivered fills the event in from the queue, and does nothing if no steering waits.
func (s *State) decideInputDelivered(session.InputDelivered, time.Time) ([]session.Body, error) {
	return deliver(s.steering()), s.betweenSteps()
}

func deliver(inputs []Input) []session.Body {
	var b session.InputDelivered
	var texts []string
	for _, in := range inputs {
		b.Inputs = append(b.Inputs, in.Seq)
		b.Images = append(b.Images, in.Images...)
		texts = append(texts, in.Text)
	}
	b.Text = strings.Join(texts, "\n\n")
	return onlyIf(len(inputs) > 0, b)
}

func (s *State) applyInputDelivered(b session.InputDelivered) {
	s.dequeue(b.Inputs...)
	s.say(b.Text, b.Images...)
}

// decideInputDropped drops all that is queued, so that a cancellation starts no other turn.
func (s *State) decideInputDropped(b session.InputDropped, _ time.Time) ([]session.Body, error) {
	return drop(s.Queue, b.By), nil
}

func drop(inputs []Input, by string) []session.Body {
	b := session.InputDropped{By: by}
	for _, in := range inputs {
		b.Inputs = append(b.Inputs, in.Seq)
	}
	return onlyIf(len(inputs) > 0, b)
}

func (s *State) applyInputDropped(b session.InputDropped) { s.dequeue(b.Inputs...) }

func (s *State) dequeue(seqs ...int64) {
	s.Queue = slices.DeleteFunc(slices.Clone(s.Queue), func(in Input) bool { return slices.Contains(seqs, in.Seq) })
}

// Redirect aborts the current step for steering that asked for [session.Now], and
// delivers it. It does nothing if the steering has been delivered already.
type Redirect struct {
	Partial Partial
}

func (s *State) decideRedirect(c Redirect, _ time.Time) ([]session.Body, error) {
	delivery := deliver(s.steering())
	if delivery == nil {
		return nil, nil
	}
	return append(s.abortStep(c.Partial, session.Cancelled, "the user sent new instructions"), delivery...), s.running()
}
