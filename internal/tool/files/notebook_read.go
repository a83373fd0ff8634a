package files

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/tailscale/hujson"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/tool"
)

const (
	// outputMark starts each line that shows a cell's output.
	outputMark = "[out] "

	// noCells is the text of an empty notebook, which an edit can replace.
	noCells = "[no cells]\n"

	maxOutputLines = 20 // of each output, half from either end
	maxOutputWidth = 300
	maxCellImages  = 4 // on a page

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
	return c, c.kind == codeCell || c.kind == "markdown" || c.kind == "raw"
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
