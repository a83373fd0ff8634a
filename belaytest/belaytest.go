// Package belaytest provides a scripted model, for testing programs that are
// built on belay without a network or a key. It depends only on package model.
package belaytest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/model"
)

// Reply is what the model does with one request.
type Reply struct {
	Parts []model.Part
	Stop  model.Stop
	Usage model.Usage

	// Err, if set, fails the stream after its parts.
	Err error

	// Hang keeps the stream open after its parts until it is interrupted.
	Hang bool
}

// Say is a reply of text.
func Say(text string) Reply {
	return Reply{Parts: []model.Part{{Kind: model.Text, Text: text}}}
}

// Call is a reply that calls a tool. It panics if args cannot be encoded as JSON.
func Call(tool string, args any) Reply { return Reply{}.Call(tool, args) }

// Call returns the reply with a call added.
func (r Reply) Call(tool string, args any) Reply {
	input, err := json.Marshal(args)
	if err != nil {
		panic(fmt.Sprintf("belaytest: arguments of %s: %v", tool, err))
	}
	r.Parts = append(slices.Clip(r.Parts), model.Part{Kind: model.Call, Tool: tool, Input: input})
	return r
}

// Model is a [model.Model] that records its requests. It is safe for concurrent use.
type Model struct {
	reply func(*model.Request) Reply

	mu       sync.Mutex
	requests []*model.Request
}

// Script gives the replies in order. It finds its place by counting the
// assistant messages in a request, so every session gets the whole script, and
// a new process carries on where the last one stopped. A reply that leaves no
// message, such as an error that is retried, is given once and then skipped.
func Script(replies ...Reply) *Model {
	spent := make([]atomic.Bool, len(replies))
	return Func(func(req *model.Request) Reply {
		skip := 0
		for _, m := range req.Messages {
			if m.Role == model.RoleAssistant {
				skip++
			}
		}
		for i, r := range replies {
			switch leaves := r.leavesMessage(); {
			case leaves && skip > 0:
				skip--
			case leaves:
				return r
			case skip == 0 && !spent[i].Swap(true):
				return r
			}
		}
		return Reply{Err: errors.New("belaytest: the script has run out of replies")}
	})
}

func (r Reply) leavesMessage() bool {
	if e, ok := errors.AsType[*model.Error](r.Err); ok && (e.Class == model.Unavailable || e.Class == model.RateLimit) {
		return false
	}
	whole := r.Err == nil && !r.Hang
	return slices.ContainsFunc(r.Parts, func(p model.Part) bool {
		saysSomething := p.Kind == model.Text && strings.TrimSpace(p.Text) != ""
		return saysSomething || p.Kind == model.Call && whole
	})
}

// Func computes each reply from its request.
func Func(reply func(*model.Request) Reply) *Model { return &Model{reply: reply} }

// Requests returns the requests so far.
func (m *Model) Requests() []*model.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Stream implements [model.Model].
func (m *Model) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		m.mu.Lock()
		m.requests = append(m.requests, req)
		m.mu.Unlock()

		r := m.reply(req)
		for chunk, err := range model.Reply(model.Done{Stop: r.Stop, Usage: r.Usage}, r.Parts...) {
			if _, last := chunk.(model.Done); last && r.Hang {
				<-ctx.Done()
				chunk, err = nil, ctx.Err()
			} else if last && r.Err != nil {
				chunk, err = nil, r.Err
			}
			if !yield(chunk, err) {
				return
			}
		}
	}
}
