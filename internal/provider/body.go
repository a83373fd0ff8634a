package provider

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/model"
)

// Body encodes the body of each request of one conversation: a head, which is all but the history, and
// then the history as wire messages of type W. It encodes each message once, and the head only when the
// head changes. Bytes that it has handed out never change, because an earlier request may still be sending them.
type Body[W any] struct {
	// IDs forgets the calls of messages that leave the history.
	IDs CallIDs

	head    []byte
	headOf  model.Request
	history []byte // Each wire message in history follows a comma.
	entries []entry
}

type entry struct {
	message *model.Message
	start   int // start is where the message's wire messages start in history.
}

// Encode returns a request's head and history, which the caller follows with the end of a list and of an object.
//
// buildHead gets the request with its tools' schemas adapted by [Schema], and returns a value whose last field is
// the list of messages. convert gets each message that is new, in order, with the role of the message before it.
func (b *Body[W]) Encode(req *model.Request, buildHead func(*model.Request) any, convert func(last model.Role, m *model.Message) []W) (head, history []byte, err error) {
	if err := b.encodeHead(req, buildHead); err != nil {
		return nil, nil, err
	}
	same := 0
	for same < min(len(b.entries), len(req.Messages)) && b.entries[same].message == req.Messages[same] {
		same++
	}
	b.truncate(same)
	for _, m := range req.Messages[same:] {
		clear(b.IDs.step)
		var last model.Role
		if n := len(b.entries); n > 0 {
			last = b.entries[n-1].message.Role
		}
		encoded := bytes.NewBuffer(b.history)
		for _, wire := range convert(last, m) {
			encoded.WriteByte(',')
			if err := json.MarshalWrite(encoded, wire, Lenient); err != nil {
				b.IDs.forget(m)
				return nil, nil, err
			}
		}
		b.entries = append(b.entries, entry{message: m, start: len(b.history)})
		b.history = encoded.Bytes()
	}
	if bytes.HasSuffix(b.head, []byte("[")) {
		return b.head, bytes.TrimPrefix(b.history, []byte(",")), nil
	}
	return b.head, b.history, nil
}

func (b *Body[W]) encodeHead(req *model.Request, build func(*model.Request) any) error {
	sameSettings := b.headOf.MaxOutput == req.MaxOutput && b.headOf.Thinking == req.Thinking
	if b.head != nil && sameSettings && b.headOf.System == req.System && slices.EqualFunc(b.headOf.Tools, req.Tools, sameTool) {
		return nil
	}
	adapted := *req
	adapted.Tools = slices.Clone(req.Tools)
	for i, t := range req.Tools {
		schema, err := Schema(t.Schema)
		if err != nil {
			return fmt.Errorf("the schema of tool %s: %w", t.Name, err)
		}
		adapted.Tools[i].Schema = []byte(schema)
	}
	head, err := json.Marshal(build(&adapted), Lenient)
	if err != nil {
		return err
	}
	b.head = bytes.TrimSuffix(head, []byte("]}"))
	b.headOf = model.Request{System: req.System, Tools: slices.Clone(req.Tools), MaxOutput: req.MaxOutput, Thinking: req.Thinking}
	return nil
}

func sameTool(a, b model.Tool) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
}

// Reset has everything encoded again, after a change in the way of encoding.
func (b *Body[W]) Reset() {
	b.head = nil
	b.truncate(0)
}

// truncate keeps the first n entries.
func (b *Body[W]) truncate(n int) {
	if n == len(b.entries) {
		return
	}
	for _, dropped := range b.entries[n:] {
		b.IDs.forget(dropped.message)
	}
	// Clipping makes the next append copy, and so leave the dropped bytes alone.
	b.history = slices.Clip(b.history[:b.entries[n].start])
	b.entries = slices.Delete(b.entries, n, len(b.entries))
}

// FromLastReply returns the length of the history from the comma before
// the last assistant message that is sent, or 0 if no such message is sent.
func (b *Body[W]) FromLastReply() int {
	end := len(b.history)
	for _, e := range slices.Backward(b.entries) {
		if e.message.Role == model.RoleAssistant && e.start < end {
			return len(b.history) - e.start
		}
		end = e.start
	}
	return 0
}

// Text joins the texts of a message, without its reasoning.
func Text(m *model.Message, separator string) string {
	var texts []string
	for _, p := range m.Parts {
		if p.Kind == model.Text {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, separator)
}

// Blank reports whether a text holds only white space, which most servers refuse.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// HasDocuments reports whether any of the messages holds a PDF.
func HasDocuments(messages []*model.Message) bool {
	return slices.ContainsFunc(messages, func(m *model.Message) bool {
		return slices.ContainsFunc(m.Results, func(r model.Result) bool { return len(r.Documents) > 0 })
	})
}

// Lenient keeps what a tool printed or a server sent from failing a request.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// NormalObject returns raw with one fixed spacing and escaping, or nil if raw is not a JSON object.
// A trip through the log may change both, and a request must have the same bytes after a restart.
func NormalObject(raw []byte) jsontext.Value {
	value := jsontext.Value(raw).Clone()
	if value.Kind() != '{' || value.Format(Lenient) != nil {
		return nil
	}
	return value
}

// Arguments is [NormalObject] for a call's input, which must go back as an object whatever the model wrote.
func Arguments(input []byte) jsontext.Value {
	if value := NormalObject(input); value != nil {
		return value
	}
	return jsontext.Value("{}")
}
