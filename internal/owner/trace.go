package owner

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/view/tracing"
	"github.com/belay/belay/session"
)

// Trace says where a run's spans go. The zero value leaves that to the environment.
type Trace struct {
	Endpoint  string // This is the collector's whole URL.
	Headers   map[string]string
	NoContent bool
	Agent     string // The spans give the agent this name, by default belay.
	Session   string // The spans give the session this name, by default its ID.
}

// Origin puts a prompt that names no span under the process's span, unless the prompt is a request to a server.
func (o *Owner) Origin(p Prompt) session.Origin {
	inherited := o.Env.Get("TRACEPARENT")
	if _, ok := tracing.Parse(inherited); ok && p.Origin.Traceparent == "" && p.Settings.Served == "" {
		p.Origin.Traceparent = inherited
	}
	return p.Origin
}

// trace exports the runs that a claim has ended. It is called while the session is still owned.
func (cl *Claim) trace(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	wish := cl.private.Trace
	k, err := kit.Parse(cl.log.State().Settings.Kit)
	if err != nil || k.Trace.OwnCollector && wish.Endpoint == "" { // Only a request knows where the spans may go.
		return
	}
	collector := tracing.FromEnv(cl.owner.Env)
	if wish.Endpoint != "" {
		collector = tracing.At(wish.Endpoint, wish.Headers, cl.owner.Env)
	}
	if collector == nil || cl.log.State().Settings.Parent != "" { // A subagent's spans go with its parent's.
		return
	}
	if served := cl.log.State().Settings.Served; served == store.ServedRunner || served == store.ServedOnce {
		collector.PreferContent()
	}
	collector.NoContent = collector.NoContent || wish.NoContent || k.Trace.NoContent
	spans, err := cl.spans(ctx)
	// The spans that were built before a failure are still sent, since their marks have moved.
	sendErr := collector.Send(ctx, spans)
	if err = cmp.Or(err, sendErr); err != nil {
		cl.owner.Registry.Warn(cl.owner.Registry.Redactor.Text(fmt.Sprintf("the trace of session %s was not exported: %v", cl.ID, err)))
	}
}

// traceMark is how far a log has been exported. It moves before the spans go, so that none goes twice.
const traceMark = "trace"

func (cl *Claim) spans(ctx context.Context) (_ []*tracing.Span, err error) {
	s, db := cl.log.State(), cl.owner.Registry.Store
	log := tracing.Log{Model: s.Settings.Model, System: s.System}
	if log.Sent, err = db.Advance(ctx, cl.ID, traceMark, s.Seq); err != nil {
		return nil, err
	}
	if log.Events, err = cl.untraced(ctx, log.Sent); err != nil {
		return nil, err
	}
	opts := tracing.Options{Agent: cmp.Or(cl.private.Trace.Agent, s.Settings.Agent, "belay"), Session: cl.private.Trace.Session, Skills: skillNames(s.Settings)}
	opts.Child = func(id string) tracing.Log {
		child, childErr := childLog(ctx, db, id)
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
func (cl *Claim) untraced(ctx context.Context, sent int64) ([]session.Event, error) {
	db := cl.owner.Registry.Store
	if s := cl.log.State(); s.Settings.Served == store.ServedRunner && cl.From > cl.foundSeq {
		return between(ctx, db, cl.ID, cl.From, s.Seq) // The abandoned turn was another request's, with its own choices.
	}
	events, err := between(ctx, db, cl.ID, cl.foundSeq, cl.Seq())
	if err != nil || !cl.foundOpen {
		return events, err
	}
	for upTo, stride := cl.foundSeq, int64(64); upTo > 0; upTo, stride = upTo-stride, 2*stride {
		earlier, err := between(ctx, db, cl.ID, max(0, upTo-stride), upTo)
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

func childLog(ctx context.Context, db store.Store, id string) (log tracing.Log, err error) {
	if log.Events, err = between(ctx, db, id, 0, math.MaxInt64); err == nil && len(log.Events) > 0 {
		log.Sent, err = db.Advance(ctx, id, traceMark, log.Events[len(log.Events)-1].Seq)
	}
	if err != nil {
		return tracing.Log{}, err
	}
	return log, nil
}

// between reads the events after one seq, up to and with another.
func between(ctx context.Context, db store.Log, id string, after, upTo int64) (events []session.Event, _ error) {
	for e, err := range store.Events(ctx, db, id, after) {
		if err != nil || e.Seq > upTo {
			return events, err
		}
		events = append(events, e)
	}
	return events, nil
}

// skillNames lists the skills that a session has brought or asked for.
func skillNames(s session.Settings) []string {
	k, _ := kit.Parse(s.Kit) // A damaged kit is reported when the parts are made.
	names := slices.Clone(s.Skills)
	for _, skill := range k.Skills {
		names = append(names, skill.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
