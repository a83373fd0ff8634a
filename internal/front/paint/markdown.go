package paint

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// The Markdown parser is our own because a line in the scrollback cannot be
// redrawn, so the parser must know which lines are final. goldmark, gomarkdown and
// rsc.io/markdown parse only whole documents, and each builds tables at the
// start of every command.
//
// It departs from CommonMark where a later line would change an earlier one: a
// line break stays a line break, emphasis ends with its line, and reference links and
// HTML are shown as written.

// maxLine is the most bytes drawn as one line; the rest starts a new line. The limit
// bounds the cost of [Stream.Pending], and of matching brackets.
const maxLine = 4096

// Markdown draws a whole text.
func Markdown(text string, width int, t Theme) []string {
	var s Stream
	s.Add(text)
	return s.Pending(width, t)
}

// Stream draws Markdown as it arrives. Its zero value is ready to use. All that
// Finished has returned, followed by Pending, is what [Markdown] gives for the
// text so far; so when the reply ends, print Finished and then Pending.
type Stream struct {
	unread []byte
	blocks blocks
}

// Add takes the next piece of the text.
func (s *Stream) Add(delta string) { s.unread = append(s.unread, delta...) }

// Finished returns, once, the lines that no later text can change.
func (s *Stream) Finished(width int, t Theme) []string {
	p := page{blocks: &s.blocks, Theme: t, width: width}
	s.unread = p.read(s.unread)
	return fit(p.rows, width)
}

// Pending returns the lines after the finished ones, as they stand for now. Called after
// Finished, its cost does not grow with the length of the text.
func (s *Stream) Pending(width int, t Theme) []string {
	b := s.blocks
	b.nest, b.table.rows = slices.Clone(b.nest), slices.Clip(b.table.rows)
	p := page{blocks: &b, Theme: t, width: width}
	if rest := p.read(s.unread); len(rest) > 0 {
		p.line(rest, false)
	}
	p.flush()
	return fit(p.rows, width)
}

// read draws the whole lines of text, and returns the rest.
func (p *page) read(text []byte) []byte {
	for {
		switch end := bytes.IndexByte(text[:min(len(text), maxLine+1)], '\n'); {
		case end >= 0:
			p.line(text[:end], false)
			text = text[end+1:]
		case len(text) > maxLine:
			end = breakPoint(text)
			p.line(text[:end], true)
			text = text[end:]
		default:
			return text
		}
	}
}

// breakPoint is where to end an overlong line: after a space, or else between graphemes.
func breakPoint(text []byte) int {
	if i := bytes.LastIndexByte(text[:maxLine], ' '); i > maxLine/2 {
		return i + 1
	}
	end := maxLine
	for end > maxLine-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	last := 0
	for cell := range cells(string(text[:end])) {
		last = len(cell)
	}
	if last < maxLine/2 {
		end -= last
	}
	return end
}
