package state

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/belay/belay/session"
)

// bodies has the zero value of each event that has a rule, by the event's name.
var bodies = bodiesOf(rules)

func bodiesOf(rules map[reflect.Type]rule) map[string]session.Body {
	found := map[string]session.Body{}
	for typ, r := range rules {
		if r.apply != nil {
			zero := reflect.Zero(typ).Interface().(session.Body)
			found[zero.Type()] = zero
		}
	}
	return found
}

// Bodies returns the zero value of each type of event, in the order of their names.
func Bodies() (all []session.Body) {
	for _, name := range slices.Sorted(maps.Keys(bodies)) {
		all = append(all, bodies[name])
	}
	return all
}

// Decode reads the JSON of an event's body, if the machine knows an event of that name.
func Decode(name string, data []byte) (_ session.Body, known bool, _ error) {
	zero, known := bodies[name]
	if !known {
		return nil, false, nil
	}
	body := reflect.New(reflect.TypeOf(zero))
	err := json.Unmarshal(data, body.Interface())
	return body.Elem().Interface().(session.Body), true, err
}
