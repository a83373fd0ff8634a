package web

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxColumns is the most columns that one cell is taken to span.
const maxColumns = 64

// table writes a table of data as one of Markdown. One that only lays out a page, or a listing, is written as its content.
func (r *renderer) table(n *html.Node) {
	rows := rowsOf(n)
	hasColumns := slices.ContainsFunc(rows, func(row *html.Node) bool { return len(cellsOf(row)) > 1 })
	if !hasColumns || attribute(n, "role") == "presentation" || holds(n, atom.Table, atom.H1, atom.H2) || holdsListing(n) {
		r.layout(n, rows)
		return
	}
	r.caption(n)
	grid := r.grid(rows)
	width := 0
	for _, cells := range grid {
		width = max(width, len(cells))
	}
	for i, cells := range grid {
		if i == 0 {
			r.row(append(cells, make([]string, width-len(cells))...))
			r.row(slices.Repeat([]string{"---"}, width))
		} else {
			r.row(cells)
		}
	}
}

func (r *renderer) caption(table *html.Node) {
	for child := range table.ChildNodes() {
		if child.DataAtom == atom.Caption {
			r.children(child)
			r.gap(blankLine)
		}
	}
}

func (r *renderer) layout(table *html.Node, rows []*html.Node) {
	r.caption(table)
	for _, row := range rows {
		for _, cell := range slices.DeleteFunc(cellsOf(row), isLineNumber) {
			r.children(cell)
			r.gap(space)
		}
		r.gap(lineBreak)
	}
}

// holdsListing reports whether a table has code of several lines, which a cell of Markdown cannot hold.
func holdsListing(table *html.Node) bool {
	for d := range table.Descendants() {
		if d.DataAtom == atom.Pre && strings.Contains(strings.TrimSpace(sourceOf(d)), "\n") {
			return true
		}
	}
	return false
}

func (r *renderer) row(cells []string) {
	r.out.put("| " + strings.Join(cells, " | ") + " |")
	r.gap(lineBreak)
}

// spanned is a cell that reaches down into later rows.
type spanned struct {
	text string
	rows int // how many more
}

// grid puts each cell in its column. One that spans rows is repeated in each, so that a row can be read alone.
func (r *renderer) grid(rows []*html.Node) (grid [][]string) {
	above := map[int]spanned{}
	size := r.out.Len()
	for _, row := range rows {
		var line []string
		add := func(text string) {
			line = append(line, text)
			size += len(text) + len(" | ")
		}
		fillFromAbove := func() {
			for cell := above[len(line)]; cell.rows > 0; cell = above[len(line)] {
				above[len(line)] = spanned{cell.text, cell.rows - 1}
				add(cell.text)
			}
		}
		for _, cell := range cellsOf(row) {
			fillFromAbove()
			text := strings.ReplaceAll(r.lineOf(cell), "|", `\|`)
			for range span(cell, "colspan", maxColumns) {
				above[len(line)] = spanned{text, span(cell, "rowspan", len(rows)) - 1}
				add(text)
				text = ""
			}
			if size > *r.room {
				*r.room = -1
				return nil
			}
		}
		if fillFromAbove(); size > *r.room {
			*r.room = -1
			return nil
		}
		if len(line) > 0 {
			grid = append(grid, line)
		}
	}
	return grid
}

func span(cell *html.Node, name string, most int) int {
	n, _ := strconv.Atoi(attribute(cell, name))
	return min(max(n, 1), most)
}

// rowsOf lists a table's own rows, which the parser has put in a head, bodies and a foot.
func rowsOf(table *html.Node) (rows []*html.Node) {
	for group := range table.ChildNodes() {
		for row := range group.ChildNodes() {
			if row.DataAtom == atom.Tr {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func cellsOf(row *html.Node) (cells []*html.Node) {
	for cell := range row.ChildNodes() {
		if cell.DataAtom == atom.Td || cell.DataAtom == atom.Th {
			cells = append(cells, cell)
		}
	}
	return cells
}
