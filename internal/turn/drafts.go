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
	"github.com/belay/belay/session"
)

// saveEvery leaves some of the promised 250 ms for the write itself.
const saveEvery = 200 * time.Millisecond

// The keys of drafts. A call's is its ID behind the prefix.
const (
	textKey      = "text"
	reasoningKey = "reasoning"
	callPrefix   = "call:"
	retriedKey   = "retried" // marks the text and reasoning as a failed attempt's
)

// drafts holds what a turn has streamed and not yet recorded, shows it, and
// saves it against a crash. All of a turn's writes go through its lock, so a
// draft is never saved after the event that settles it.
type drafts struct {
	ctx   context.Context
	log   *Log
	broke func(error)

	mu              sync.Mutex
	text, reasoning prose
	parts           map[int]part           // of the reply, while they are open
	outputs         map[string]*callOutput // by call
	stored          map[string]bool        // keys
	timer           *time.Timer            // set while something is unsaved

	// retried marks the prose as a failed attempt's. It is kept until the next
	// attempt writes some, in case none does.
	retried  bool
	replaced bool // the stored prose is an earlier attempt's
}

// prose is text that is saved in parts, each of them once.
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
	session.Delta // with no text
	*redact.Stream
}

// add takes a piece of a reply.
func (d *drafts) add(delta session.Delta) {
	if delta.Kind == session.DeltaProgress {
		delta.Text = d.log.redactor.Load().Text(delta.Text)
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
	if delta.Text = text; text == "" {
		return
	}
	if delta.Kind != session.DeltaCall {
		if d.retried {
			d.text, d.reasoning, d.retried, d.replaced = prose{}, prose{}, false, true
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
		return // closed
	}
	d.timer = nil
	d.write()
}

// write saves what is new. It needs the lock.
func (d *drafts) write() {
	batch := store.Batch{Session: d.log.id}
	if d.replaced {
		batch.Drop, d.replaced = []string{textKey, reasoningKey, retriedKey}, false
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

// record appends a command's events, and drops the drafts that they settle.
func (d *drafts) record(cmd state.Command) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var keys []string
	if abandonsReply(cmd) {
		d.closeParts()
		d.retried = true
		d.write() // before the event, or a [Relay] would take the old attempt for the new
	}
	switch cmd := cmd.(type) {
	case session.StepFinished:
		d.closeParts()
		keys = []string{textKey, reasoningKey, retriedKey}
	case session.CallFinished:
		keys = []string{callPrefix + cmd.Call}
	}
	return d.commit(cmd, keys)
}

// abandonsReply reports whether, after a command or its event, the reply starts afresh.
func abandonsReply(fact any) bool {
	switch fact.(type) {
	case session.StepRetried, session.ModelSwitched, session.ContextCompacted, session.ImagesDropped, session.DocumentsDropped, session.ReasoningDropped:
		return true
	}
	return false
}

// settle records a command that cuts the step short, with all that is held.
func (d *drafts) settle(command func(state.Partial) state.Command) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closeParts()
	held := map[string]string{textKey: string(d.text.text), reasoningKey: string(d.reasoning.text), retriedKey: ""}
	for id, o := range d.outputs {
		held[callPrefix+id] = o.cutShort()
	}
	partial, keys := recovered(held)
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
			d.text, d.reasoning, d.retried, d.replaced = prose{}, prose{}, false, false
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
	for i, kind := range []session.DeltaKind{session.DeltaReasoning, session.DeltaText} {
		delta, open, text := session.Delta{Kind: kind, Part: min(i, len(deltas))}, false, []prose{d.reasoning, d.text}[i].text
		for _, p := range d.parts {
			if p.Kind == kind {
				delta, open = p.Delta, true
			}
		}
		if d.retried {
			text = nil
		}
		if len(text) > 0 || open {
			add(delta, session.PhaseStart, "")
		}
		if len(text) > 0 {
			if add(delta, session.PhaseDelta, string(text)); !open {
				add(delta, session.PhaseEnd, "")
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.outputs)) {
		if o := d.outputs[id]; o.draft != "" {
			add(session.Delta{Kind: session.DeltaOutput, Call: id, Tool: o.call.Tool}, session.PhaseDelta, o.draft)
		}
	}
	return deltas
}

// close stops saving, so that nothing is written once the session is let go.
func (d *drafts) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
	d.timer = nil
	clear(d.outputs)
}

// recovered reads drafts by key.
func recovered(texts map[string]string) (_ state.Partial, keys []string) {
	p := state.Partial{Text: texts[textKey], Reasoning: texts[reasoningKey], Outputs: map[string]string{}}
	for key, text := range texts {
		if id, ok := strings.CutPrefix(key, callPrefix); ok {
			p.Outputs[id] = text
		}
	}
	return p, slices.Collect(maps.Keys(texts))
}
