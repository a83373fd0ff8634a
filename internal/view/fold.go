package view

import (
	"cmp"
	"strconv"
	"time"

	"github.com/belay/belay/session"
)

// Fold turns a session's updates into changes to items. The zero value is ready, and may start
// anywhere in a log. It keeps only the items that are open, so neither its size nor the cost of an
// update grows with the session. It is not safe for concurrent use.
type Fold struct {
	out      outbox
	reply    reply
	calls    calls
	timeline timeline
	queue    map[int64]*Item // The key is the seq at which the input was queued.
	began    time.Time       // began is when the open turn began, if the fold saw that.
}

// Apply takes the session's next update. The slice that it returns is reused by the next call.
func (f *Fold) Apply(u session.Update) []Change {
	if f.calls == nil {
		f.calls, f.queue, f.reply.streams = calls{}, map[int64]*Item{}, map[Kind]*stream{}
	}
	clear(f.out.changes)
	f.out.changes = f.out.changes[:0]
	switch u := u.(type) {
	case session.Delta:
		f.delta(u)
	case session.Event:
		f.event(u)
	}
	return f.out.changes
}

// Context gives the tokens in the model's context as they were last counted, or 0 if they are not known.
func (f *Fold) Context() int64 { return f.timeline.context }

func (f *Fold) delta(d session.Delta) {
	switch d.Kind {
	case session.DeltaProgress:
		progress := &Progress{Call: d.Call, Done: d.Done, Total: d.Total}
		f.out.add(Opened, &Item{ID: string(KindProgress), Kind: KindProgress, Turn: f.out.turn, Text: d.Text, Progress: progress})
	case session.DeltaOutput:
		if call := f.calls[d.Call]; call != nil {
			f.out.grow(call, d.Text, false)
		}
	default:
		f.reply.delta(&f.out, d)
	}
}

// event gives an event to each part of the fold, in the order in which their changes are shown.
func (f *Fold) event(e session.Event) {
	out := &f.out
	out.seq, out.now, out.made = e.Seq, e.Time, 0
	f.reply.event(out, e.Body)
	f.calls.event(out, e.Body)
	f.timeline.event(out, e.Body)
	f.conversation(e.Body)
	for _, notice := range notices(e) {
		item := out.item(KindNotice)
		item.Text, item.Notice = notice.text, &notice.Notice
		out.close(item)
	}
}

// conversation makes the items of queued input, prompts and endings.
func (f *Fold) conversation(body session.Body) {
	switch b := body.(type) {
	case session.InputQueued:
		item := f.prompt(KindQueued, b.Text, Prompt{Images: b.Images, Input: f.out.seq, Delivery: b.Delivery})
		f.queue[f.out.seq] = item
		f.out.add(Opened, item)
	case session.InputDropped:
		f.dequeue(true, b.Inputs...)
	case session.InputDelivered:
		f.dequeue(false, b.Inputs...)
		f.out.close(f.prompt(KindPrompt, b.Text, Prompt{Images: b.Images, Steering: true}))
	case session.TurnStarted:
		f.out.turn, f.began = b.Turn, f.out.now
		f.dequeue(false, b.Input)
		f.out.close(f.prompt(KindPrompt, b.Prompt, Prompt{Images: b.Images, Input: b.Input}))
	case session.TurnFinished:
		item := f.out.item(KindEnding)
		item.Turn, item.Start, item.Ending = b.Turn, f.began, &Ending{TurnFinished: b, Steps: f.timeline.steps}
		f.out.close(item)
		f.out.turn, f.began = 0, time.Time{}
	}
}

func (f *Fold) prompt(kind Kind, text string, p Prompt) *Item {
	item := f.out.item(kind)
	item.Text, item.Prompt = text, &p
	return item
}

func (f *Fold) dequeue(withdrawn bool, inputs ...int64) {
	for _, seq := range inputs {
		if item := f.queue[seq]; item != nil {
			delete(f.queue, seq)
			item.Prompt.Withdrawn = withdrawn
			f.out.close(item)
		}
	}
}

// outbox collects the changes of one update, and stamps items with the latest event's place and time.
type outbox struct {
	changes []Change
	turn    int
	seq     int64
	now     time.Time
	made    int // made counts the items that the latest event has made.
}

// item makes an item that starts now.
func (o *outbox) item(kind Kind) *Item {
	o.made++
	return &Item{ID: strconv.FormatInt(o.seq, 10) + "." + strconv.Itoa(o.made), Kind: kind, Turn: o.turn, Start: o.now}
}

func (o *outbox) add(op Op, item *Item) { o.changes = append(o.changes, Change{Op: op, Item: item}) }

func (o *outbox) grow(item *Item, text string, late bool) {
	if text != "" {
		o.changes = append(o.changes, Change{Op: Grew, Item: item, Added: text, Late: late})
	}
}

// close ends an item now, unless its end has been set.
func (o *outbox) close(item *Item) {
	item.End = cmp.Or(item.End, o.now)
	o.add(Closed, item)
}
