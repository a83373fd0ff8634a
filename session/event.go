// Package session defines what a session's log holds and what its watchers receive:
// events, deltas, and the errors that callers act on. It has types and no behaviour.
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
	Seq     int64 // gapless from 1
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
	body, err := DecodeBody(head.Type, data)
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

// DecodeBody reads the JSON of a body, given its [Body.Type].
func DecodeBody(typ string, data []byte) (Body, error) {
	if decode, ok := decoders[typ]; ok {
		return decode(data)
	}
	b := Unrecognized{Name: typ, Fields: map[string]json.RawMessage{}}
	err := json.Unmarshal(data, &b.Fields)
	for _, key := range []string{"type", "session", "seq", "time"} {
		delete(b.Fields, key)
	}
	return b, err
}

var decoders = map[string]func([]byte) (Body, error){
	Configured{}.Type():          decode[Configured],
	InstructionsLoaded{}.Type():  decode[InstructionsLoaded],
	InputQueued{}.Type():         decode[InputQueued],
	InputDelivered{}.Type():      decode[InputDelivered],
	InputDropped{}.Type():        decode[InputDropped],
	TurnStarted{}.Type():         decode[TurnStarted],
	TurnParked{}.Type():          decode[TurnParked],
	TurnResumed{}.Type():         decode[TurnResumed],
	CancelRequested{}.Type():     decode[CancelRequested],
	TurnFinished{}.Type():        decode[TurnFinished],
	StepRetried{}.Type():         decode[StepRetried],
	StepFinished{}.Type():        decode[StepFinished],
	ApprovalRequested{}.Type():   decode[ApprovalRequested],
	ApprovalResolved{}.Type():    decode[ApprovalResolved],
	GrantRevoked{}.Type():        decode[GrantRevoked],
	CallStarted{}.Type():         decode[CallStarted],
	CallFinished{}.Type():        decode[CallFinished],
	BackgroundEnded{}.Type():     decode[BackgroundEnded],
	ContextCompacted{}.Type():    decode[ContextCompacted],
	ReasoningDropped{}.Type():    decode[ReasoningDropped],
	ModelSwitched{}.Type():       decode[ModelSwitched],
	AnswerRejected{}.Type():      decode[AnswerRejected],
	CompactionRequested{}.Type(): decode[CompactionRequested],
	ImagesDropped{}.Type():       decode[ImagesDropped],
	DocumentsDropped{}.Type():    decode[DocumentsDropped],
	StepNudged{}.Type():          decode[StepNudged],
	UsageRecorded{}.Type():       decode[UsageRecorded],
	ToolsLoaded{}.Type():         decode[ToolsLoaded],
	ToolsNoted{}.Type():          decode[ToolsNoted],
	Warned{}.Type():              decode[Warned],
	HookFinished{}.Type():        decode[HookFinished],
	FilesChanged{}.Type():        decode[FilesChanged],
	WorkspaceScanned{}.Type():    decode[WorkspaceScanned],
	WorkspaceSurveyed{}.Type():   decode[WorkspaceSurveyed],
	WorkspaceMoved{}.Type():      decode[WorkspaceMoved],
	CheckpointTaken{}.Type():     decode[CheckpointTaken],
	CheckpointSkipped{}.Type():   decode[CheckpointSkipped],
	UndoStarted{}.Type():         decode[UndoStarted],
	UndoFinished{}.Type():        decode[UndoFinished],
	ContextRestored{}.Type():     decode[ContextRestored],
	AgentPrompted{}.Type():       decode[AgentPrompted],
	SandboxOpened{}.Type():       decode[SandboxOpened],
	SandboxClosed{}.Type():       decode[SandboxClosed],
	SandboxDiverged{}.Type():     decode[SandboxDiverged],
	WorkspacePlaced{}.Type():     decode[WorkspacePlaced],
	Forked{}.Type():              decode[Forked],
	Imported{}.Type():            decode[Imported],
}

func decode[B Body](data []byte) (Body, error) {
	var b B
	err := json.Unmarshal(data, &b)
	return b, err
}
