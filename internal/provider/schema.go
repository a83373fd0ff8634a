package provider

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Schema adapts a tool's schema to what strict servers demand: a plain
// object at the root, properties on every object and items on every array. The
// result may allow more than the original, against which calls are checked.
func Schema(schema []byte) (jsontext.Value, error) {
	if len(schema) == 0 || string(schema) == "null" || string(schema) == "true" {
		schema = []byte("{}")
	}
	normal := NormalObject(schema)
	if normal == nil {
		return nil, errors.New("it is not a JSON object")
	}
	root := members(normal)
	root = root.resolve(root)
	properties := members(root.get("properties"))
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		for _, branch := range members(root.get(keyword)) {
			properties.addMissing(members(root.resolve(members(branch.value)).get("properties")))
		}
	}
	root = slices.DeleteFunc(root, func(m member) bool {
		return slices.Contains([]string{"anyOf", "oneOf", "allOf", "enum", "not"}, m.name)
	})
	root.set("type", jsontext.Value(`"object"`))
	root.set("properties", properties.encode('{'))
	return complete(root.encode('{')), nil
}

// resolve replaces the $ref of a schema with the keywords of the definition in the root that it names.
func (o object) resolve(schema object) object {
	ref, _ := jsontext.AppendUnquote(nil, schema.get("$ref"))
	for _, place := range []string{"$defs", "definitions"} {
		name, local := strings.CutPrefix(string(ref), "#/"+place+"/")
		if definition := members(o.get(place)).get(name); local && definition.Kind() == '{' {
			schema = slices.Delete(slices.Clone(schema), schema.index("$ref"), schema.index("$ref")+1)
			schema.addMissing(members(definition))
		}
	}
	return schema
}

func (o *object) addMissing(others object) {
	for _, m := range others {
		if o.index(m.name) < 0 {
			*o = append(*o, m)
		}
	}
}

// outdated reports whether a keyword has a value that only the first drafts of
// JSON Schema allowed, or none did. One such keyword in one tool gets every request refused.
func outdated(m member) bool {
	kind := m.value.Kind()
	switch m.name {
	case "required", "enum":
		return kind != '['
	case "exclusiveMinimum", "exclusiveMaximum":
		return kind != '0'
	case "description", "title", "format", "pattern":
		return kind != '"'
	}
	return false
}

// complete adds the missing keywords to a schema, or to each schema in a list, and takes out outdated
// keywords. It follows only keywords that hold schemas, so defaults and examples stay as they are.
func complete(schema jsontext.Value) jsontext.Value {
	if schema.Kind() != '{' {
		return completeEach(schema)
	}
	o := slices.DeleteFunc(members(schema), outdated)
	if tuple := o.get("items"); tuple.Kind() == '[' && len(members(tuple)) > 0 {
		o.set("items", object{{"anyOf", tuple}}.encode('{'))
	}
	for i, m := range o {
		switch m.name {
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			o[i].value = completeEach(m.value)
		case "items", "prefixItems", "additionalProperties", "contains", "anyOf", "oneOf", "allOf", "not", "if", "then", "else":
			o[i].value = complete(m.value)
		}
	}
	// The type is a name or a list of names.
	if bytes.Contains(o.get("type"), []byte(`"object"`)) && o.get("properties").Kind() != '{' {
		o.set("properties", jsontext.Value("{}"))
	}
	if bytes.Contains(o.get("type"), []byte(`"array"`)) && o.get("items").Kind() != '{' {
		o.set("items", jsontext.Value("{}"))
	}
	return o.encode('{')
}

func completeEach(schemas jsontext.Value) jsontext.Value {
	o := members(schemas)
	if len(o) == 0 {
		return schemas
	}
	for i, m := range o {
		o[i].value = complete(m.value)
	}
	return o.encode(schemas.Kind())
}

// object is a JSON object or array in its original order, which matters because
// models write arguments in the order of the properties.
type object []member

type member struct {
	name  string // name is empty in an array.
	value jsontext.Value
}

// members splits a valid object or array. Any other value has no members.
func members(v jsontext.Value) object {
	if v.Kind() != '{' && v.Kind() != '[' {
		return nil
	}
	var o object
	d := jsontext.NewDecoder(bytes.NewBuffer(v), Lenient)
	_, _ = d.ReadToken()
	for {
		var name string
		value, err := d.ReadValue()
		if err == nil && v.Kind() == '{' {
			unquoted, _ := jsontext.AppendUnquote(nil, value)
			name = string(unquoted)
			value, err = d.ReadValue()
		}
		if err != nil { // The closing bracket is not a value.
			return o
		}
		o = append(o, member{name, value.Clone()})
	}
}

func (o object) get(name string) jsontext.Value {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o *object) set(name string, value jsontext.Value) {
	if i := o.index(name); i >= 0 {
		(*o)[i].value = value
		return
	}
	*o = append(*o, member{name, value})
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

func (o object) encode(kind jsontext.Kind) jsontext.Value {
	out := []byte{byte(kind)}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		if kind == '{' {
			out, _ = jsontext.AppendQuote(out, m.name)
			out = append(out, ':')
		}
		out = append(out, m.value...)
	}
	if kind == '{' {
		return append(out, '}')
	}
	return append(out, ']')
}
