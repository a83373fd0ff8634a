// Package screen turns what a program prints into the text that a terminal would be left showing.
//
// It is not a terminal of some size. Lines never wrap, nothing scrolls out of sight, and what
// a program clears the whole screen of stays above, as in a terminal's scrollback.
// Bytes pass through three stages: a sieve that takes out binary data, a parser of escape sequences, and a page.
// The package does no I/O, and imports nothing else of belay's.
package screen

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Screen renders one stream, in bounded memory. It is not safe for concurrent use.
type Screen struct {
	sieve  sieve
	parser parser
	page   page
}

// New returns an empty screen. The function secrets lists the secrets in a line, so that
// what is left of one after a part of it has been overwritten can be starred out.
func New(secrets func(line string) []string) *Screen {
	s := &Screen{page: page{secrets: secrets}}
	s.parser.page = &s.page
	s.sieve.parser = &s.parser
	return s
}

// Write takes more output, cut anywhere, and returns the text that nothing later can change.
func (s *Screen) Write(p []byte) (final string) {
	s.page.pay(len(p))
	s.sieve.write(p)
	return s.page.scroll()
}

// Pending gives the text after what has been returned, as it stands now.
func (s *Screen) Pending() string {
	s.sieve.judge()
	return s.page.String()
}

// Take returns the pending text, and leaves it out of the program's reach. Unless the
// output has ended, a character or an escape sequence that is not complete yet waits for its end.
func (s *Screen) Take(ended bool) string {
	if ended {
		s.sieve.end()
	} else {
		s.sieve.pause()
	}
	return s.page.take()
}

// TakeNote explains the stand-ins in the text since it was last called, if there were any.
func (s *Screen) TakeNote() (note string) {
	switch {
	case s.sieve.sawBinary:
		note = "[Binary output is not shown. Send it to a file, or through xxd or strings; or through iconv, if it is UTF-16 text.]"
	case s.parser.sawForeign:
		note = "[The output is not all valid UTF-8, and each <XX> stands for a byte in hex. " +
			"It is binary, is cut inside a character, or is in another encoding, which iconv can convert.]"
	case s.parser.sawControl:
		note = "[Each <XX> in the output stands for a binary control byte, in hex.]"
	}
	s.sieve.sawBinary, s.parser.sawForeign, s.parser.sawControl = false, false, false
	return note
}

// standIn is how a byte that is not text is shown. It ends in a sign, so
// that a credential which follows it is still found as a word of its own.
func standIn(c byte) string { return fmt.Sprintf("<%02X>", c) }

// Escape gives text with a stand-in for each NUL, and for each byte that is not valid UTF-8.
func Escape(text string) string {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return text
	}
	var escaped strings.Builder
	for text != "" {
		c, size := utf8.DecodeRuneInString(text)
		if c == 0 || c == utf8.RuneError && size == 1 {
			escaped.WriteString(standIn(text[0]))
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}

const (
	shiftOut = 0x0e
	shiftIn  = 0x0f
	escape   = 0x1b
	del      = 0x7f
)

// maxParameters bounds what is kept of one sequence's parameters.
const maxParameters = 64

type state int

const (
	ground       state = iota
	afterEscape        // The next byte says what kind of sequence this is.
	intermediate       // A sequence such as the choice of a character set waits for its last byte.
	inSequence         // A control sequence (CSI) is under way.
	inString           // A title, a link or an image is under way.
)

// parser follows the escape sequences of ECMA-48, and acts on those that move the cursor or erase.
type parser struct {
	page       *page
	state      state
	parameters []byte

	sawForeign bool // Some bytes were not UTF-8.
	sawControl bool // Some bytes were controls that a terminal would not act on.
}

// text takes characters with no control among them but tabs and newlines.
func (p *parser) text(text []byte) {
	for len(text) > 0 && p.state != ground {
		text = p.continueSequence(text)
	}
	if len(text) > 0 {
		p.page.print(text)
	}
}

// continueSequence takes the start of text into the sequence, and returns the rest. No sequence
// takes a newline, so one that is never finished hides no more than the rest of its line.
func (p *parser) continueSequence(text []byte) (rest []byte) {
	c := text[0]
	switch {
	case p.state == inString:
		end := bytes.IndexByte(text, '\n')
		if end < 0 {
			return nil
		}
		p.state = ground
		return text[end:]
	case c < ' ' || c >= utf8.RuneSelf:
		p.state = ground
		return text
	case p.state == afterEscape:
		p.begin(c)
	case p.state == intermediate && c >= '0':
		p.state = ground
	case p.state == inSequence && c >= '@':
		p.state = ground
		p.act(c)
	case p.state == inSequence && len(p.parameters) < maxParameters:
		p.parameters = append(p.parameters, c)
	}
	return text[1:]
}

// begin takes the byte after an escape.
func (p *parser) begin(c byte) {
	p.state = ground
	switch c {
	case '[':
		p.state, p.parameters = inSequence, p.parameters[:0]
	case ']', 'P', 'X', '^', '_':
		p.state = inString
	case '$': // Encodings such as ISO-2022-JP change to their other characters with this sequence.
		p.sawForeign = true
		p.page.print([]byte(standIn(escape) + "$"))
	case '7':
		p.page.saveCursor()
	case '8':
		p.page.restoreCursor()
	case 'D':
		p.page.moveRows(1)
	case 'E':
		p.page.newline()
	case 'M':
		p.page.moveRows(-1)
	case 'c':
		p.page.startScreen()
	default:
		if c < '0' {
			p.state = intermediate
		}
	}
}

// control acts on the terminal control at the start of rest, and returns how many bytes it took.
func (p *parser) control(rest []byte) int {
	switch c := rest[0]; {
	case c == escape:
		p.state = afterEscape
	case p.state == inString:
		if c == '\a' {
			p.state = ground
		}
	case c == '\r' && len(rest) > 1 && rest[1] == '\n': // The newline alone does the same.
	case c == '\r':
		p.page.setColumn(0)
	case c == '\b':
		p.page.moveColumns(-1)
	case c == '\v', c == '\f':
		p.page.newline()
	}
	return 1
}

// odd shows a byte that is neither text nor a terminal's control.
func (p *parser) odd(c byte) {
	if p.state == inString {
		return
	}
	p.state = ground
	if c >= utf8.RuneSelf {
		p.sawForeign = true
	} else {
		p.sawControl = true
	}
	p.page.print([]byte(standIn(c)))
}

// interrupt adds a line of belay's own, and leaves all up to it out of the program's reach.
func (p *parser) interrupt(line string) {
	p.state = ground
	p.page.startScreen()
	p.page.print([]byte(line + "\n"))
	p.page.startScreen()
}

// act carries out a control sequence, given its last byte.
func (p *parser) act(last byte) {
	if last == 'm' { // Colours are by far the commonest, and change no text.
		return
	}
	if len(p.parameters) > 0 && p.parameters[0] > ';' {
		// Of the private sequences, only the change to the alternate screen and back is followed.
		isAlternate := slices.Contains([]string{"?47", "?1047", "?1049"}, string(p.parameters))
		if isAlternate && (last == 'h' || last == 'l') {
			p.page.startScreen()
		}
		return
	}
	first, second, _ := bytes.Cut(p.parameters, []byte(";"))
	page, mode, count := p.page, number(first), max(number(first), 1)
	switch last {
	case 'A':
		page.moveRows(-count)
	case 'B', 'e':
		page.moveRows(count)
	case 'C', 'a':
		page.moveColumns(count)
	case 'D':
		page.moveColumns(-count)
	case 'E':
		page.moveRows(count)
		page.setColumn(0)
	case 'F':
		page.moveRows(-count)
		page.setColumn(0)
	case 'G', '`':
		page.setColumn(count - 1)
	case 'H', 'f':
		page.setRow(count - 1)
		page.setColumn(max(number(second), 1) - 1)
	case 'd':
		page.setRow(count - 1)
	case 'J':
		page.eraseScreen(mode)
	case 'K':
		page.eraseLine(mode)
	case 'L':
		page.insertLines(count)
	case 'M':
		page.deleteLines(count)
	case 'P':
		page.edit().delete(page.column, count)
	case 'X':
		page.edit().blank(page.column, page.column+count)
	case '@':
		page.edit().insert(page.column, count)
	case 's':
		page.saveCursor()
	case 'u':
		page.restoreCursor()
	}
}

// number gives 0 for a parameter that is left out, and no more than the furthest that the cursor may jump.
func number(parameter []byte) int {
	n, _ := strconv.Atoi(string(parameter))
	return min(max(n, 0), maxJump)
}
