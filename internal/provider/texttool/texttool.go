// Package texttool gives tools to a model that has none of its own. The system
// prompt describes them, the model writes its calls between tags, and results
// come back as user messages.
package texttool

import (
	"context"
	"iter"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// Wrap returns a model that takes tools, and sends inner only text and images.
// It remembers one conversation, so each session should have its own.
func Wrap(inner model.Model) model.Model {
	return &wrapper{inner: inner}
}

type wrapper struct {
	inner   model.Model
	history history
}

func (w *wrapper) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	if provider.HasDocuments(req.Messages) {
		return func(yield func(model.Chunk, error) bool) {
			yield(nil, &model.Error{Class: model.Invalid, Message: "PDFs are not sent to a model that calls tools as text"})
		}
	}
	plain := *req
	plain.System, plain.Tools, plain.Messages = system(req), nil, w.history.convert(req.Messages)
	if len(req.Tools) == 0 {
		return w.inner.Stream(ctx, &plain)
	}
	return func(yield func(model.Chunk, error) bool) {
		r := newReply(req.Tools)
		for chunk, err := range w.inner.Stream(ctx, &plain) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, c := range r.add(chunk) {
				if !yield(c, nil) {
					return
				}
			}
		}
	}
}
