package screen

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

const tabStop = 8

// cell is one column. A wide character or a tab has its text in its first cell, and none in the others.
type cell struct {
	text   string
	secret bool // The cell was a part of a secret before its line was changed.
}

// row is a line that a program is redrawing.
type row struct {
	cells   []cell
	secrets func(line string) []string

	// The cells from unsearched on, and before written, have not been searched for secrets.
	unsearched, written int

	// followsText is set if the row stands for a line that is too long to be redrawn, and which is still in the page's text.
	followsText bool

	erased bool // Spaces at the row's end may be what is left of older text.
}

func newRow(line string, secrets func(string) []string) *row {
	r := &row{cells: make([]cell, 0, len(line)), secrets: secrets}
	for column := 0; line != ""; {
		line, column = r.put(line, column)
	}
	return r
}

// put writes the first character of text at a column, and returns the rest and the next column.
func (r *row) put(text string, column int) (rest string, next int) {
	c, size := utf8.DecodeRuneInString(text)
	glyph, rest := text[:size], text[size:]
	columns := widthOf(c)
	switch {
	case c == '\t':
		columns = tabStop - column%tabStop
		if column < len(r.cells) { // A tab moves over what is there.
			return rest, column + columns
		}
	case columns == 0 && r.combine(glyph, column):
		return rest, column
	}
	next = column + max(columns, 1)
	r.blank(column, next)
	for len(r.cells) < next {
		r.cells = append(r.cells, cell{text: " "})
	}
	clear(r.cells[column:next])
	r.cells[column].text = glyph
	if r.written == 0 {
		r.unsearched = column
	}
	r.unsearched, r.written = min(r.unsearched, column), max(r.written, next)
	return rest, next
}

// combine adds a mark such as an accent to the character before a column, unless there is none or it has too many.
func (r *row) combine(mark string, column int) bool {
	const maxGlyph = 32
	if column == 0 || column > len(r.cells) {
		return false
	}
	base := &r.cells[r.glyphStart(column-1)]
	if len(base.text) > maxGlyph {
		return false
	}
	base.text += mark
	return true
}

func widthOf(c rune) int {
	if c < utf8.RuneSelf {
		return 1
	}
	if unicode.In(c, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(c).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func (r *row) glyphStart(column int) int {
	for column > 0 && r.cells[column].text == "" {
		column--
	}
	return column
}

// blank puts spaces in some columns, and in the rest of any character that lies partly in them.
func (r *row) blank(from, to int) {
	if from >= len(r.cells) {
		return
	}
	if from < r.written && to > r.unsearched {
		r.markSecrets()
	}
	from, to = r.glyphStart(from), min(to, len(r.cells))
	for to < len(r.cells) && r.cells[to].text == "" {
		to++
	}
	for i := from; i < to; i++ {
		r.cells[i] = cell{text: " "}
	}
	r.erased = true
}

func (r *row) truncate(column int) {
	if column == 0 { // Nothing is left, so there is no need to search it.
		r.cells, r.written = r.cells[:0], 0
		return
	}
	r.blank(column, len(r.cells))
	r.cells = r.cells[:min(column, len(r.cells))]
}

func (r *row) delete(column, count int) {
	if column < len(r.cells) {
		r.markSecrets()
		r.blank(column, column+count)
		r.cells = slices.Delete(r.cells, column, min(column+count, len(r.cells)))
	}
}

func (r *row) insert(column, count int) {
	if column < len(r.cells) && len(r.cells)+count <= maxRow {
		r.markSecrets()
		r.cells = slices.Insert(r.cells, r.glyphStart(column), slices.Repeat([]cell{{text: " "}}, count)...)
	}
}

// markSecrets flags the cells that hold secrets. It runs before a change, after which the rest of a secret might not be recognized.
func (r *row) markSecrets() {
	end := min(r.written, len(r.cells))
	r.mark(r.cells[min(r.unsearched, end):end], true)
	r.unsearched, r.written = 0, 0
}

// mark sets or clears the flag of those cells that hold a secret.
func (r *row) mark(cells []cell, flag bool) {
	line := join(cells)
	secrets := r.secrets(line)
	if len(secrets) == 0 {
		return
	}
	// One secret may be a part of another, so the longest go first.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	const filler = "\x00" // No cell holds a NUL.
	for _, secret := range secrets {
		line = strings.ReplaceAll(line, secret, strings.Repeat(filler, len(secret)))
	}
	for i := range cells {
		if strings.HasPrefix(line, filler) {
			cells[i].secret = flag
		}
		line = line[len(cells[i].text):]
	}
}

func join(cells []cell) string {
	var line strings.Builder
	line.Grow(len(cells))
	for _, c := range cells {
		line.WriteString(c.text)
	}
	return line.String()
}

// String gives the line with the remains of secrets starred out. A secret that is whole is left for the mask that it will get.
func (r *row) String() string {
	cells := r.cells
	if slices.ContainsFunc(cells, func(c cell) bool { return c.secret }) {
		cells = slices.Clone(cells)
		r.mark(cells, false)
		for i := range cells {
			if cells[i].secret {
				cells[i].text = "*"
			}
		}
	}
	line := join(cells)
	if r.erased {
		line = strings.TrimRight(line, " ")
	}
	if r.followsText && line != "" {
		return "\n" + line
	}
	return line
}
