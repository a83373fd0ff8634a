package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

const schemas = "#/components/schemas/"

// huma takes these settings only as globals.
var configureHuma sync.Once

func newAPI(mux *http.ServeMux) huma.API {
	configureHuma.Do(func() { huma.DefaultArrayNullable, huma.NewError = false, humaError })
	registry := huma.NewMapRegistry(schemas, schemaName)
	registry.RegisterTypeAlias(reflect.TypeFor[session.Event](), reflect.TypeFor[anyEvent]())
	registry.RegisterTypeAlias(reflect.TypeFor[wire.Approval](), reflect.TypeFor[approvalEvent]())
	describeSettings(registry)
	return humago.New(mux, huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI:  "3.1.0",
			Info:     &huma.Info{Title: "belay", Version: "1", Description: "The session API. Later versions add routes, fields and event types."},
			Security: []map[string][]string{{"token": {}}},
			Components: &huma.Components{
				Schemas:         registry,
				SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			},
		},
		Formats: huma.DefaultFormats, DefaultFormat: "application/json",
	})
}

// describeSettings adds the settings that a request may have to the schemas that hold them.
func describeSettings(r huma.Registry) {
	for _, t := range []reflect.Type{reflect.TypeFor[wire.Settings](), reflect.TypeFor[wire.Create]()} {
		object := r.Schema(t, false, "")
		for _, s := range settings.Table {
			if !s.Request {
				continue
			}
			property := &huma.Schema{}
			if !s.JSON {
				property = huma.SchemaFromType(r, reflect.TypeOf(s.Get(&settings.Layer{})))
			}
			property.Description = s.Description()
			if s.Stricter != 0 {
				property.Description += ". The server's own setting holds where it is stricter"
			}
			object.Properties[s.Key] = property
		}
		object.PrecomputeMessages()
	}
}

// humaError words huma's own refusals as ours, without the values that it quotes, which may be secrets.
func humaError(status int, detail string, causes ...error) huma.StatusError {
	for i, cause := range causes[:min(len(causes), 5)] {
		if d, ok := errors.AsType[*huma.ErrorDetail](cause); ok && i == 0 {
			detail = d.Location + ": " + d.Message
		} else if ok {
			detail += "; " + d.Location + ": " + d.Message
		}
	}
	if status == http.StatusUnprocessableEntity {
		status = http.StatusBadRequest
	}
	return wire.Refusal(status, detail)
}

// schemaName tells apart the types that have one name in several packages.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	switch {
	case t == reflect.TypeFor[session.Settings]():
		return "SessionSettings"
	case t == reflect.TypeFor[service.Usage]():
		return "SessionUsage"
	case t.PkgPath() == reflect.TypeFor[kit.Kit]().PkgPath() && name != "Kit":
		return "Kit" + name
	case name == "Entry":
		return "Model"
	case name == "PageEntry":
		return "ModelPage"
	case strings.HasPrefix(name, "Page"):
		return strings.TrimPrefix(name, "Page") + "Page"
	}
	return name
}

// document serves the OpenAPI file, with what huma cannot infer from the handlers.
func document(api huma.API) http.Handler {
	spec, registry := api.OpenAPI(), api.OpenAPI().Components.Schemas
	describeEvents(registry)
	spec.Webhooks = map[string]*huma.PathItem{"announcement": {Post: &huma.Operation{
		OperationID: "announcement", Summary: "An approval waits or a turn has ended; signed as Standard Webhooks says",
		RequestBody: &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
			"application/json": {Schema: registry.Schema(reflect.TypeFor[wire.Webhook](), true, "")},
		}},
		Responses: map[string]*huma.Response{"2XX": {Description: "Received; anything else has it sent again"}},
	}}}
	openResponses(spec)

	text := sync.OnceValues(func() ([]byte, error) { return json.MarshalIndent(spec, "", "  ") })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, err := text()
		if err != nil {
			refuse(w, r, wire.ErrorOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data) // The reader may have gone.
	})
}

// openResponses lets all but requests gain fields, so that a generated client outlives an upgrade.
func openResponses(spec *huma.OpenAPI) {
	registry, requests := spec.Components.Schemas, map[*huma.Schema]bool{}
	var mark func(*huma.Schema)
	mark = func(s *huma.Schema) {
		if s == nil || requests[s] {
			return
		}
		requests[s] = true
		mark(registry.SchemaFromRef(s.Ref))
		mark(s.Items)
		for _, property := range s.Properties {
			mark(property)
		}
	}
	for _, path := range spec.Paths {
		if path.Post != nil && path.Post.RequestBody != nil {
			for _, content := range path.Post.RequestBody.Content {
				mark(content.Schema)
			}
		}
	}
	for _, s := range registry.Map() {
		if !requests[s] {
			s.AdditionalProperties = nil
		}
	}
}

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
