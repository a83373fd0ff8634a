package screen

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// reach is how many bytes of the newest text the cursor can go back to, at least.
	reach = 32 << 10

	// maxRow is the length of the longest line that can be redrawn. Text that would overwrite a longer line goes below it.
	maxRow = 4 << 10

	// maxJump bounds the cursor's moves over empty space, and the lines that may lie below it.
	maxJump = 500

	// A few bytes can send the cursor over long lines, each of which is then taken apart. So each byte of
	// output pays for workPerByte cells and lines, and a program may owe for no more than maxWork.
	workPerByte = 16
	maxWork     = 256 << 10
)

// page holds the newest text and the cursor. While a program only prints, the text is
// just appended to. The cursor's line is taken apart into cells only once the cursor moves.
type page struct {
	secrets func(line string) []string

	text   []byte   // The text runs up to the cursor or, if there is a row, up to the row.
	row    *row     // The row is the cursor's line, or nil while the cursor is at the end of the text.
	column int      // The column counts only while there is a row.
	below  []string // These are the lines under the row, with the nearest last.

	floor    int // The cursor cannot go back past so many bytes of the text.
	scrolled int // So many lines have been given out.
	work     int // The work is the cells made and the lines crossed that output has not paid for.

	hasScreen bool // The floor is the top of the screen, from which a program counts rows.
	saved     *position
}

type position struct{ line, column int }

// print writes characters, tabs and newlines at the cursor.
func (p *page) print(text []byte) {
	for p.row != nil && len(text) > 0 {
		line, rest, ends := bytes.Cut(text, []byte("\n"))
		p.overwrite(string(line))
		text = rest
		if ends {
			p.newline()
		}
	}
	p.text = append(p.text, text...)
}

func (p *page) overwrite(line string) {
	for line != "" && p.column < maxRow {
		line, p.column = p.row.put(line, p.column)
	}
	if line != "" { // The line is now too long to be redrawn, so what lay below it cannot be redrawn either.
		p.closeRow()
		p.text = append(p.text, line...)
		p.below = nil
	}
}

// edit gives the cursor's line as cells.
func (p *page) edit() *row {
	if p.row != nil {
		return p.row
	}
	start := bytes.LastIndexByte(p.text, '\n') + 1
	if len(p.text)-start > maxRow {
		p.row, p.column = &row{secrets: p.secrets, followsText: true}, 0
		return p.row
	}
	p.row = newRow(string(p.text[start:]), p.secrets)
	p.text, p.column = p.text[:start], len(p.row.cells)
	p.work += len(p.row.cells)
	return p.row
}

// pay sets some bytes of output against the work of rendering them.
func (p *page) pay(size int) { p.work = max(p.work, 0) - size*workPerByte }

// mayLeaveRow reports whether the cursor may go to another line. If the program
// owes too much for that, a new screen begins instead, so that no text is lost.
func (p *page) mayLeaveRow() bool {
	if p.work > maxWork {
		p.startScreen()
		return false
	}
	return true
}

// closeRow makes the cursor's line a part of the text again.
func (p *page) closeRow() {
	if p.row != nil {
		p.text = append(p.text, p.row.String()...)
		p.row = nil
	}
}

func (p *page) newline() {
	p.closeRow()
	p.text = append(p.text, '\n')
	if len(p.below) > 0 {
		p.text = append(p.text, p.popBelow()...)
		p.setColumn(0)
	}
}

func (p *page) popBelow() (line string) {
	if last := len(p.below) - 1; last >= 0 {
		line, p.below = p.below[last], p.below[:last]
	}
	return line
}

func (p *page) setColumn(column int) {
	furthest := max(len(p.edit().cells), maxJump)
	p.column = min(max(column, 0), furthest)
}

func (p *page) moveColumns(by int) {
	p.edit()
	p.setColumn(p.column + by)
}

// moveRows moves down, or up if by is negative, and keeps the column.
func (p *page) moveRows(by int) {
	if !p.mayLeaveRow() {
		return
	}
	p.work += max(by, -by)
	p.edit()
	column := p.column
	p.closeRow()
	for ; by > 0; by-- {
		p.text = append(append(p.text, '\n'), p.popBelow()...)
	}
	for ; by < 0 && len(p.below) < maxJump; by++ {
		end := bytes.LastIndexByte(p.text, '\n')
		if end < p.floor {
			break
		}
		p.below = append(p.below, string(p.text[end+1:]))
		p.text = p.text[:end]
	}
	p.setColumn(column)
}

func linesIn(text []byte) int { return bytes.Count(text, []byte("\n")) }

// setRow counts from the top of the screen. Where that is not known, a new screen begins, so that no earlier output is lost.
func (p *page) setRow(row int) {
	if !p.hasScreen {
		p.startScreen()
	}
	p.moveRows(row - linesIn(p.text[p.floor:]))
}

func (p *page) saveCursor() {
	p.edit()
	p.saved = &position{p.scrolled + linesIn(p.text), p.column}
}

func (p *page) restoreCursor() {
	if saved := p.saved; saved != nil {
		p.moveRows(saved.line - p.scrolled - linesIn(p.text))
		p.setColumn(saved.column)
	}
}

// The sequences that erase take these parameters.
const (
	toEnd = iota
	fromStart
)

func (p *page) eraseLine(mode int) {
	if mode == toEnd && p.row == nil { // Programs that print in colour do this after every word.
		return
	}
	switch row := p.edit(); mode {
	case toEnd:
		row.truncate(p.column)
	case fromStart:
		row.blank(0, p.column+1)
	default:
		row.truncate(0)
	}
}

func (p *page) eraseScreen(mode int) {
	if mode > fromStart {
		p.startScreen()
		return
	}
	p.eraseLine(mode)
	if mode == toEnd {
		p.below = nil
	}
}

func (p *page) insertLines(count int) {
	if !p.mayLeaveRow() || p.edit().followsText || len(p.below)+count > maxJump {
		return
	}
	p.below = append(p.below, p.row.String())
	p.below = append(p.below, make([]string, count-1)...)
	p.row, p.column = newRow("", p.secrets), 0
}

func (p *page) deleteLines(count int) {
	if !p.mayLeaveRow() || p.edit().followsText {
		return
	}
	for range count - 1 {
		p.popBelow()
	}
	p.text, p.row = append(p.text, p.popBelow()...), nil
	p.setColumn(0)
}

// startScreen puts the cursor on an empty line under all that has been printed, and keeps it from going back.
func (p *page) startScreen() {
	p.text = append(p.text, p.rest()...)
	if len(p.text) > 0 && p.text[len(p.text)-1] != '\n' {
		p.text = append(p.text, '\n')
	}
	p.row, p.below, p.saved = nil, nil, nil
	p.floor, p.hasScreen = len(p.text), true
}

// rest gives the row and the lines below it, less the empty ones at the end.
func (p *page) rest() string {
	if p.row == nil {
		return ""
	}
	lines := []string{p.row.String()}
	for _, line := range slices.Backward(p.below) {
		lines = append(lines, line)
	}
	joined := strings.Join(lines, "\n")
	trimmed := strings.TrimRight(joined, "\n")
	if trimmed != "" && trimmed != joined {
		return trimmed + "\n"
	}
	return trimmed
}

func (p *page) String() string { return string(p.text) + p.rest() }

// scroll gives out the text that is beyond the cursor's reach, once there is enough to be worth moving.
func (p *page) scroll() string {
	if len(p.text) <= 2*reach {
		return ""
	}
	n := len(p.text) - reach
	if end := bytes.LastIndexByte(p.text[n-maxRow:n], '\n'); end >= 0 {
		n += end + 1 - maxRow
	}
	for !utf8.RuneStart(p.text[n]) {
		n--
	}
	final := string(p.text[:n])
	p.text = p.text[:copy(p.text, p.text[n:])]
	p.scrolled += strings.Count(final, "\n")
	p.hasScreen = p.hasScreen && p.floor >= n
	p.floor = max(p.floor-n, 0)
	return final
}

// take gives out all of the text, and leaves the page empty.
func (p *page) take() string {
	all := p.String()
	*p = page{secrets: p.secrets}
	return all
}
