package openai

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

const breakpoint = `{"type":"ephemeral"}`

// encoder builds request bodies for Chat Completions.
type encoder struct {
	name, id string
	dialect  dialect
	extra    func(*model.Request) string // extra may be nil.
	body     provider.Body[message]
}

// encode returns the pieces of a request's body.
func (e *encoder) encode(req *model.Request) ([][]byte, error) {
	if e.dialect.noDocuments && provider.HasDocuments(req.Messages) {
		// The request fails as if the server had refused it, so the model is told in the same way.
		return nil, errors.New("the model takes no PDFs")
	}
	head, history, err := e.body.Encode(req, e.buildHead, e.convert)
	return [][]byte{head, history, e.tail(req)}, err
}

// tail closes the body, with the fields that belong to one server.
func (e *encoder) tail(req *model.Request) []byte {
	tail := []byte("]")
	if e.extra != nil {
		tail = append(tail, e.extra(req)...)
	}
	if e.dialect.openRouter && req.Session != "" {
		tail = fmt.Appendf(tail, `,"session_id":%q`, sessionKey(req.Session))
	}
	// For a model that reads no PDFs, OpenRouter would have another company read them, for a fee.
	if e.dialect.openRouter && provider.HasDocuments(req.Messages) {
		tail = append(tail, `,"plugins":[{"id":"file-parser","pdf":{"engine":"native"}}]`...)
	}
	return append(tail, '}')
}

// sessionKey sends a session's requests to the machine that has its cache. It is
// a hash because it may be no longer than 64 characters.
func sessionKey(session string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(session))) }

// concede is a [provider.API.Concede].
func (e *encoder) concede(refusal string) bool {
	if !e.dialect.concede(refusal) {
		return e.body.Concede(refusal)
	}
	e.body.Reset()
	return true
}

func (e *encoder) buildHead(req *model.Request) any {
	wire := request{Model: e.id, Stream: true, StreamOptions: streamOptions{IncludeUsage: !e.dialect.noUsageAsk}}
	if e.dialect.completionCap {
		wire.MaxCompletion = req.MaxOutput
	} else {
		wire.MaxTokens = req.MaxOutput
	}
	switch {
	case e.dialect.openRouter:
		wire.Reasoning.Effort = effort(e.id, req.Thinking)
	case e.dialect.thinkingSwitch && req.Thinking == model.ThinkingOff:
		wire.Thinking = jsontext.Value(`{"type":"disabled"}`)
	default:
		wire.Effort = effort(e.id, req.Thinking)
	}
	for _, t := range req.Tools {
		wire.Tools = append(wire.Tools, tool{Type: "function", Function: function{Name: t.Name, Description: t.Description, Parameters: jsontext.Value(t.Schema)}})
	}
	system := message{Role: "system", Content: req.System}
	if e.dialect.markCache {
		// The request's own mark follows the end of the history, so no message ever changes.
		// The system prompt has a second mark, which outlasts a compaction.
		wire.Cache = jsontext.Value(breakpoint)
		system.Content = []content{{Type: "text", Text: req.System, Cache: jsontext.Value(breakpoint)}}
	}
	if !provider.Blank(req.System) {
		wire.Messages = []message{system}
	}
	return wire
}
