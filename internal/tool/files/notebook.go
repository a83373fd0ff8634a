package files

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/tailscale/hujson"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/tool"
)

// notebook is a Jupyter notebook of format 4. Its tree keeps every byte of the file.
type notebook struct {
	tree  hujson.Value
	list  *hujson.Array // The list holds the cells in the tree.
	cells []cell
}

// cell is what the model sees and changes of a notebook's cell.
type cell struct {
	number int // Numbers count from 1, and the header of a new cell has 0.
	kind   string
	id     string
	source string
}

func (c cell) hasKnownKind() bool {
	return c.kind == codeCell || c.kind == "markdown" || c.kind == "raw"
}

const (
	codeCell = "code"

	// maxNotebookSize is larger than maxFileSize, since a notebook holds its plots.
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
	book.list, _ = valueOf(&tree, "cells").(*hujson.Array)
	if book.list == nil {
		return nil, errors.New(`it has no list of "cells"`)
	}
	for i := range book.list.Elements {
		node := &book.list.Elements[i]
		c := cell{number: i + 1}
		c.id, _ = textOf(valueOf(node, "id"))
		c.kind, _ = textOf(valueOf(node, "cell_type"))
		source, hasSource := textOf(valueOf(node, "source"))
		if !c.hasKnownKind() || !hasSource {
			return nil, fmt.Errorf(`cell %d needs a "cell_type" of code, markdown or raw, and a "source" of text`, c.number)
		}
		c.source = source
		book.cells = append(book.cells, c)
	}
	return book, nil
}

// checkNotebook parses a notebook, and wants the fields without which Jupyter refuses it.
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
	if object, ok := node.Value.(*hujson.Object); ok {
		if i := slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return nameOf(m) == name }); i >= 0 {
			return &object.Members[i].Value
		}
	}
	return nil
}

func nameOf(m hujson.ObjectMember) string {
	name, _ := textOf(m.Name.Value)
	return name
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

const (
	// outputMark starts each line that shows a cell's output.
	outputMark = "[out] "

	// noCells is the text of an empty notebook, which an edit can replace.
	noCells = "[no cells]\n"

	maxOutputLines = 20 // Each output shows this many lines, half from either end.
	maxOutputWidth = 300
	maxCellImages  = 4 // A page shows at most this many images.

	cellAdvice = "[A notebook, by cell. Edit this text, not its JSON. To add a cell, insert a line [cell: code] or [cell: markdown] and its source; " +
		"to delete one, remove its header and source. Outputs are shortened.]"
)

func (c cell) header() string {
	if c.id == "" || strings.ContainsAny(c.id, "\r\n") {
		return fmt.Sprintf("[cell %d: %s]", c.number, c.kind)
	}
	return fmt.Sprintf("[cell %d: %s, id %s]", c.number, c.kind, c.id)
}

// parseHeader reads a line that starts a cell. The number and the id may be left out.
func parseHeader(line string) (c cell, ok bool) {
	rest, opens := strings.CutPrefix(line, "[cell")
	rest, closes := strings.CutSuffix(strings.TrimRight(rest, " \r\n"), "]")
	number, rest, _ := strings.Cut(rest, ": ")
	if !opens || !closes || strings.Trim(number, " 0123456789") != "" {
		return cell{}, false
	}
	c.number, _ = strconv.Atoi(strings.TrimSpace(number))
	c.kind, c.id, _ = strings.Cut(rest, ", id ")
	return c, c.hasKnownKind()
}

// text gives the cell's header and source as lines.
func (c cell) text() string {
	if c.source == "" {
		return c.header() + "\n"
	}
	return c.header() + "\n" + c.source + "\n"
}

// figure is an image among a notebook's outputs, and the line of the listing that stands for it.
type figure struct {
	line   int
	base64 string
}

// listing gives the notebook as read and grep see it: each cell, and then the gist of its outputs.
func (b *notebook) listing() (text string, figures []figure) {
	var out strings.Builder
	lines := 0
	add := func(text string) {
		out.WriteString(text)
		lines += strings.Count(text, "\n")
	}
	for i, c := range b.cells {
		add(c.text())
		outputs, _ := valueOf(&b.list.Elements[i], "outputs").(*hujson.Array)
		if outputs == nil {
			continue
		}
		for j := range outputs.Elements {
			gist, image := gistOf(&outputs.Elements[j])
			for _, line := range shortened(gist) {
				add(outputMark + line + "\n")
			}
			if image != "" {
				add(outputMark + "(an image)\n")
				figures = append(figures, figure{lines, image})
			}
		}
	}
	return out.String(), figures
}

// gistOf gives an output's text, or its image in base64.
func gistOf(output *hujson.Value) (text, image string) {
	field := func(node *hujson.Value, name string) string {
		text, _ := textOf(valueOf(node, name))
		return text
	}
	if traceback, ok := valueOf(output, "traceback").(*hujson.Array); ok {
		for _, frame := range traceback.Elements {
			lines, _ := textOf(frame.Value)
			text += lines + "\n"
		}
		return cmp.Or(text, field(output, "ename")+": "+field(output, "evalue")), ""
	}
	data := member(output, "data")
	if data == nil {
		return field(output, "text"), ""
	}
	if image = cmp.Or(field(data, "image/png"), field(data, "image/jpeg")); image != "" {
		return "", image
	}
	return cmp.Or(field(data, "text/markdown"), field(data, "text/plain"), "(an output that is not text)"), ""
}

// shortened gives the first and last lines of an output, as a terminal would leave them.
func shortened(text string) (lines []string) {
	if text == "" {
		return nil
	}
	all := strings.Split(strings.TrimSuffix(unix(text), "\n"), "\n")
	if extra := len(all) - maxOutputLines; extra > 1 {
		const half = maxOutputLines / 2
		all = slices.Replace(all, half, half+extra, fmt.Sprintf("(%d more lines)", extra))
	}
	for _, line := range all {
		line = strings.TrimRight(line, "\r")
		line = ansi.Strip(line[strings.LastIndexByte(line, '\r')+1:])
		lines = append(lines, excerpt([]byte(line), 0, maxOutputWidth))
	}
	return lines
}

// readCells gives a page of a notebook's listing, with the first few of its images.
func (in readInput) readCells(book *notebook) (tool.Result, error) {
	text, figures := book.listing()
	if text == "" {
		return tool.Result{Text: noCells + cellAdvice}, nil
	}
	p, err := in.pageOf(text)
	if err != nil {
		return tool.Result{}, err
	}
	result := tool.Result{Text: p.finish("Lines") + "\n" + cellAdvice}
	var attached []string
	for _, f := range figures {
		if f.line < p.first || f.line >= p.first+p.shown {
			continue
		}
		if len(attached) == maxCellImages {
			result.Text += fmt.Sprintf("\n[To see more images, read with offset=%d.]", f.line)
			break
		}
		data, _ := base64.StdEncoding.DecodeString(f.base64) // Fit refuses what is damaged.
		if fitted, err := picture.Fit(data); err == nil {
			result.Images = append(result.Images, fitted.Image)
			attached = append(attached, strconv.Itoa(f.line))
		}
	}
	if attached != nil {
		result.Text += "\n[The images attached, by line: " + strings.Join(attached, ", ") + ".]"
	}
	return result, nil
}
