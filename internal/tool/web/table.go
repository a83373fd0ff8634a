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

// table writes a table of data as one of Markdown. One that lays out a page or a listing, or is malformed, is written as its content.
func (r *renderer) table(n *html.Node) {
	rows := childrenOf(n, is(atom.Tr))
	hasColumns := slices.ContainsFunc(rows, func(row *html.Node) bool { return len(childrenOf(row, isCell)) > 1 })
	hasStrayText := hasTextBesides(n, is(atom.Tr, atom.Caption)) || slices.ContainsFunc(rows, func(row *html.Node) bool { return hasTextBesides(row, isCell) })
	isLayout := attribute(n, "role") == "presentation" || holds(n, atom.Table, atom.H1, atom.H2) || holdsListing(n)
	if !hasColumns || hasStrayText || isLayout {
		r.children(n)
		return
	}
	for _, caption := range childrenOf(n, is(atom.Caption)) {
		r.children(caption)
		r.gap(blankLine)
	}
	grid := r.grid(rows)
	width := 0
	for _, cells := range grid {
		width = max(width, len(cells))
	}
	for i, cells := range grid {
		if r.isFull() {
			return
		}
		if i == 0 {
			r.row(append(cells, make([]string, width-len(cells))...))
			r.row(slices.Repeat([]string{"---"}, width))
		} else {
			r.row(cells)
		}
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
	room := *r.room - r.out.Len()
	for _, row := range rows {
		var line []string
		add := func(text string) {
			line = append(line, text)
			room -= len(text) + len(" | ")
		}
		fillFromAbove := func() {
			for cell := above[len(line)]; cell.rows > 0; cell = above[len(line)] {
				above[len(line)] = spanned{cell.text, cell.rows - 1}
				add(cell.text)
			}
		}
		fillFromAbove()
		for _, cell := range childrenOf(row, isCell) {
			if room < 0 {
				break
			}
			text := strings.ReplaceAll(r.lineOf(cell), "|", `\|`)
			for range span(cell, "colspan", maxColumns) {
				if below := span(cell, "rowspan", len(rows)) - 1; below > 0 {
					above[len(line)] = spanned{text, below}
				}
				add(text)
				text = ""
			}
			fillFromAbove()
		}
		if room < 0 {
			*r.room = room // That ends all writing, and fails the page.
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

func isCell(n *html.Node) bool { return is(atom.Td, atom.Th)(n) }

func childrenOf(n *html.Node, matches func(*html.Node) bool) (children []*html.Node) {
	for child := range n.ChildNodes() {
		if matches(child) {
			children = append(children, child)
		}
	}
	return children
}

// hasTextBesides reports whether an element has text outside the children that it is meant to have.
func hasTextBesides(n *html.Node, isMeant func(*html.Node) bool) bool {
	for child := range n.ChildNodes() {
		if isMeant(child) || isUnread(child) {
			continue
		}
		text := child.Data
		if child.Type == html.ElementNode {
			text = textOf(child)
		}
		if strings.TrimSpace(text) != "" {
			return true
		}
	}
	return false
}
