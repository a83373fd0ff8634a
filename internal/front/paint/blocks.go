package paint

import (
	"strings"
)

const maxNesting = 12

// blocks is what the lines so far leave open.
type blocks struct {
	nest   []container
	fence  string // fence is the opening fence, such as "```", while fenced code is open.
	margin int    // margin is the fence's indent, which the code loses.
	syntax syntax
	held   string // The next line may make this text a heading or a table's head.
	table  table

	begun bool // Something has been drawn.
	gap   bool // A blank line is due before more is drawn.
	split bool // The last line was overlong, and goes on.
}

// A container is a quote or a list item.
type container struct {
	quote       bool
	least, full int    // These are the indent that puts a line inside the item, and the indent of the item's text.
	mark        string // mark is the item's bullet, number or box.
	marked      bool   // The mark has been drawn.
}

// A page draws lines of Markdown.
type page struct {
	*blocks
	Theme
	width int
	rows  []string
}

func (p *page) line(raw []byte, split bool) {
	text := Safe(strings.TrimSuffix(string(raw), "\r"))
	goesOn := p.split
	p.split = split
	if goesOn && p.fence != "" {
		p.codeLine(text)
		return
	}
	if goesOn {
		p.flush()
		p.held = strings.TrimSpace(text)
		return
	}

	text, depth := p.enter(text)
	if depth == len(p.nest) && p.extend(text) {
		return
	}
	afterText := p.held != ""
	p.flush()
	if p.fence != "" {
		p.closeFence()
	}
	p.nest = p.nest[:depth]
	if strings.TrimSpace(text) == "" {
		p.gap = true
		return
	}
	level, _ := heading(strings.TrimSpace(text))
	if p.begun && (p.gap || level > 0) {
		p.emit("")
	}
	p.gap = false
	if depth == 0 && !afterText && indent(text) >= 4 {
		p.syntax = syntax{}
		p.codeLine(text[4:])
		return
	}
	p.leaf(p.open(text))
}

// enter strips the marks of the containers that a line stays in, and counts them.
func (p *page) enter(text string) (rest string, depth int) {
	for i, c := range p.nest {
		n := indent(text)
		switch {
		case c.quote && strings.HasPrefix(text[n:], ">"):
			text = strings.TrimPrefix(text[n+1:], " ")
		case !c.quote && (n >= c.least || n == len(text)):
			text = text[min(n, c.full):]
		default:
			return text, i
		}
	}
	return text, len(p.nest)
}

// extend gives a line to the open block, and reports whether the block took the line.
func (p *page) extend(text string) bool {
	bare := strings.TrimSpace(text)
	switch {
	case p.fence != "" && strings.HasPrefix(bare, p.fence) && only(bare, p.fence[:1]) && indent(text) < p.margin+4:
		p.closeFence()
	case p.fence != "":
		p.codeLine(text[min(indent(text), p.margin):])
	case p.table.head != nil && strings.Contains(bare, "|"):
		p.addRow(bare)
	case p.held == "":
		return false
	case len(bare) >= 3 && (only(bare, "=") || only(bare, "-")):
		p.title(2, p.held)
		p.held = ""
	default:
		return p.openTable(bare)
	}
	return true
}

// open strips the marks of the containers that a line starts.
func (p *page) open(text string) string {
	for len(p.nest) < maxNesting && !isRule(text) {
		n := indent(text)
		if rest, ok := strings.CutPrefix(text[n:], ">"); ok {
			p.nest = append(p.nest, container{quote: true})
			text = strings.TrimPrefix(rest, " ")
			continue
		}
		mark, rest, _ := strings.Cut(text[n:], " ")
		// Models often indent by two under "1.", where CommonMark wants three.
		c := container{least: n + 2, full: n + len(mark) + 1, mark: mark}
		switch number := strings.TrimLeft(mark, "0123456789"); {
		case mark == "-" || mark == "*" || mark == "+":
			c.mark, rest = p.bullet(rest)
		case (number == "." || number == ")") && len(mark) > 1 && len(mark) <= 10:
		default:
			return text
		}
		p.nest = append(p.nest, c)
		text = rest
	}
	return text
}

func (p *page) bullet(text string) (mark, rest string) {
	switch {
	case strings.HasPrefix(text, "[ ] "):
		return "○", text[4:]
	case strings.HasPrefix(text, "[x] "), strings.HasPrefix(text, "[X] "):
		return "✓", text[4:]
	case len(p.nest)%2 == 1 && !p.nest[len(p.nest)-1].quote:
		return "◦", text
	}
	return "•", text
}

func (p *page) leaf(text string) {
	bare := strings.TrimSpace(text)
	info := strings.TrimLeft(bare, bare[:min(1, len(bare))])
	fence := bare[:len(bare)-len(info)]
	switch level, title := heading(bare); {
	case bare == "":
		p.emit("")
	case level > 0:
		p.title(level, title)
	case isRule(bare):
		p.emit(p.Dim.Draw(strings.Repeat("─", min(p.room(), 80))))
	case strings.HasPrefix(fence, "~~~"), strings.HasPrefix(fence, "```") && !strings.Contains(info, "`"):
		info = strings.TrimSpace(info)
		p.fence, p.margin, p.syntax = fence, indent(text), syntaxOf(info)
		p.emit(fold(p.Dim.Draw(strings.TrimSpace("╭─ "+info)), p.room(), true)...)
	default:
		p.held = bare
	}
}

// flush draws what was waiting for the next line.
func (p *page) flush() {
	if p.held != "" {
		p.emit(fold(p.inline(p.held, ""), p.room(), true)...)
		p.held = ""
	}
	p.closeTable()
}

func (p *page) title(level int, text string) {
	ink := p.Bold
	if level <= 2 {
		ink = ink.And(p.tint)
	}
	if level == 1 {
		ink = ink.And(p.underline)
	}
	p.emit(fold(p.inline(text, ink), p.room(), true)...)
}

// codeLine draws no border beside the code, so that it can be copied.
func (p *page) codeLine(text string) {
	text = p.syntax.highlight(text, p.Theme)
	if text == "" {
		p.emit("")
		return
	}
	p.emit(Hang(fold(text, p.room()-2, false), "  ", "  ")...)
}

func (p *page) closeFence() {
	p.fence = ""
	p.emit(p.Dim.Draw("╰─"))
}

// room is the width that the containers leave. On a narrow screen, the outer
// containers of a deep nest give up their margins so that no text is lost.
func (p *page) room() int {
	_, room := p.margins()
	return room
}

func (p *page) margins() (drawn []container, room int) {
	room = max(1, p.width)
	for i := len(p.nest) - 1; i >= 0; i-- {
		w := max(1, Width(p.nest[i].mark)) + 1
		if room-w < 8 {
			return p.nest[i+1:], room
		}
		room -= w
	}
	return p.nest, room
}

// emit puts rows on the page, inside the containers.
func (p *page) emit(rows ...string) {
	nest, _ := p.margins()
	for _, row := range rows {
		margin := ""
		for i, c := range nest {
			switch {
			case c.quote:
				margin += p.Dim.Draw("│") + " "
			case c.marked:
				margin += strings.Repeat(" ", Width(c.mark)+1)
			default:
				margin += p.tint.Draw(c.mark) + " "
				nest[i].marked = true
			}
		}
		if row == "" {
			margin = strings.TrimRight(margin, " ")
		}
		p.rows = append(p.rows, margin+row)
		p.begun = true
	}
}

func heading(text string) (level int, title string) {
	marks, title, _ := strings.Cut(text, " ")
	if !only(marks, "#") || len(marks) > 6 {
		return 0, ""
	}
	if open := strings.TrimRight(title, "#"); strings.HasSuffix(open, " ") {
		title = open
	}
	return len(marks), strings.TrimSpace(title)
}

func isRule(text string) bool {
	text = strings.ReplaceAll(text, " ", "")
	return len(text) >= 3 && (only(text, "-") || only(text, "*") || only(text, "_"))
}

func indent(text string) int { return len(text) - len(strings.TrimLeft(text, " ")) }

// only reports whether text is one or more of these characters.
func only(text, chars string) bool { return text != "" && strings.Trim(text, chars) == "" }
