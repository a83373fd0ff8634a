package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// reply holds what has been streamed of the model's current reply. However many parts a reply has,
// its reasoning is one item and its text is another.
type reply struct {
	streams  map[Kind]*stream
	after    int64 // after is the seq of the event that ended the reply before.
	parts    int   // parts counts the parts of text and reasoning that have begun.
	repeated bool  // The part that has just begun had begun before.
}

type stream struct {
	item  *Item
	sofar strings.Builder
}

// Abandons reports whether, after an event, the model's reply starts afresh.
func Abandons(body any) bool {
	switch body.(type) {
	case session.StepRetried, session.ModelSwitched, session.ContextCompacted,
		session.ImagesDropped, session.DocumentsDropped, session.ReasoningDropped:
		return true
	}
	return false
}

// open gives the stream of a kind, which it makes if need be.
func (r *reply) open(out *outbox, kind Kind) *stream {
	if r.streams[kind] == nil {
		r.streams[kind] = &stream{item: &Item{ID: fmt.Sprint(r.after, ".", kind), Kind: kind, Turn: out.turn, Start: out.now, Reply: &Reply{}}}
	}
	return r.streams[kind]
}

func (r *reply) delta(out *outbox, d session.Delta) {
	switch d.Kind {
	case session.DeltaCall:
		item := r.open(out, KindArguments).item
		if d.Phase == session.PhaseStart {
			item.Text = d.Tool
			out.add(Opened, item)
		}
		out.grow(item, d.Text, false)
	case session.DeltaText, session.DeltaReasoning:
		s := r.open(out, Kind(d.Kind))
		text := d.Text
		if r.repeated { // After a reconnection, a part starts again with all of its text so far.
			text = unseen(text, s.sofar.String())
		}
		r.repeated = d.Phase == session.PhaseStart && d.Part < r.parts
		r.parts = max(r.parts, d.Part+1)
		if d.Phase == session.PhaseStart && !r.repeated {
			out.add(Opened, s.item)
		}
		s.sofar.WriteString(text)
		out.grow(s.item, text, false)
	}
}

func unseen(text, seen string) string {
	if strings.HasPrefix(seen, text) {
		return ""
	}
	return strings.TrimPrefix(text, seen)
}

// event closes the reply's items if the event ends the reply, whole or not.
func (r *reply) event(out *outbox, body session.Body) {
	step, _ := body.(session.StepFinished)
	switch body.(type) {
	case session.StepFinished, session.TurnStarted, session.TurnParked, session.TurnResumed, session.TurnFinished:
	default:
		if !Abandons(body) {
			return
		}
	}
	hasCalls := slices.ContainsFunc(step.Parts, func(p model.Part) bool { return p.Kind == model.Call })
	final := (step.Stop == model.StopEnd || step.Stop == model.StopLength) && !step.Continues && !hasCalls
	r.close(out, KindReasoning, Texts(step.Parts, model.Reasoning), "\n\n", final)
	r.close(out, KindText, Texts(step.Parts, model.Text), "", final)
	r.close(out, KindArguments, nil, "", false)
	clear(r.streams)
	*r = reply{streams: r.streams, after: out.seq}
}

// close adds what the deltas did not bring of the logged texts, since a watcher may miss some or all.
func (r *reply) close(out *outbox, kind Kind, texts []string, separator string, final bool) {
	whole := strings.Join(texts, "")
	if whole == "" {
		if s := r.streams[kind]; s != nil {
			s.item.Reply.Dropped = true
			out.close(s.item)
		}
		return
	}
	s := r.open(out, kind)
	rest, continues := remainder(whole, s.sofar.String())
	out.grow(s.item, rest, true)
	s.item.Text = strings.Join(texts, separator)
	*s.item.Reply = Reply{Rewritten: !continues, Final: final}
	out.close(s.item)
}

// remainder gives what follows the streamed text in the whole, and reports whether the whole begins with it.
func remainder(whole, streamed string) (string, bool) {
	if rest, ok := strings.CutPrefix(whole, streamed); ok {
		return rest, true
	}
	// Blank parts are streamed but not logged.
	whole = strings.TrimSpace(whole)
	if rest, ok := strings.CutPrefix(whole, strings.TrimLeft(streamed, " \t\r\n")); ok {
		return rest, true
	}
	return "", whole == strings.TrimSpace(streamed)
}

// Texts gives the text of each part of a kind.
func Texts(parts []model.Part, kind model.Kind) (texts []string) {
	for _, p := range parts {
		if p.Kind == kind {
			texts = append(texts, p.Text)
		}
	}
	return texts
}
