package native

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// These stop a server that streams without end. No model comes near them.
const (
	maxReplyBytes = 8 << 20
	maxReplyParts = 1000
)

// stream sends one request and gathers the reply.
func (l *Loop) stream(ctx context.Context, c Choice, req *model.Request, show func(session.Delta)) (session.StepFinished, error) {
	began := time.Now()
	var r reply
	for chunk, err := range c.Model.Stream(ctx, req) {
		if err != nil {
			return session.StepFinished{}, err
		}
		if p, ok := chunk.(model.Progress); ok {
			show(progress(p))
			continue
		}
		done, finished := chunk.(model.Done)
		if !finished {
			delta, err := r.add(chunk)
			if err != nil {
				return session.StepFinished{}, err
			}
			show(delta)
			if r.size <= maxReplyBytes && len(r.parts) <= maxReplyParts {
				continue
			}
			done.Stop = model.StopLength
		}
		// Some servers cut a prompt to the size of the window, which leaves no room for a reply.
		filled := c.Window > 0 && promptTokens(done.Usage) >= int64(c.Window)*99/100
		if filled && done.Stop == model.StopLength && r.size == 0 {
			full := &model.Error{Class: model.Overflow, Message: "the prompt left no room for a reply"}
			return session.StepFinished{}, &provider.Billed{Err: full, Usage: done.Usage}
		}
		l.lost.announced = done.ForCalls
		return session.StepFinished{
			Parts: r.finish(), Stop: done.Stop, Usage: c.Price(done.Usage),
			DurationMS: time.Since(began).Milliseconds(),
		}, nil
	}
	return session.StepFinished{}, &model.Error{Class: model.Unavailable, Message: "the model's stream ended before its reply did"}
}

func progress(p model.Progress) session.Delta {
	return session.Delta{Kind: session.DeltaProgress, Phase: session.PhaseDelta, Text: p.Stage, Done: p.Done, Total: p.Total}
}

// reply is a reply in the making.
type reply struct {
	parts []model.Part
	texts [][]byte
	size  int
}

// add takes in a chunk and returns it as a delta.
func (r *reply) add(chunk model.Chunk) (session.Delta, error) {
	var d session.Delta
	var end model.End
	switch c := chunk.(type) {
	case model.Start:
		d.Phase, d.Part = session.PhaseStart, len(r.parts)
		r.parts = append(r.parts, model.Part{Kind: c.Kind, Call: c.Call, Tool: c.Tool})
		r.texts = append(r.texts, nil)
	case model.Delta:
		d.Phase, d.Part, d.Text = session.PhaseDelta, c.Part, c.Text
	case model.End:
		d.Phase, d.Part, end = session.PhaseEnd, c.Part, c
	default:
		return d, fmt.Errorf("the model sent a chunk of type %T", chunk)
	}
	if d.Part < 0 || d.Part >= len(r.parts) {
		return d, fmt.Errorf("the model sent a chunk for part %d, which it had not started", d.Part)
	}
	p := &r.parts[d.Part]
	p.Opaque, p.Signature = p.Opaque+end.Opaque, p.Signature+end.Signature
	r.texts[d.Part] = append(r.texts[d.Part], d.Text...)
	if end.Final != "" {
		r.texts[d.Part] = []byte(end.Final)
	}
	r.size += len(d.Text) + len(end.Final) + len(end.Opaque) + len(end.Signature)
	d.Kind, d.Tool = session.DeltaKind(p.Kind), p.Tool
	return d, nil
}

func (r *reply) finish() []model.Part {
	for i, text := range r.texts {
		r.parts[i].Text = string(text)
	}
	return splitUnopenedThought(r.parts)
}
