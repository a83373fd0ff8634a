package turn

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/session"
)

// saveEvery leaves some of the promised 250 ms for the write itself.
const saveEvery = 200 * time.Millisecond

// These are the keys of drafts. The key of a call's output is callPrefix and the call's ID.
const (
	textKey      = "text"
	reasoningKey = "reasoning"
	callPrefix   = "call:"
	retriedKey   = "retried" // This draft marks the text and reasoning as a failed attempt's.
)

var proseKeys = []string{textKey, reasoningKey, retriedKey}

// drafts holds what a turn has streamed and not yet recorded, shows it, and
// saves it against a crash. All of a turn's writes go through its lock, so a
// draft is never saved after the event that replaces it.
type drafts struct {
	ctx   context.Context
	log   *Log
	broke func(error)

	mu              sync.Mutex
	text, reasoning prose
	parts           map[int]part           // These are the reply's open parts, by number.
	outputs         map[string]*callOutput // The keys are the IDs of calls.
	stored          map[string]bool        // The store has drafts with these keys.
	timer           *time.Timer            // The timer is set while something is unsaved.

	// retried marks the prose as a failed attempt's. That prose is kept until the next
	// attempt writes some, in case no attempt does.
	retried  bool
	replaced bool // The prose in the store is an earlier attempt's.
}

// prose is streamed text that is saved in pieces, so that each byte is written only once.
type prose struct {
	text  []byte
	saved int
	parts int
}

func newDrafts(ctx context.Context, log *Log, broke func(error)) *drafts {
	return &drafts{ctx: ctx, log: log, broke: broke, parts: map[int]part{}, outputs: map[string]*callOutput{}, stored: map[string]bool{}}
}

// part is an open part of a reply. Its text passes through the redactor before
// it is shown or saved, so a secret that is split across chunks is masked too.
type part struct {
	session.Delta // This is the pattern for the part's deltas, and has no text.
	*redact.Stream
}

// add takes a piece of a reply.
func (d *drafts) add(delta session.Delta) {
	if delta.Kind == session.DeltaProgress {
		delta.Text = d.log.maskText(delta.Text)
		d.show(delta)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	p, open := d.parts[delta.Part]
	if !open {
		p = part{session.Delta{Kind: delta.Kind, Phase: session.PhaseDelta, Part: delta.Part, Tool: delta.Tool}, d.log.redactor.Load().Stream()}
		if delta.Kind == session.DeltaCall {
			p.Stream = d.log.redactor.Load().ArgumentStream()
		}
		d.parts[delta.Part] = p
	}
	switch delta.Phase {
	case session.PhaseDelta:
		d.take(p.Delta, p.Write(delta.Text))
		return
	case session.PhaseEnd:
		d.take(p.Delta, p.Flush())
		delete(d.parts, delta.Part)
	}
	d.show(delta)
}

// closeParts takes what the redactor still holds of a reply that has stopped.
func (d *drafts) closeParts() {
	for _, n := range slices.Sorted(maps.Keys(d.parts)) {
		d.take(d.parts[n].Delta, d.parts[n].Flush())
	}
	clear(d.parts)
}

// take keeps and shows text that has been masked.
func (d *drafts) take(delta session.Delta, text string) {
	if text == "" {
		return
	}
	delta.Text = text
	if delta.Kind != session.DeltaCall {
		if d.retried {
			d.clearProse()
			d.replaced = true
		}
		p := &d.text
		if delta.Kind == session.DeltaReasoning {
			p = &d.reasoning
		}
		p.text = append(p.text, delta.Text...)
		d.saveSoon()
	}
	d.show(delta)
}

func (d *drafts) clearProse() {
	d.text, d.reasoning = prose{}, prose{}
	d.retried, d.replaced = false, false
}

func (d *drafts) show(delta session.Delta) {
	delta.Session = d.log.id
	d.log.store.Publish(d.log.id, store.Notice{Update: delta})
}

func (d *drafts) saveSoon() {
	if d.timer == nil {
		d.timer = time.AfterFunc(saveEvery, d.save)
	}
}

func (d *drafts) save() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer == nil {
		return // The drafts have been closed.
	}
	d.timer = nil
	d.write()
}

// write saves what is new. It needs the lock.
func (d *drafts) write() {
	batch := store.Batch{Session: d.log.id}
	if d.replaced {
		batch.Drop = proseKeys
		d.replaced = false
	}
	if d.retried && len(d.text.text)+len(d.reasoning.text) > 0 {
		batch.Save = append(batch.Save, store.Draft{Key: retriedKey, Text: "yes"})
	}
	for key, p := range map[string]*prose{textKey: &d.text, reasoningKey: &d.reasoning} {
		if p.saved < len(p.text) {
			batch.Save = append(batch.Save, store.Draft{Key: key, Part: p.parts, Text: string(p.text[p.saved:])})
			p.saved, p.parts = len(p.text), p.parts+1
		}
	}
	for id, o := range d.outputs {
		if o.flush() && !o.unvetted {
			batch.Save = append(batch.Save, store.Draft{Key: callPrefix + id, Text: o.draft})
		}
	}
	for _, draft := range batch.Save {
		d.stored[draft.Key] = true
	}
	if len(batch.Save) > 0 {
		if err := d.log.store.Append(d.ctx, batch); err != nil {
			d.broke(err)
		}
	}
}

// record appends a command's events, and drops the drafts that the events replace.
func (d *drafts) record(cmd state.Command) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var keys []string
	if view.Abandons(cmd) {
		d.closeParts()
		d.retried = true
		d.write() // This precedes the event, or a [Relay] would take the old attempt for the new one.
	}
	switch cmd := cmd.(type) {
	case session.StepFinished:
		d.closeParts()
		keys = proseKeys
	case session.CallFinished:
		keys = []string{callPrefix + cmd.Call}
	}
	return d.commit(cmd, keys)
}

// holdsReply reports whether the engine, which must have stopped, has left text or reasoning that is in no event.
func (d *drafts) holdsReply() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closeParts()
	return len(d.text.text)+len(d.reasoning.text) > 0
}

// cutShort records a command that cuts the step short, with all that the step has streamed.
func (d *drafts) cutShort(command withPartial) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closeParts()
	held := map[string]string{textKey: string(d.text.text), reasoningKey: string(d.reasoning.text), retriedKey: ""}
	for id, o := range d.outputs {
		held[callPrefix+id] = o.cutShort()
	}
	partial, keys := partialOf(held)
	return d.commit(command(partial), keys)
}

func (d *drafts) commit(cmd state.Command, keys []string) error {
	stored := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !d.stored[key] })
	if err := d.log.do(d.ctx, cmd, stored); err != nil {
		return err
	}
	for _, key := range keys {
		delete(d.stored, key)
		if id, ok := strings.CutPrefix(key, callPrefix); ok {
			delete(d.outputs, id)
		} else {
			d.clearProse()
		}
	}
	return nil
}

// sofar gives, as deltas, what has been shown and is in no event yet. It needs the lock.
func (d *drafts) sofar() (deltas []session.Delta) {
	add := func(delta session.Delta, phase session.Phase, text string) {
		delta.Session, delta.Phase, delta.Text = d.log.id, phase, text
		deltas = append(deltas, delta)
	}
	addProse := func(delta session.Delta, text []byte) {
		isOpen := false
		for _, p := range d.parts {
			if p.Kind == delta.Kind {
				delta, isOpen = p.Delta, true
			}
		}
		hasText := len(text) > 0 && !d.retried
		if hasText || isOpen {
			add(delta, session.PhaseStart, "")
		}
		if hasText {
			add(delta, session.PhaseDelta, string(text))
		}
		if hasText && !isOpen {
			add(delta, session.PhaseEnd, "")
		}
	}
	addProse(session.Delta{Kind: session.DeltaReasoning}, d.reasoning.text)
	addProse(session.Delta{Kind: session.DeltaText, Part: min(1, len(deltas))}, d.text.text)
	for _, id := range slices.Sorted(maps.Keys(d.outputs)) {
		if o := d.outputs[id]; o.draft != "" {
			add(session.Delta{Kind: session.DeltaOutput, Call: id, Tool: o.call.Tool}, session.PhaseDelta, o.draft)
		}
	}
	return deltas
}

// close stops saving, so that nothing is written once the session has been released.
func (d *drafts) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
	d.timer = nil
	clear(d.outputs)
}

// partialOf gives what some drafts hold, and their keys.
func partialOf(texts map[string]string) (_ state.Partial, keys []string) {
	p := state.Partial{Text: texts[textKey], Reasoning: texts[reasoningKey], Outputs: map[string]string{}}
	for key, text := range texts {
		if id, ok := strings.CutPrefix(key, callPrefix); ok {
			p.Outputs[id] = text
		}
	}
	return p, slices.Collect(maps.Keys(texts))
}
