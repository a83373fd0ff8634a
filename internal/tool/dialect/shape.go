package dialect

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// shape is the part of a JSON Schema that says what kind of value goes where.
type shape struct {
	Type       jsontext.Value    `json:"type"`
	Properties map[string]*shape `json:"properties"`
	Additional jsontext.Value    `json:"additionalProperties"`
	Items      *shape            `json:"items"`
	AnyOf      []*shape          `json:"anyOf"`
	Enum       []jsontext.Value  `json:"enum"`
	Pattern    string            `json:"pattern"`
	Required   jsontext.Value    `json:"required"`
}

// sole gives the one type, besides null, that a value may have, and the shape that describes it.
func (s *shape) sole() (string, *shape) {
	if s == nil {
		return "", nil
	}
	if name, ok := unquote(s.Type); ok {
		return name, s
	}
	if names, ok := decode[[]string](s.Type); ok {
		name, _ := only(names, func(name string) bool { return name != "null" })
		return name, s
	}
	branch, _ := only(s.AnyOf, func(branch *shape) bool { return branch == nil || string(branch.Type) != `"null"` })
	return branch.sole()
}

// maxFields bounds the objects that are fitted. A larger object is data, and its fields would each be compared with all the others.
const maxFields = 200

// fitObject gives fields their declared spelling and type, and drops empty ones that the schema would refuse.
func (s *shape) fitObject(o *object) {
	if len(o.fields) > maxFields {
		return
	}
	isClosed := string(s.Additional) == "false"
	for _, f := range slices.Clone(o.fields) {
		if _, isDeclared := s.Properties[f.name]; isDeclared {
			continue
		}
		name, isMisspelt := only(slices.Collect(maps.Keys(s.Properties)), func(name string) bool { return fold(name) == fold(f.name) })
		at := slices.IndexFunc(o.fields, func(other field) bool { return other.name == f.name })
		isTaken := slices.ContainsFunc(o.fields, func(other field) bool { return other.name == name })
		saysNothing := f.value.Kind() == 'n' || string(f.value) == `""`
		switch {
		case isMisspelt && !isTaken:
			o.fields[at].name = name
			o.changed = true
		case isClosed && saysNothing:
			o.fields = slices.Delete(o.fields, at, at+1)
			o.changed = true
		}
	}
	s.dropBlanks(o)
	for i, f := range o.fields {
		if fitted := s.Properties[f.name].fit(f.value); string(fitted) != string(f.value) {
			o.fields[i].value = fitted
			o.changed = true
		}
	}
}

// dropBlanks leaves out the optional fields that a model has filled with an empty string which they cannot hold.
func (s *shape) dropBlanks(o *object) {
	before := len(o.fields)
	o.fields = slices.DeleteFunc(o.fields, func(f field) bool {
		if string(f.value) != `""` || !s.Properties[f.name].refusesBlank() {
			return false
		}
		required, _ := decode[[]string](s.Required)
		return !slices.Contains(required, f.name)
	})
	o.changed = o.changed || len(o.fields) < before
}

func (s *shape) refusesBlank() bool {
	kind, s := s.sole()
	if kind != "string" {
		return kind != ""
	}
	if len(s.Enum) > 0 {
		return !slices.ContainsFunc(s.Enum, func(choice jsontext.Value) bool { return string(choice) == `""` })
	}
	matches, err := regexp.MatchString(s.Pattern, "")
	return err == nil && !matches
}

// fit gives a value in the one type that the shape allows, or else as it is.
func (s *shape) fit(value jsontext.Value) jsontext.Value {
	switch kind, s := s.sole(); kind {
	case "integer":
		return asInteger(value)
	case "number":
		return asNumber(value)
	case "boolean":
		return asBoolean(value)
	case "string":
		return s.fitString(value)
	case "array":
		return s.fitList(value)
	case "object":
		o, ok := parseArguments(string(value))
		if !ok {
			return value
		}
		s.fitObject(&o)
		if o.changed {
			return jsontext.Value(o.String())
		}
	}
	return value
}

func (s *shape) fitString(value jsontext.Value) jsontext.Value {
	if value.Kind() == '0' {
		value = encode(string(value))
	}
	if len(s.Enum) == 0 {
		return value
	}
	text, _ := unquote(value)
	choice, ok := only(s.Enum, func(choice jsontext.Value) bool {
		name, isText := unquote(choice)
		return isText && strings.EqualFold(spaces.Replace(name), spaces.Replace(text))
	})
	if ok && value.Kind() == '"' {
		return choice
	}
	return value
}

// spaces makes "in progress" and "in-progress" into "in_progress".
var spaces = strings.NewReplacer(" ", "_", "-", "_")

func (s *shape) fitList(value jsontext.Value) jsontext.Value {
	list := value
	text, isText := unquote(value)
	text = strings.TrimSpace(text)
	switch {
	case value.Kind() == 'n', isText && text == "":
		return value
	case strings.HasPrefix(text, "["):
		list = jsontext.Value(text)
	case strings.Contains(text, ","):
		return value // The text may be one item or several.
	case value.Kind() != '[':
		list = encodeList([]jsontext.Value{value})
	}
	items, ok := decode[[]jsontext.Value](list)
	if !ok {
		return value
	}
	changed := false
	for i, item := range items {
		items[i] = s.Items.fit(item)
		changed = changed || string(items[i]) != string(item)
	}
	if changed {
		return encodeList(items)
	}
	return list
}

func asNumber(value jsontext.Value) jsontext.Value {
	text, _ := unquote(value)
	if number := jsontext.Value(strings.TrimSpace(text)); number.Kind() == '0' && number.IsValid() {
		return number
	}
	return value
}

// asInteger works on the digits, since a float would round a large ID.
func asInteger(value jsontext.Value) jsontext.Value {
	number := asNumber(value)
	whole, fraction, _ := strings.Cut(string(number), ".")
	if number.Kind() != '0' || strings.Trim(fraction, "0") != "" {
		return value
	}
	return jsontext.Value(whole)
}

func asBoolean(value jsontext.Value) jsontext.Value {
	text, isText := unquote(value)
	if !isText {
		text = string(value)
	}
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "1":
		return encode(true)
	case "false", "0":
		return encode(false)
	}
	return value
}
