package dialect

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/belay/belay/internal/tool"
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

// dropIf drops each named field that has the value, which is given as JSON.
func (o *object) dropIf(value string, names ...string) {
	for _, name := range names {
		if string(o.get(name)) == value {
			o.drop(name)
		}
	}
}

// rename renames a field that has one of the other names. If two such fields have
// different values, it is not known which was meant, so both stay.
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
func encode[T string | int | float64 | bool](v T) jsontext.Value { return tool.EncodeJSON(v) }

func encodeList(items []jsontext.Value) jsontext.Value {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return jsontext.Value("[" + strings.Join(texts, ",") + "]")
}

// maxLayers bounds how many times over arguments may have been encoded or wrapped.
const maxLayers = 4

// maxBrackets bounds the nesting of text that is mended, since hujson recurses with no limit.
const maxBrackets = 10_000

// parseArguments finds the object in the text of a call's arguments. It never completes
// text that was cut off, since half of a command or a file is not what was meant.
func parseArguments(text string) (args object, ok bool) {
	if text = strings.TrimSpace(text); text == "" {
		return object{}, true
	}
	for layer := range maxLayers {
		if args, ok = parseObject(text); ok {
			args.changed = layer > 0
			return args, true
		}
		if text, ok = peel(text); !ok {
			break
		}
	}
	return object{}, false
}

// peel takes one layer off text that is not an object as it stands.
func peel(text string) (inner string, ok bool) {
	if inner, ok := unquote(jsontext.Value(text)); ok {
		return strings.TrimSpace(inner), true
	}
	if items, ok := decode[[]jsontext.Value](jsontext.Value(text)); ok && len(items) == 1 {
		return string(items[0]), true
	}
	if fenced, ok := strings.CutPrefix(text, "```"); ok {
		inner, isClosed := strings.CutSuffix(strings.TrimPrefix(fenced, "json"), "```")
		return strings.TrimSpace(inner), isClosed
	}
	// Some servers stream an empty object first, and then the arguments.
	if rest, ok := strings.CutPrefix(text, "{}"); ok {
		return strings.TrimSpace(rest), true
	}
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return "", false
	}
	standard, err := hujson.Standardize([]byte(escapeControls(text)))
	return strings.TrimSpace(string(standard)), err == nil
}

// escapeControls escapes the line ends and tabs that stand as they are within strings.
func escapeControls(text string) string {
	var out strings.Builder
	inString, afterBackslash := false, false
	for _, c := range []byte(text) {
		if inString && !afterBackslash && c < ' ' {
			fmt.Fprintf(&out, `\u%04x`, c)
			continue
		}
		out.WriteByte(c)
		if c == '"' && !afterBackslash {
			inString = !inString
		}
		afterBackslash = inString && c == '\\' && !afterBackslash
	}
	return out.String()
}
