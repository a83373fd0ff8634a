package native

import (
	"slices"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// repair takes something that a provider may have refused out of the context.
type repair interface {
	state.Command
	session.Body
}

// repairs holds the repairs of one request. Each is only a guess at why the request was refused, so none is
// recorded until the provider has accepted the request. A repair that did not help thus loses nothing.
type repairs struct {
	turn    engine.Log
	onTrial []repair
	err     error // This is set if a repair could not be recorded.
}

// state gives the turn's state as it would be with the repairs.
func (r *repairs) state() state.State {
	s := r.turn.State()
	for _, repair := range r.onTrial {
		s = after(s, repair)
	}
	return s
}

// add puts on trial the first candidate that changes the context, and reports whether there was one.
func (r *repairs) add(candidates ...repair) bool {
	s := r.state()
	for _, repair := range candidates {
		if !slices.Equal(after(s, repair).Messages, s.Messages) {
			r.onTrial = append(r.onTrial, repair)
			return true
		}
	}
	return false
}

// keep records the repairs that are on trial.
func (r *repairs) keep() {
	for _, repair := range r.onTrial {
		if r.err == nil {
			r.err = r.turn.Record(repair)
		}
	}
	r.onTrial = nil
}

// repairsFor gives the repairs that may mend a refusal, the likeliest first.
func repairsFor(e *model.Error, a attempt) []repair {
	images, documents := session.ImagesDropped{Reason: e.Message}, dropDocuments(e.Message)
	switch {
	case e.Class == model.BadImage && a.untriedDocuments(): // Servers refuse a PDF by listing the types that they do take.
		return []repair{documents}
	case e.Class == model.BadImage:
		return []repair{images, documents}
	case e.Class == model.BadReasoning:
		return []repair{session.ReasoningDropped{Reason: e.Message}}
	case e.Class != model.Invalid:
		return nil
	// No two servers word these refusals alike, so what is new in the request is the suspect.
	case a.suspectsImages() && !a.untriedDocuments():
		return []repair{images}
	case provider.HasDocuments(a.req.Messages):
		return []repair{documents}
	}
	return nil
}

// untriedDocuments reports whether the request holds a PDF that its model has not yet replied to.
func (a attempt) untriedDocuments() bool {
	return provider.HasDocuments(since(a.req.Messages, a.isOwnReply))
}

// suspectsImages reports whether the model has replied before, and images have been added since.
func (a attempt) suspectsImages() bool {
	return slices.ContainsFunc(a.req.Messages, a.isOwnReply) && slices.ContainsFunc(since(a.req.Messages, a.isOwnReply), hasImages)
}

func (a attempt) isOwnReply(m *model.Message) bool { return isReply(m) && m.Model == a.choice.Name }

func hasImages(m *model.Message) bool {
	return len(m.Images) > 0 || slices.ContainsFunc(m.Results, func(r model.Result) bool { return len(r.Images) > 0 })
}
