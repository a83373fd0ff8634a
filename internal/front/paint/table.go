package paint

import (
	"slices"
	"strings"
)

const (
	// A table waits for this many rows or bytes before it fixes its columns.
	// Later rows wrap to fit, so that a long table streams.
	sampleRows, sampleBytes = 50, 8 << 10

	// If a column would be narrower than this, rows are drawn as lists of fields.
	leastColumn = 8
)

type table struct {
	head, align []string
	rows        [][]string // These rows are not yet drawn.
	bytes       int
	wants       []int // wants has the width of each column's widest cell, and is nil until the head is drawn.
}

func (p *page) openTable(rule string) bool {
	if !only(rule, "|-: ") || !strings.Contains(rule, "|") {
		return false
	}
	head, align := splitRow(p.held), splitRow(rule)
	if len(head) != len(align) || slices.ContainsFunc(align, func(a string) bool { return !only(strings.Trim(a, ":"), "-") }) {
		return false
	}
	p.table, p.held = table{head: head, align: align}, ""
	return true
}

func splitRow(row string) []string {
	const pipe = "\x00" // Safe text has no such character.
	row = strings.ReplaceAll(row, `\|`, pipe)
	cells := strings.Split(strings.TrimSuffix(strings.TrimPrefix(row, "|"), "|"), "|")
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(strings.TrimSpace(cell), pipe, "|")
	}
	return cells
}

func (p *page) addRow(text string) {
	t := &p.table
	cells, row := splitRow(text), make([]string, len(t.head))
	// GitHub drops surplus cells, but they are mostly a pipe in some code.
	if n := copy(row, cells); n < len(cells) {
		row[n-1] = strings.Join(cells[n-1:], " | ")
	}
	t.rows = append(t.rows, row)
	t.bytes += len(text)
	if t.wants != nil || len(t.rows) >= sampleRows || t.bytes >= sampleBytes {
		p.drawRows()
	}
}

func (p *page) closeTable() {
	if p.table.head == nil {
		return
	}
	p.drawRows()
	if widths := share(p.table.wants, p.room()); widths != nil {
		p.border(widths, "╰", "┴", "╯")
	}
	p.table = table{}
}

func (p *page) drawRows() {
	t := &p.table
	first := t.wants == nil
	if first {
		t.wants = slices.Repeat([]int{2}, len(t.head))
		for _, row := range append([][]string{t.head}, t.rows...) {
			for i, cell := range row {
				for line := range strings.SplitSeq(p.inline(cell, ""), "\n") {
					t.wants[i] = max(t.wants[i], Width(line))
				}
			}
		}
	}
	widths := share(t.wants, p.room())
	if first && widths != nil {
		p.border(widths, "╭", "┬", "╮")
		p.gridRow(t.head, widths, p.Bold)
	} else if first && len(t.rows) == 0 {
		p.fields(make([]string, len(t.head)))
	}
	for i, row := range t.rows {
		top := first && i == 0
		if widths == nil {
			if !top {
				p.emit("")
			}
			p.fields(row)
			continue
		}
		if top || !slices.Equal(widths, t.wants) { // Wrapped rows need a line between them.
			p.border(widths, "├", "┼", "┤")
		}
		p.gridRow(row, widths, "")
	}
	t.rows = nil
}

// share narrows the widest columns until the table fits. It gives nil if the table cannot fit.
func share(wants []int, room int) []int {
	room -= 3*len(wants) + 1
	for most := min(slices.Max(wants), max(room, leastColumn)); ; most-- {
		widths, sum := make([]int, len(wants)), 0
		for i, want := range wants {
			widths[i] = min(want, most)
			sum += widths[i]
		}
		if sum <= room {
			return widths
		}
		if most <= leastColumn {
			return nil
		}
	}
}

func (p *page) border(widths []int, left, middle, right string) {
	bars := make([]string, len(widths))
	for i, w := range widths {
		bars[i] = strings.Repeat("─", w+2)
	}
	p.emit(p.Dim.Draw(left + strings.Join(bars, middle) + right))
}

func (p *page) gridRow(row []string, widths []int, ink Pen) {
	columns, height := make([][]string, len(row)), 0
	for i, cell := range row {
		columns[i] = fold(p.inline(cell, ink), widths[i], true)
		height = max(height, len(columns[i]))
	}
	bar := p.Dim.Draw("│")
	for y := range height {
		line := bar
		for i, column := range columns {
			text := ""
			if y < len(column) {
				text = column[y]
			}
			spare, left := max(0, widths[i]-Width(text)), 0
			if align := p.table.align[i]; strings.HasSuffix(align, ":") {
				left = spare
				if align[0] == ':' {
					left /= 2
				}
			}
			line += strings.Repeat(" ", left+1) + text + strings.Repeat(" ", spare-left+1) + bar
		}
		p.emit(line)
	}
}

func (p *page) fields(row []string) {
	for i, cell := range row {
		text := p.inline(p.table.head[i]+":", p.Bold) + " " + p.inline(cell, "")
		p.emit(Hang(fold(text, p.room()-2, true), "", "  ")...)
	}
}
