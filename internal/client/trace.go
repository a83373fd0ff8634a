package client

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"slices"

	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/view/tracing"
	"github.com/belay/belay/session"
)

// TraceID gives, in hex, the trace of the turn that a turn.started event opens, whether or not it is exported.
func TraceID(started session.Event) string {
	id := tracing.Caller(started).Trace
	return hex.EncodeToString(id[:])
}

// origin gives a prompt that names no caller the process's. A server's own span is not that of its requests.
func (c *Client) origin(p Prompt) session.Origin {
	inherited := c.env.Get("TRACEPARENT")
	if _, ok := tracing.Parse(inherited); ok && p.Origin.Traceparent == "" && p.Settings.Served == "" {
		p.Origin.Traceparent = inherited
	}
	return p.Origin
}

// trace exports the runs that a claim has ended. It is called while the session is still owned.
func (c *Client) trace(ctx context.Context, cl *claim) {
	wish := cl.private.Trace
	k, err := kit.Parse(cl.owner.State().Settings.Kit)
	if err != nil || k.Trace.OwnCollector && wish.Endpoint == "" { // only a request knows where they may go
		return
	}
	collector := tracing.FromEnv(c.env)
	if wish.Endpoint != "" {
		collector = tracing.At(wish.Endpoint, wish.Headers, c.env)
	}
	if collector == nil || cl.owner.State().Settings.Parent != "" { // a subagent's spans go with its parent's
		return
	}
	if served := cl.owner.State().Settings.Served; served == ServedRunner || served == ServedOnce {
		collector.PreferContent()
	}
	collector.NoContent = collector.NoContent || wish.NoContent || k.Trace.NoContent
	spans, err := c.spans(ctx, cl)
	// The spans that were built before a failure are still sent, since their marks have moved.
	sendErr := collector.Send(ctx, spans)
	if err = cmp.Or(err, sendErr); err != nil {
		c.opts.Warn(c.redactor.Text(fmt.Sprintf("the trace of session %s was not exported: %v", cl.id, err)))
	}
}

// traceMark is how far a log has been exported. It moves before the spans go, so that none goes twice.
const traceMark = "trace"

func (c *Client) spans(ctx context.Context, cl *claim) (_ []*tracing.Span, err error) {
	s := cl.owner.State()
	log := tracing.Log{Model: s.Settings.Model, System: s.System}
	if log.Sent, err = c.store.Advance(ctx, cl.id, traceMark, s.Seq); err != nil {
		return nil, err
	}
	if log.Events, err = c.untraced(ctx, cl, log.Sent); err != nil {
		return nil, err
	}
	opts := tracing.Options{Agent: cmp.Or(cl.private.Trace.Agent, s.Settings.Agent, "belay"), Session: cl.private.Trace.Session, Skills: skillNames(s.Settings)}
	opts.Child = func(id string) tracing.Log {
		child, childErr := c.childLog(ctx, id)
		err = cmp.Or(err, childErr)
		return child
	}
	spans := tracing.Project(log, opts)
	return spans, err
}

// untraced reads what a claim has recorded. For a turn that it carried on, it
// reads back to the start, and through the turns that this was queued behind,
// whose owner may have died with their spans. Older turns are never sent: they
// ran with tracing off, or for another collector.
func (c *Client) untraced(ctx context.Context, cl *claim, sent int64) ([]session.Event, error) {
	if s := cl.owner.State(); s.Settings.Served == ServedRunner && cl.from > cl.found.seq {
		return c.between(ctx, cl.id, cl.from, s.Seq) // the turn that it abandoned was another request's, with its own choices
	}
	events, err := c.between(ctx, cl.id, cl.found.seq, cl.owner.State().Seq)
	if err != nil || !cl.found.open {
		return events, err
	}
	for upTo, stride := cl.found.seq, int64(64); upTo > 0; upTo, stride = upTo-stride, 2*stride {
		earlier, err := c.between(ctx, cl.id, max(0, upTo-stride), upTo)
		if err != nil {
			return nil, err
		}
		for i, e := range slices.Backward(earlier) {
			if b, ok := e.Body.(session.TurnStarted); ok && (b.Input == 0 || e.Seq <= sent) {
				return append(earlier[i:], events...), nil
			}
		}
		events = append(earlier, events...)
	}
	return events, nil
}

func (c *Client) childLog(ctx context.Context, id string) (log tracing.Log, err error) {
	if log.Events, err = c.between(ctx, id, 0, math.MaxInt64); err == nil && len(log.Events) > 0 {
		log.Sent, err = c.store.Advance(ctx, id, traceMark, log.Events[len(log.Events)-1].Seq)
	}
	if err != nil {
		return tracing.Log{}, err
	}
	return log, nil
}

// between reads the events after one seq, up to and with another.
func (c *Client) between(ctx context.Context, id string, after, upTo int64) (events []session.Event, _ error) {
	for e, err := range store.Events(ctx, c.store, id, after) {
		if err != nil || e.Seq > upTo {
			return events, err
		}
		events = append(events, e)
	}
	return events, nil
}

// skillNames lists the skills that a session has brought or asked for.
func skillNames(s session.Settings) []string {
	k, _ := kit.Parse(s.Kit) // wiring reports a kit that is damaged
	names := slices.Clone(s.Skills)
	for _, skill := range k.Skills {
		names = append(names, skill.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
