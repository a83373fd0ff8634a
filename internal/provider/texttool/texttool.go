// Package texttool gives tools to a model that has none of its own. The system
// prompt describes them, the model writes its calls between tags, and results
// come back as user messages. The package wraps any model, and knows no wire format.
package texttool

import (
	"context"
	"iter"
	"slices"
	"sync"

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

// history renders each message once, because providers cache by pointer. It
// holds only the messages of the latest request.
type history struct {
	mu      sync.Mutex
	entries []entry
	plain   []*model.Message
}

type entry struct {
	message *model.Message
	end     int // end is where the message's rendering ends in plain.
}

func (h *history) convert(messages []*model.Message) []*model.Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	same, end := 0, 0
	for same < min(len(h.entries), len(messages)) && h.entries[same].message == messages[same] {
		end = h.entries[same].end
		same++
	}
	if same < len(h.entries) {
		h.entries = slices.Delete(h.entries, same, len(h.entries))
		h.plain = slices.Clone(h.plain[:end]) // The inner model may still hold the old slice.
	}
	for _, m := range messages[same:] {
		plain := render(m)
		if n := len(h.plain); n > 0 && h.plain[n-1].Role == plain.Role {
			h.plain = append(h.plain, bridge(plain.Role))
		}
		h.plain = append(h.plain, plain)
		h.entries = append(h.entries, entry{m, len(h.plain)})
	}
	return slices.Clip(h.plain)
}

// bridge goes between two messages of one role, which many chat templates
// refuse. Joining the two would change a message that was already sent.
func bridge(between model.Role) *model.Message {
	if between == model.RoleUser {
		return say(model.RoleAssistant, "Noted.")
	}
	return say(model.RoleUser, "Go on.")
}
