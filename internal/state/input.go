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

// MaxPrompt is the most bytes that a prompt or a piece of steering may have.
const MaxPrompt = 8 << 20

// Input is queued text.
type Input struct {
	Seq int64 // of the event that queued it
	session.InputQueued
}

func (s *State) decideInputQueued(b session.InputQueued, _ time.Time) ([]session.Body, error) {
	if !slices.Contains([]session.Delivery{session.NextTurn, session.NextStep, session.Now}, b.Delivery) {
		return nil, fmt.Errorf("%w delivery %q", session.ErrInvalid, b.Delivery)
	}
	if s.Repeats(b.Key) {
		return nil, session.ErrRepeated
	} else if !s.Turn.Open {
		b.Delivery = session.NextTurn // there is nothing to steer
	}
	bodies := []session.Body{b}
	if b.Delivery == session.Now { // its step is as good as aborted, so let nobody answer in vain
		bodies = append(bodies, s.cancelApprovals("belay")...)
	}
	return bodies, CheckPrompt(b.Text)
}

func (s *State) applyInputQueued(b session.InputQueued) {
	s.Queue = append(slices.Clip(s.Queue), Input{s.Seq, b})
	s.remember(b.Key)
	s.Turn.my.Woken = s.Turn.my.Woken || b.Delivery == session.Now
}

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

func (s *State) decideInputDelivered(_ session.InputDelivered, _ time.Time) ([]session.Body, error) {
	return s.steering(), s.betweenSteps()
}

func (s *State) steering() []session.Body {
	var b session.InputDelivered
	var texts []string
	for _, in := range s.Queue {
		if in.Delivery != session.NextTurn {
			b.Inputs, b.Images, texts = append(b.Inputs, in.Seq), append(b.Images, in.Images...), append(texts, in.Text)
		}
	}
	if b.Text = strings.Join(texts, "\n\n"); len(texts) == 0 {
		return nil
	}
	return []session.Body{b}
}

func (s *State) applyInputDelivered(b session.InputDelivered) {
	s.dequeue(b.Inputs...)
	s.say(b.Text, b.Images...)
}

func (s *State) decideInputDropped(b session.InputDropped, _ time.Time) ([]session.Body, error) {
	between := State{Queue: s.Queue}
	return between.drop(b.By), nil
}

func (s *State) applyInputDropped(b session.InputDropped) { s.dequeue(b.Inputs...) }

// drop withdraws the open turn's steering or, between turns, the whole queue.
func (s *State) drop(by string) []session.Body {
	dropped := session.InputDropped{By: by}
	for _, in := range s.Queue {
		if !s.Turn.Open || in.Delivery != session.NextTurn {
			dropped.Inputs = append(dropped.Inputs, in.Seq)
		}
	}
	if len(dropped.Inputs) == 0 {
		return nil
	}
	return []session.Body{dropped}
}

func (s *State) dequeue(seqs ...int64) {
	s.Queue = slices.DeleteFunc(slices.Clone(s.Queue), func(in Input) bool { return slices.Contains(seqs, in.Seq) })
}

// Redirect aborts the current step for steering that asked for [session.Now], and
// delivers it. It does nothing if the steering has been delivered already.
type Redirect struct {
	Partial Partial
}

func (s *State) decideRedirect(c Redirect, _ time.Time) ([]session.Body, error) {
	steering := s.steering()
	if steering == nil {
		return nil, nil
	}
	return append(s.abort(c.Partial, session.Cancelled, "the user sent new instructions"), steering...), s.running()
}
