package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/belay/belay/internal/tool"
)

// notebook is a Jupyter notebook of format 4. Its tree keeps every byte of the file.
type notebook struct {
	tree  hujson.Value
	list  *hujson.Array // The cells in the tree.
	cells []cell
}

// cell is what the model sees and changes of a notebook's cell.
type cell struct {
	number int // It counts from 1, and is 0 in the header of a new cell.
	kind   string
	id     string
	source string
}

const (
	codeCell = "code"

	// maxNotebookSize is larger than that of other files, since a notebook holds its plots.
	maxNotebookSize = 32 << 20
)

func isNotebook(path string) bool { return strings.EqualFold(filepath.Ext(path), ".ipynb") }

// openNotebook reports false for a text that cannot be shown by cell, which is then only text.
func openNotebook(text string) (*notebook, bool) {
	book, err := parseNotebook(text)
	if err != nil {
		return nil, false
	}
	for _, c := range book.cells {
		for line := range strings.Lines(c.source) {
			if mimicsHeader(line) || strings.HasPrefix(line, outputMark) {
				return nil, false
			}
		}
	}
	return book, true
}

func parseNotebook(text string) (*notebook, error) {
	if err := checkJSON(text); err != nil { // This also bounds the nesting.
		return nil, err
	}
	tree, err := hujson.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	book := &notebook{tree: tree}
	if book.list, _ = valueOf(&tree, "cells").(*hujson.Array); book.list == nil {
		return nil, errors.New(`it has no list of "cells"`)
	}
	for i := range book.list.Elements {
		node := &book.list.Elements[i]
		c := cell{number: i + 1}
		c.id, _ = textOf(valueOf(node, "id"))
		c.kind, _ = textOf(valueOf(node, "cell_type"))
		source, hasSource := textOf(valueOf(node, "source"))
		if c.kind != codeCell && c.kind != "markdown" && c.kind != "raw" || !hasSource {
			return nil, fmt.Errorf(`cell %d needs a "cell_type" of code, markdown or raw, and a "source" of text`, c.number)
		}
		c.source = source
		book.cells = append(book.cells, c)
	}
	return book, nil
}

// checkNotebook also wants the fields without which Jupyter refuses a notebook.
func checkNotebook(text string) error {
	book, err := parseNotebook(text)
	if err != nil {
		return err
	}
	if valueOf(&book.tree, "nbformat") == nil {
		return errors.New(`it has no "nbformat"`)
	}
	for i, c := range book.cells {
		if _, ok := valueOf(&book.list.Elements[i], "outputs").(*hujson.Array); !ok && c.kind == codeCell {
			return fmt.Errorf(`cell %d is code, and has no list of "outputs"`, c.number)
		}
	}
	return nil
}

// refuseBrokenNotebook refuses a text that is no notebook, unless the file held none before either.
func refuseBrokenNotebook(name string, old tool.File, before, after string) error {
	if !isNotebook(old.Path) {
		return nil
	}
	for _, check := range []func(string) error{checkJSON, checkNotebook} {
		if err := check(after); err != nil && (before == "" || check(before) == nil) {
			return fmt.Errorf("%s would not be a valid notebook, so nothing was written: %w. To change a notebook, edit its cells as read shows them", name, err)
		}
	}
	return nil
}

// member gives the place of an object's member, or nil.
func member(node *hujson.Value, name string) *hujson.Value {
	object, _ := node.Value.(*hujson.Object)
	if object == nil {
		return nil
	}
	for i := range object.Members {
		if key, _ := textOf(object.Members[i].Name.Value); key == name {
			return &object.Members[i].Value
		}
	}
	return nil
}

func valueOf(node *hujson.Value, name string) hujson.ValueTrimmed {
	if m := member(node, name); m != nil {
		return m.Value
	}
	return nil
}

// textOf reads a string, or the list of lines in which notebooks keep long ones.
func textOf(value hujson.ValueTrimmed) (text string, ok bool) {
	switch value := value.(type) {
	case hujson.Literal:
		ok = value.Kind() == '"' && json.Unmarshal(value, &text) == nil
		return text, ok
	case *hujson.Array:
		var lines strings.Builder
		for _, element := range value.Elements {
			line, ok := textOf(element.Value)
			if !ok || element.Value.Kind() != '"' {
				return "", false
			}
			lines.WriteString(line)
		}
		return lines.String(), true
	}
	return "", false
}
