// Package session defines what a session's log holds and what its watchers receive:
// events, deltas, and the errors that callers act on. It owns their JSON form, and
// may not depend on how belay makes or stores them.
//
// A field named Note is text for the model, and one named By says who acted.
//
// Later versions add event types and fields, so give every type switch a
// default and name the fields in struct literals.
package session

import (
	"bytes"
	"encoding/json"
	"time"
)

// Update is what a watcher of a session receives: an [Event] or a [Delta].
type Update interface{ update() }

func (Event) update() {}

func (Delta) update() {}

// Event is an entry in a session's log.
type Event struct {
	Session string
	Seq     int64 // Seq counts a session's events from 1, with no gaps.
	Time    time.Time
	Body    Body
}

// Body is what an event says: [TurnStarted], [CallFinished] and so on.
type Body interface {
	// Type is the event's name in JSON, such as "turn.started".
	Type() string
}

type envelope struct {
	Type    string    `json:"type"`
	Session string    `json:"session"`
	Seq     int64     `json:"seq"`
	Time    time.Time `json:"time"`
}

// MarshalJSON gives the event's public form: one flat object with type,
// session, seq and time beside the body's fields.
func (e Event) MarshalJSON() ([]byte, error) {
	head, err := marshal(envelope{e.Body.Type(), e.Session, e.Seq, e.Time})
	if err != nil {
		return nil, err
	}
	body, err := marshal(e.Body)
	if err != nil || len(body) == len("{}") {
		return head, err
	}
	head[len(head)-1] = ','
	return append(head, body[1:]...), nil
}

// marshal leaves "<" and "&" as they are, since logs are full of code.
func marshal(v any) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n")), err
}

// UnmarshalJSON reads the public form.
func (e *Event) UnmarshalJSON(data []byte) error {
	var head envelope
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	body, err := decodeBody(head.Type, data)
	*e = Event{head.Session, head.Seq, head.Time, body}
	return err
}

// Unrecognized is the body of an event whose type is newer than this package.
type Unrecognized struct {
	Name   string
	Fields map[string]json.RawMessage
}

// Type returns the event's type.
func (b Unrecognized) Type() string { return b.Name }

// MarshalJSON gives the fields.
func (b Unrecognized) MarshalJSON() ([]byte, error) { return marshal(b.Fields) }

func decodeBody(typ string, data []byte) (Body, error) {
	if decode, known := decoders[typ]; known {
		return decode(data)
	}
	b := Unrecognized{Name: typ, Fields: map[string]json.RawMessage{}}
	err := json.Unmarshal(data, &b.Fields)
	for _, key := range []string{"type", "session", "seq", "time"} {
		delete(b.Fields, key)
	}
	return b, err
}

func decode[B Body](data []byte) (Body, error) {
	var b B
	err := json.Unmarshal(data, &b)
	return b, err
}
