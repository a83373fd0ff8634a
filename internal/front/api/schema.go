package api

import (
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// These stand in for the types that marshal themselves flat.
type (
	anyEvent      struct{}
	approvalEvent struct{}
)

func (anyEvent) Schema(huma.Registry) *huma.Schema { return &huma.Schema{Ref: schemas + "Event"} }

func (approvalEvent) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Ref: schemas + "ApprovalRequestedEvent"}
}

// describeEvents adds a schema for each type of event and for deltas, and two unions: Event, and Update with deltas too.
func describeEvents(r huma.Registry) {
	union := func() *huma.Schema {
		return &huma.Schema{Discriminator: &huma.Discriminator{PropertyName: "type", Mapping: map[string]string{}}}
	}
	event, update := union(), union()
	add := func(name, typ string, s *huma.Schema, unions ...*huma.Schema) {
		s.Properties["type"], s.Required = &huma.Schema{Type: huma.TypeString, Enum: []any{typ}}, append([]string{"type"}, s.Required...)
		r.Map()[name] = s
		for _, u := range unions {
			u.OneOf, u.Discriminator.Mapping[typ] = append(u.OneOf, &huma.Schema{Ref: schemas + name}), schemas+name
		}
	}
	for _, body := range state.Bodies() {
		t := reflect.TypeOf(body)
		add(t.Name()+"Event", body.Type(), eventSchema(r, t), event, update)
	}
	add("Delta", "delta", huma.SchemaFromType(r, reflect.TypeFor[session.Delta]()), update)
	update.Description = "The data of a message in a stream. An event's id is its seq, and a delta has none."
	r.Map()["Event"], r.Map()["Update"] = event, update
}

func eventSchema(r huma.Registry, body reflect.Type) *huma.Schema {
	s := huma.SchemaFromType(r, body)
	for name, property := range s.Properties {
		if property.Type == huma.TypeArray && slices.Contains(s.Required, name) {
			property.Nullable = true // A nil slice is stored as null.
		}
	}
	s.Properties["session"] = &huma.Schema{Type: huma.TypeString}
	s.Properties["seq"] = &huma.Schema{Type: huma.TypeInteger, Format: "int64"}
	s.Properties["time"] = &huma.Schema{Type: huma.TypeString, Format: "date-time"}
	s.Required = append([]string{"session", "seq", "time"}, s.Required...)
	return s
}
