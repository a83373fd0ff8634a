package settings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/session"
)

// Layer is what one source says about the settings. A setting is set if its
// field is not zero, or if the source gave the zero itself, as "--max-steps 0" does.
type Layer struct {
	session.Settings
	Local

	zeros []*Setting // The source gave these a zero.
}

// Of returns the layer that sets the fields which are not zero.
func Of(s session.Settings) Layer { return Layer{Settings: s} }

// Initial returns the layer below all others.
func Initial() (l Layer) {
	for _, s := range Table {
		if s.Initial != "" {
			_ = s.parse(&l, s.Initial) // A test checks the table's own values.
		}
	}
	return l
}

// Find returns the row that has a key, or nil.
func Find(key string) *Setting {
	if i := slices.IndexFunc(Table, func(s *Setting) bool { return s.Key == key }); i >= 0 && key != "" {
		return Table[i]
	}
	return nil
}

// Has reports whether the layer sets a setting.
func (l *Layer) Has(s *Setting) bool {
	return s.field != nil && (!s.isZero(l) || slices.Contains(l.zeros, s))
}

// All yields the settings that the layer sets.
func (l *Layer) All() iter.Seq[*Setting] {
	return func(yield func(*Setting) bool) {
		for _, s := range Table {
			if l.Has(s) && !yield(s) {
				return
			}
		}
	}
}

// mark records that the source has just given the field's value.
func (l *Layer) mark(s *Setting) {
	if s.isZero(l) && !s.nonEmpty {
		l.zeros = append(slices.Clip(l.zeros), s)
	}
}

// Take copies a setting from another layer. If that layer does not set it, neither does this one.
func (l *Layer) Take(s *Setting, from *Layer) {
	s.value(l).Set(s.value(from))
	l.zeros = slices.DeleteFunc(slices.Clone(l.zeros), func(other *Setting) bool { return other == s })
	if from.Has(s) {
		l.mark(s)
	}
}

// Only returns the layer with no settings but those that keep accepts.
func (l Layer) Only(keep func(*Setting) bool) Layer {
	var unset Layer
	for s := range l.All() {
		if !keep(s) {
			l.Take(s, &unset)
		}
	}
	return l
}

// Without returns the layer less the settings that have these keys.
func (l Layer) Without(keys ...string) Layer {
	return l.Only(func(s *Setting) bool { return !slices.Contains(keys, s.Key) })
}

// Over lays the layer over a lower one. If it names another model, the lower layer's values for its own model are dropped.
func (l Layer) Over(lower Layer) Layer {
	if l.Model != "" && lower.Model != "" {
		lower = lower.untie(lower.Model, l.Model)
	}
	for s := range l.All() {
		empties := s.isZero(&l) && s.Stricter != More
		if s.addsUp && !empties {
			s.value(&lower).Set(reflect.ValueOf(Union(s.Texts(&lower), s.Texts(&l))))
		} else {
			lower.Take(s, &l)
		}
	}
	return lower
}

// Within returns the layer with a bound's value wherever that is the stricter.
func (l Layer) Within(bound Layer) Layer {
	for s := range bound.All() {
		if s.Looser(&l, &bound) {
			l.Take(s, &bound)
		}
	}
	return bound.Only(func(s *Setting) bool { return s.Stricter == More }).Over(l)
}

// Switch returns the layer for a change from one model to another, less the values that were meant for the first.
func (l Layer) Switch(from, to string) Layer {
	if from != to {
		l = l.untie(from, to).Without("llama_args") // The arguments may name an adapter for the first model.
	}
	l.Model = to
	return l
}

// untie drops the values that are tied to a model or its provider. A base URL that stayed would get another provider's key.
func (l Layer) untie(from, to string) Layer {
	var changed tie
	if from != to {
		changed = toModel
	}
	if Provider(from) != Provider(to) {
		changed |= toProvider
	}
	return l.Only(func(s *Setting) bool { return s.tie&changed == 0 })
}

// ForAgent drops the values that were meant for another engine. If a model
// is named for the new engine, the layer's model stays, so that its endpoint does.
func (l Layer) ForAgent(named string) Layer {
	if named == "" {
		l = l.Without("model", "base_url", "context_window")
	}
	return l.Only(func(s *Setting) bool { return s.tie&toLoop == 0 })
}

// ForSubagent returns the settings that a subagent inherits from its parent.
func ForSubagent(parent session.Settings) session.Settings {
	return Of(parent).Only(func(s *Setting) bool { return !s.ParentOnly }).Settings
}

// Union returns the texts of two lists, sorted and each once.
func Union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Object returns the members of the layer's JSON object, as a request and the log have it.
// A setting that is unset has no member, and a zero is written out.
func (l Layer) Object() map[string]any {
	object := map[string]any{}
	for s := range l.All() {
		if list, isList := s.Get(&l).([]string); isList && list == nil {
			object[s.Key] = []string{}
		} else {
			object[s.Key] = s.Get(&l)
		}
	}
	return object
}

// Request is like [Layer.Object], but has only the members that a request may have.
func (l Layer) Request() map[string]any {
	object := l.Only(func(s *Setting) bool { return s.Request }).Object()
	for key, value := range object {
		if text, _ := value.(string); Find(key).JSON {
			object[key] = json.RawMessage(cmp.Or(text, "null"))
		}
	}
	return object
}

// FromLog reads an object that [Layer.Object] gave. It passes over the keys of later releases.
func FromLog(object json.RawMessage) (Layer, error) {
	if len(object) == 0 {
		return Layer{}, nil
	}
	return decode(object, false)
}

// FromRequest reads the settings among the members of a request's object.
// A null leaves a setting unset, unless the setting itself is a JSON value.
func FromRequest(object []byte) (Layer, error) { return decode(object, true) }

func decode(object []byte, isRequest bool) (l Layer, _ error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(object, &members); err != nil {
		return l, err
	}
	for key, value := range members {
		s, isNull := Find(strings.ToLower(key)), string(value) == "null"
		switch {
		case s == nil, isRequest && !s.Request, isNull && !s.JSON:
			continue
		case isRequest && s.JSON && !isNull:
			s.value(&l).SetString(string(value))
		default:
			if err := json.Unmarshal(value, s.field(&l)); err != nil {
				return l, fmt.Errorf("%s: %w", s.Key, err)
			}
		}
		l.mark(s)
	}
	return l, nil
}
