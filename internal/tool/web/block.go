package web

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// code writes code that stands in running text.
func (r *renderer) code(n *html.Node) {
	if holds(n, atom.Pre, atom.A) { // Backquotes would make the marks inside them literal.
		r.children(n)
		return
	}
	text := sourceOf(n)
	if strings.Contains(strings.TrimSpace(text), "\n") && holds(n, atom.Br, atom.Div) {
		r.gap(blankLine)
		r.codeBlock(n)
		r.gap(blankLine)
		return
	}
	r.inlineCode(text)
}

func (r *renderer) inlineCode(text string) {
	fence := fenceFor(text, 1)
	opening, closing := fence, fence
	if len(fence) > 1 {
		opening, closing = fence+" ", " "+fence
	}
	r.out.between(opening, closing, func() { r.out.words(text) })
}

// codeBlock keeps every space and line of preformatted text.
func (r *renderer) codeBlock(n *html.Node) {
	text := strings.TrimRight(strings.TrimLeft(sourceOf(n), "\n"), " \t\n")
	if r.flat || text == "" {
		r.inlineCode(text)
		return
	}
	fence := fenceFor(text, len("```"))
	r.out.put(fence + languageOf(n))
	for line := range strings.SplitSeq(text, "\n") {
		if r.isFull() {
			return
		}
		r.out.gap(lineBreak)
		r.out.put(line)
	}
	r.out.gap(lineBreak)
	r.out.put(fence)
}

// fenceFor gives a run of backquotes that is longer than any in the text.
func fenceFor(text string, least int) string {
	run := 0
	for _, c := range []byte(text) {
		run++
		if c != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// sourceOf gives the code in an element as a reader would copy it. Highlighters often make each line an element, with no line break.
func sourceOf(n *html.Node) string {
	var source []byte
	endLine := func() {
		if len(source) > 0 && source[len(source)-1] != '\n' {
			source = append(source, '\n')
		}
	}
	var walk func(*html.Node)
	walk = func(parent *html.Node) {
		for child := range parent.ChildNodes() {
			switch {
			case child.Type == html.TextNode:
				source = append(source, child.Data...)
			case child.Type != html.ElementNode, isUnread(child), child.DataAtom == atom.Button, isLineNumber(child):
			case child.DataAtom == atom.Br:
				source = append(source, '\n')
			case gapAround(child.DataAtom) >= lineBreak:
				endLine()
				walk(child)
				if !startsWithLineBreak(child.NextSibling) {
					endLine()
				}
			default:
				walk(child)
			}
		}
	}
	walk(n)
	return strings.ReplaceAll(string(source), "\u00a0", " ")
}

func startsWithLineBreak(n *html.Node) bool {
	return n != nil && n.Type == html.TextNode && strings.HasPrefix(n.Data, "\n")
}

// isLineNumber knows the marks with which highlighters set numbers beside code.
func isLineNumber(n *html.Node) bool {
	classes := []string{"linenos", "lineno", "ln", "lnt", "line-number", "line-numbers-rows", "gutter"}
	isNamedSo := slices.ContainsFunc(strings.Fields(attribute(n, "class")), func(class string) bool { return slices.Contains(classes, class) })
	isRustdocs := n.DataAtom == atom.A && hasAttribute(n, "data-nosnippet")
	return (isNamedSo || isRustdocs) && strings.Trim(textOf(n), "0123456789 \t\n") == ""
}

// languageOf finds the name of a block's language on it, on its code element, or on the two elements around it.
func languageOf(block *html.Node) string {
	for _, n := range []*html.Node{block.FirstChild, block, block.Parent, block.Parent.Parent} {
		if n == nil {
			continue
		}
		names := []string{attribute(n, "data-language"), attribute(n, "data-lang")}
		for class := range strings.FieldsSeq(attribute(n, "class")) {
			for _, prefix := range []string{"language-", "lang-", "highlight-source-", "highlight-"} {
				if name, ok := strings.CutPrefix(class, prefix); ok {
					names = append(names, name)
				}
			}
		}
		if i := slices.IndexFunc(names, isLanguage); i >= 0 {
			return names[i]
		}
	}
	return ""
}

func isLanguage(name string) bool {
	const longest = 24
	return name != "" && name != "default" && len(name) <= longest && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789+#_-") == ""
}

// maxColumns is the most columns that one cell is taken to span.
const maxColumns = 64

// table writes a table of data in Markdown. A table that lays out a page or a listing, or is malformed, is written as its content.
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
	rows int // The cell reaches into this many more rows.
}

// grid puts each cell in its column. A cell that spans rows is repeated in each, so that a row can be read alone.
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
			*r.room = room // A negative room ends all writing, and fails the page.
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
