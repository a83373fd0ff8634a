// Package screen turns what a program prints into the text that a terminal would be left showing.
//
// It is not a terminal of some size. Lines never wrap, nothing scrolls out of sight, and what
// a program clears the whole screen of stays above, as in a terminal's scrollback.
// Bytes pass through three stages: a sieve that takes out binary data, a parser of escape sequences, and a page.
package screen

import (
	"fmt"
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
func (s *Screen) Write(p []byte) (settled string) {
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
