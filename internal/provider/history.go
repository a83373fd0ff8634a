package provider

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/belay/belay/model"
)

// History encodes each message of a conversation once, as any number of wire
// messages of type W. Bytes that it has handed out never change, because an
// earlier request may still be sending them.
type History[W any] struct {
	// IDs forgets the calls of messages that leave the history.
	IDs CallIDs

	encoded []byte
	entries []entry
}

type entry struct {
	message *model.Message
	end     int        // its end in encoded
	role    model.Role // the role of its last wire message
}

// Encode returns the wire messages as JSON, each after a comma. It calls convert
// for the messages that are new, in order. convert returns the role that its wire
// messages end with, and gets that back as last with the next message.
func (h *History[W]) Encode(messages []*model.Message, convert func(last model.Role, m *model.Message) ([]W, model.Role)) ([]byte, error) {
	same := 0
	for same < min(len(h.entries), len(messages)) && h.entries[same].message == messages[same] {
		same++
	}
	h.truncate(same)
	for _, m := range messages[same:] {
		clear(h.IDs.step)
		wire, role := convert(h.last().role, m)
		encoded := bytes.NewBuffer(h.encoded)
		for _, w := range wire {
			encoded.WriteByte(',')
			if err := json.MarshalWrite(encoded, w, Lenient); err != nil {
				h.forget(m)
				return nil, err
			}
		}
		h.encoded = encoded.Bytes()
		h.entries = append(h.entries, entry{message: m, end: len(h.encoded), role: role})
	}
	return h.encoded, nil
}

// Reset has every message encoded again, after a change in how that is done.
func (h *History[W]) Reset() { h.truncate(0) }

// truncate keeps the first n entries.
func (h *History[W]) truncate(n int) {
	if n == len(h.entries) {
		return
	}
	for _, dropped := range h.entries[n:] {
		h.forget(dropped.message)
	}
	h.entries = slices.Delete(h.entries, n, len(h.entries))
	// Clipping makes the next append copy, and so leave the dropped bytes alone.
	h.encoded = slices.Clip(h.encoded[:h.last().end])
}

func (h *History[W]) forget(m *model.Message) {
	for _, p := range m.Parts {
		if p.Kind == model.Call {
			h.IDs.forget(p.Call)
		}
	}
}

func (h *History[W]) last() entry {
	if len(h.entries) == 0 {
		return entry{}
	}
	return h.entries[len(h.entries)-1]
}

// Head keeps the encoding of all of a request but its messages.
type Head struct {
	encoded []byte
	of      model.Request
}

// Encode calls encode only if something other than the messages has changed.
func (h *Head) Encode(req *model.Request, encode func(*model.Request) ([]byte, error)) ([]byte, error) {
	if h.encoded != nil && h.of.System == req.System && h.of.MaxOutput == req.MaxOutput &&
		h.of.Thinking == req.Thinking && slices.EqualFunc(h.of.Tools, req.Tools, sameTool) {
		return h.encoded, nil
	}
	encoded, err := encode(req)
	if err != nil {
		return nil, err
	}
	h.encoded, h.of = encoded, *req
	h.of.Tools, h.of.Messages = slices.Clone(req.Tools), nil
	return encoded, nil
}

func sameTool(a, b model.Tool) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
}
