package files

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// jsonStyle is how a notebook is laid out, so that what is added to it looks like the rest.
// A depth counts from the notebook's own object: its list of cells is at 1, a cell at 2 and its source at 3.
type jsonStyle struct {
	newline, indent string // Both are empty in a notebook of one line.
	colon           string // What follows a colon.
	escapes         bool   // Characters beyond ASCII are escaped.
}

func styleOf(b *notebook, text string) jsonStyle {
	first := b.tree.Value.(*hujson.Object).Members[0]
	s := jsonStyle{colon: string(first.Value.BeforeExtra)}
	if before := string(first.Name.BeforeExtra); strings.Contains(before, "\n") {
		s.newline, s.indent = usualEnding(before, "\n"), before[strings.LastIndexByte(before, '\n')+1:]
	}
	isASCII := func(s string) bool { return len(s) == utf8.RuneCountInString(s) }
	s.escapes = isASCII(text) && slices.ContainsFunc(b.cells, func(c cell) bool { return !isASCII(c.source) })
	return s
}

func (s jsonStyle) lineStart(depth int) hujson.Extra {
	return hujson.Extra(s.newline + strings.Repeat(s.indent, depth))
}

func (s jsonStyle) quote(text string) hujson.Literal {
	quoted, _ := jsontext.AppendQuote(nil, text) // It mends invalid UTF-8, which is its only error.
	if !s.escapes {
		return quoted
	}
	return hujson.Literal(asEscapes(string(quoted)))
}

// fill gives a list other elements. Each is set off as the one that was in its place, or as the last.
func (s jsonStyle) fill(list *hujson.Array, elements []hujson.Value, depth int) {
	for i := range elements {
		elements[i].BeforeExtra, elements[i].AfterExtra = s.lineStart(depth+1), nil
		if len(list.Elements) > 0 {
			elements[i].BeforeExtra = list.Elements[min(i, len(list.Elements)-1)].BeforeExtra
		}
		if i < min(len(elements), len(list.Elements))-1 {
			elements[i].AfterExtra = list.Elements[i].AfterExtra
		}
	}
	if len(elements) == 0 {
		list.AfterExtra = nil
	} else if len(list.Elements) == 0 {
		list.AfterExtra = s.lineStart(depth)
	}
	list.Elements = elements
}

// setSource keeps the form that a source has, one string or a list of lines, and the escapes of the lines that stay.
func (s jsonStyle) setSource(source *hujson.Value, text string) {
	list, isList := source.Value.(*hujson.Array)
	if !isList {
		source.Value = s.quote(text)
		return
	}
	spelt := map[string]hujson.ValueTrimmed{}
	for _, element := range list.Elements {
		line, _ := textOf(element.Value)
		spelt[line] = element.Value
	}
	var lines []hujson.Value
	for line := range strings.Lines(text) {
		if spelt[line] == nil {
			spelt[line] = s.quote(line)
		}
		lines = append(lines, hujson.Value{Value: spelt[line]})
	}
	s.fill(list, lines, 3)
}

// set gives a cell's member a value. A new member goes where Jupyter, which sorts them, would put it.
func (s jsonStyle) set(node *hujson.Value, name string, value hujson.ValueTrimmed) {
	if m := member(node, name); m != nil {
		m.Value = value
		return
	}
	object := node.Value.(*hujson.Object)
	at := slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool {
		key, _ := textOf(m.Name.Value)
		return key > name
	})
	if at < 0 {
		at = len(object.Members)
	}
	object.Members = slices.Insert(object.Members, at, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: s.lineStart(3), Value: s.quote(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(s.colon), Value: value},
	})
}

// update gives a cell its new kind and source, and reports whether it had outputs, which no longer follow from them.
func (s jsonStyle) update(node *hujson.Value, c cell) (cleared bool) {
	outputs, _ := valueOf(node, "outputs").(*hujson.Array)
	s.set(node, "cell_type", s.quote(c.kind))
	s.setSource(member(node, "source"), c.source)
	barred := []string{"outputs", "execution_count"}
	if c.kind == codeCell {
		s.set(node, "outputs", &hujson.Array{})
		s.set(node, "execution_count", hujson.Literal("null"))
		barred = []string{"attachments"}
	}
	object := node.Value.(*hujson.Object)
	object.Members = slices.DeleteFunc(object.Members, func(m hujson.ObjectMember) bool {
		key, _ := textOf(m.Name.Value)
		return slices.Contains(barred, key)
	})
	object.Members[len(object.Members)-1].Value.AfterExtra = nil // Anything there would be written with a comma after it.
	return outputs != nil && len(outputs.Elements) > 0
}

func (s jsonStyle) newCell(c cell, id string) hujson.Value {
	node := hujson.Value{Value: &hujson.Object{AfterExtra: s.lineStart(2)}}
	if id != "" {
		s.set(&node, "id", s.quote(id))
	}
	s.set(&node, "metadata", &hujson.Object{})
	s.set(&node, "source", &hujson.Array{})
	s.update(&node, c)
	return node
}
