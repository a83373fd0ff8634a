package settings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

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
