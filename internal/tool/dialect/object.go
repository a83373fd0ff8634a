package dialect

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// object is a JSON object whose fields keep their order and their text, so that numbers stay exact.
type object struct {
	fields  []field
	changed bool
}

type field struct {
	name  string
	value jsontext.Value
}

// parseObject reports false for anything but one whole object in which no name repeats.
func parseObject(text string) (o object, ok bool) {
	dec := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowInvalidUTF8(true))
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return object{}, false
	}
	for dec.PeekKind() == '"' {
		key, err := dec.ReadToken()
		if err != nil {
			return object{}, false
		}
		name := key.String()
		value, err := dec.ReadValue()
		if err != nil {
			return object{}, false
		}
		o.fields = append(o.fields, field{name, value.Clone()})
	}
	if _, err := dec.ReadToken(); err != nil || strings.TrimSpace(text[dec.InputOffset():]) != "" {
		return object{}, false
	}
	return o, true
}

func (o *object) String() string {
	members := make([]string, len(o.fields))
	for i, f := range o.fields {
		members[i] = string(encode(f.name)) + ":" + string(f.value)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// index finds a field under any spelling of its name.
func (o *object) index(name string) int {
	folded := fold(name)
	return slices.IndexFunc(o.fields, func(f field) bool { return fold(f.name) == folded })
}

// get gives nil for a field that is absent.
func (o *object) get(name string) jsontext.Value {
	if i := o.index(name); i >= 0 {
		return o.fields[i].value
	}
	return nil
}

func (o *object) set(name string, value jsontext.Value) {
	o.changed = true
	if i := o.index(name); i >= 0 {
		o.fields[i] = field{name, value}
		return
	}
	o.fields = append(o.fields, field{name, value})
}

func (o *object) drop(names ...string) {
	for _, name := range names {
		if i := o.index(name); i >= 0 {
			o.fields = slices.Delete(o.fields, i, i+1)
			o.changed = true
		}
	}
}

// dropIf drops those of some fields that have a value, which is given as JSON.
func (o *object) dropIf(value string, names ...string) {
	for _, name := range names {
		if string(o.get(name)) == value {
			o.drop(name)
		}
	}
}

// rename gives a field the name to, if it has one of the others. Of two fields
// with different values it is not known which was meant, so both stay.
func (o *object) rename(to string, others ...string) {
	for _, other := range others {
		from := o.index(other)
		if from < 0 {
			continue
		}
		switch present := o.get(to); {
		case present == nil:
			o.fields[from].name = to
			o.changed = true
		case string(present) == string(o.fields[from].value):
			o.drop(other)
		}
	}
}

// text gives a field's value if that is a string.
func (o *object) text(name string) (string, bool) { return unquote(o.get(name)) }

// integer gives a field's value if that is a whole number, in quotes or not.
func (o *object) integer(name string) (int, bool) { return decode[int](asInteger(o.get(name))) }

// unwrap takes the arguments out of an object such as {"arguments": {…}}.
func (o *object) unwrap(schema *shape) {
	if len(o.fields) != 1 || len(schema.Properties) == 0 {
		return
	}
	outer := o.fields[0]
	isWrapper := slices.Contains([]string{"arguments", "args", "parameters", "params", "input"}, outer.name)
	if !isWrapper || schema.Properties[outer.name] != nil {
		return
	}
	if inner, ok := parseArguments(string(outer.value)); ok {
		*o = object{fields: inner.fields, changed: true}
	}
}

func unquote(value jsontext.Value) (string, bool) {
	if value.Kind() != '"' {
		return "", false
	}
	return decode[string](value)
}

func decode[T any](value jsontext.Value) (v T, ok bool) {
	err := json.Unmarshal(value, &v)
	return v, err == nil && value.Kind() != 'n'
}

// encode leaves "<" and "&" as they are, since the model reads its calls again.
func encode[T string | int | float64 | bool](v T) jsontext.Value {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // These types always encode.
	return jsontext.Value(strings.TrimSuffix(b.String(), "\n"))
}

func encodeList(items []jsontext.Value) jsontext.Value {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return jsontext.Value("[" + strings.Join(texts, ",") + "]")
}
