package files

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// changeCells applies a change to a notebook's cells as read shows them, and returns the file's new text.
// A change that fits only the file's JSON, as one to its metadata does, is applied to that.
func (c change) changeCells(doc document, book *notebook) (text, report string, err error) {
	edited, err := c.changeListing(book)
	if _, notFound := errors.AsType[notFoundError](err); notFound {
		if text, report, jsonErr := c.apply(doc, true); jsonErr == nil {
			return text, report + " The text was found only in the notebook's JSON, so that was edited and no output was cleared.", nil
		}
	}
	if err != nil {
		return "", "", err
	}
	cells, err := parseCells(edited)
	if err != nil {
		return "", "", fmt.Errorf("%s was not changed: %w", c.name, err)
	}
	changes := book.replaceCells(cells, doc.text)
	if changes == nil {
		return "", "", fmt.Errorf("this changes no cell of %s; outputs, numbers and ids cannot be edited", c.name)
	}
	const maxListed = 12
	if len(changes) > maxListed {
		changes = append(changes[:maxListed], fmt.Sprintf("and %d more", len(changes)-maxListed))
	}
	return string(book.tree.Pack()), fmt.Sprintf("Edited %s: %s.", c.name, strings.Join(changes, "; ")), nil
}

// changeListing applies a change to as little of a notebook's listing as it needs. So a
// word is not also found in the headers or the outputs, and yet a change may quote those.
func (c change) changeListing(book *notebook) (string, error) {
	// Each header is hidden behind a character for private use, which no change will hold.
	const firstHidden = 0x100000
	var sources, withHeaders strings.Builder
	var headers []string
	for i, cell := range book.cells {
		standIn := string(rune(firstHidden + i))
		sources.WriteString(standIn + strings.TrimPrefix(cell.text(), cell.header()))
		withHeaders.WriteString(cell.text())
		headers = append(headers, standIn, cell.header())
	}
	if reveal := strings.NewReplacer(headers...); reveal.Replace(sources.String()) == withHeaders.String() {
		if edited, _, err := c.apply(document{text: sources.String()}, true); err == nil {
			return reveal.Replace(edited), nil
		}
	}
	edited, _, err := c.apply(document{text: cmp.Or(withHeaders.String(), noCells)}, true)
	if listing, _ := book.listing(); err != nil && listing != "" {
		edited, _, err = c.apply(document{text: listing}, true)
	}
	return edited, err
}

// parseCells reads a listing back, without its outputs.
func parseCells(listing string) (cells []cell, err error) {
	var sources [][]string
	for line := range strings.Lines(listing) {
		header, isHeader := parseHeader(line)
		switch {
		case isHeader:
			cells = append(cells, header)
			sources = append(sources, nil)
		case strings.HasPrefix(line, outputMark), line == noCells, cells == nil && strings.TrimSpace(line) == "":
		case mimicsHeader(line):
			return nil, fmt.Errorf("%.60q is no cell's header; one has a line to itself, such as [cell: code], [cell: markdown] or [cell: raw]", line)
		case cells == nil:
			return nil, errors.New("text would come before the first cell; start it with a line such as [cell: code]")
		default:
			sources[len(sources)-1] = append(sources[len(sources)-1], line)
		}
	}
	for i := range cells {
		cells[i].source = strings.TrimSuffix(strings.Join(sources[i], ""), "\n")
	}
	return cells, nil
}

// mimicsHeader reports whether a line is a header, or one that an edit has damaged or joined to another line.
func mimicsHeader(line string) bool {
	_, rest, found := strings.Cut(line, "[cell")
	if !found {
		return false
	}
	_, isJoined := parseHeader("[cell" + rest)
	return isJoined || strings.HasPrefix(line, "[cell") && strings.HasPrefix(strings.TrimLeft(rest, " 0123456789"), ":")
}

// origins gives, for each cell of an edited listing, the index of the cell that it was, or -1.
// A model may copy, drop or renumber headers, so the surest likeness is tried first.
func (b *notebook) origins(cells []cell) []int {
	from := slices.Repeat([]int{-1}, len(cells))
	taken := make([]bool, len(b.cells))
	keys := []func(c cell) (key cell, usable bool){
		func(c cell) (cell, bool) { return c, true },
		func(c cell) (cell, bool) { return cell{id: c.id}, c.id != "" },
		func(c cell) (cell, bool) { return cell{kind: c.kind, source: c.source}, true },
		func(c cell) (cell, bool) { return cell{number: c.number}, c.number > 0 },
	}
	for _, keyOf := range keys {
		free := map[cell][]int{}
		for j, old := range b.cells {
			if key, usable := keyOf(old); usable && !taken[j] {
				free[key] = append(free[key], j)
			}
		}
		for i, c := range cells {
			if key, _ := keyOf(c); from[i] < 0 && len(free[key]) > 0 {
				from[i], free[key] = free[key][0], free[key][1:]
				taken[from[i]] = true
			}
		}
	}
	return from
}

// replaceCells gives the tree these cells, and says what that changed. The text is the file's.
func (b *notebook) replaceCells(cells []cell, text string) (changes []string) {
	style := styleOf(b, text)
	from := b.origins(cells)
	kept := make([]bool, len(b.cells))
	var nodes []hujson.Value
	latest := -1
	for i, c := range cells {
		if from[i] < 0 {
			nodes = append(nodes, style.newCell(c, b.newID(c, i)))
			changes = append(changes, fmt.Sprintf("added cell %d", i+1))
			continue
		}
		old, node := b.cells[from[i]], b.list.Elements[from[i]]
		kept[from[i]] = true
		if from[i] < latest {
			changes = append(changes, fmt.Sprintf("cell %d is now cell %d", old.number, i+1))
		}
		latest = max(latest, from[i])

		// A blank line is all that deleting the next cell may leave of it.
		sameSource := c.source == old.source || c.source == old.source+"\n" && len(cells) < len(b.cells)
		if !sameSource || c.kind != old.kind {
			change := fmt.Sprintf("changed cell %d", i+1)
			if style.update(&node, c) {
				change += " and cleared its outputs, which were stale"
			}
			changes = append(changes, change)
		}
		nodes = append(nodes, node)
	}
	for j, old := range b.cells {
		if !kept[j] {
			changes = append(changes, fmt.Sprintf("deleted what was cell %d", old.number))
		}
	}
	style.fill(b.list, nodes, 1)
	return changes
}

// newID gives the id of a new cell, or "" in a version of the format that has none.
// It depends only on the change, so that a preview shows what is written.
func (b *notebook) newID(c cell, position int) string {
	minor, _ := valueOf(&b.tree, "nbformat_minor").(hujson.Literal)
	if minor.Int() < 5 {
		return ""
	}
	for salt := 0; ; salt++ {
		id := fingerprint(fmt.Append(nil, position, " ", salt, " ", c.source))[:8]
		if !slices.ContainsFunc(b.cells, func(old cell) bool { return old.id == id }) {
			return id
		}
	}
}

// jsonStyle is how a notebook is laid out, so that what is added to it looks like the rest.
// A depth counts from the notebook's own object: its list of cells is at 1, a cell at 2 and its source at 3.
type jsonStyle struct {
	newline, indent string // Both are empty in a notebook of one line.
	colon           string // This space follows a colon.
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
	quoted, _ := jsontext.AppendQuote(nil, text) // The only error is for invalid UTF-8, which is mended.
	if !s.escapes {
		return quoted
	}
	return hujson.Literal(asEscapes(string(quoted)))
}

// fill replaces a list's elements. Each new element takes the spacing of the one that was in its place, or of the last.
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
	at := slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return nameOf(m) > name })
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
	object.Members = slices.DeleteFunc(object.Members, func(m hujson.ObjectMember) bool { return slices.Contains(barred, nameOf(m)) })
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
