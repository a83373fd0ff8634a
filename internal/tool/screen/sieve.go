package screen

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

const (
	// sampleSize is how much output, from its first odd byte on, decides whether it is binary.
	sampleSize = 512

	// minOdd is how many odd bytes it takes to be binary. Fewer are shown one by one.
	minOdd = 16

	// Within binary data, a line of minLine bytes with no odd one is text again. So is a shorter one at the very end.
	minLine     = 16
	minLastLine = 3
)

// sieve passes whole characters on to the parser, and takes out stretches of binary data.
// An odd byte is one that is not valid UTF-8, or a control that means nothing to a terminal.
type sieve struct {
	parser *parser

	partial []byte // These bytes start a character whose end has not come yet.
	sample  []byte // The sample begins with an odd byte, and has not been judged yet.

	omitted int64  // The binary stretch that is under way has this many bytes, or 0 if there is none.
	clean   []byte // These bytes have followed the last odd byte of the stretch.

	sawBinary bool
}

func (s *sieve) write(p []byte) {
	if len(s.partial) > 0 {
		p = append(s.partial, p...)
	}
	whole := WholeRunes(p)
	s.partial = append([]byte(nil), p[len(whole):]...)
	s.feed(whole)
}

// WholeRunes gives p without a last character that is cut short.
func WholeRunes(p []byte) []byte {
	for i := len(p) - 1; i >= 0 && i > len(p)-utf8.UTFMax; i-- {
		if utf8.RuneStart(p[i]) && !utf8.FullRune(p[i:]) {
			return p[:i]
		}
	}
	return p
}

func (s *sieve) feed(p []byte) {
	for len(p) > 0 {
		switch {
		case s.omitted > 0:
			p = s.skip(p)
		case len(s.sample) > 0:
			p = s.gather(p)
		default:
			p = s.pass(p)
			if len(p) > 0 {
				s.sample = append(s.sample, p[0])
				p = p[1:]
			}
		}
	}
}

// pass gives the parser all that comes before the first odd byte, and returns the rest.
func (s *sieve) pass(p []byte) []byte {
	for len(p) > 0 {
		if n := printable(p); n > 0 {
			s.parser.text(p[:n])
			p = p[n:]
		} else if isTerminalControl(p[0]) {
			p = p[s.parser.control(p):]
		} else {
			break
		}
	}
	return p
}

// gather adds whole characters to the sample, and returns the rest.
func (s *sieve) gather(p []byte) []byte {
	for len(p) > 0 && len(s.sample) < sampleSize {
		_, size := utf8.DecodeRune(p)
		s.sample = append(s.sample, p[:size]...)
		p = p[size:]
	}
	if len(s.sample) >= sampleSize {
		s.judge()
	}
	return p
}

// judge decides whether the sample is binary, however short it is.
func (s *sieve) judge() {
	sample := s.sample
	s.sample = nil
	if looksBinary(sample) {
		s.omitted = 1
		s.feed(sample[1:])
		return
	}
	for len(sample) > 0 {
		s.parser.odd(sample[0])
		sample = s.pass(sample[1:])
	}
}

// looksBinary tells binary data from text in a legacy encoding, which has
// no odd controls, and from a list with NULs between its entries, which has few.
func looksBinary(sample []byte) bool {
	controls, invalid, span := 0, 0, 0
	for i := 0; i < len(sample); {
		size, odd := next(sample[i:])
		if odd && sample[i] < utf8.RuneSelf {
			controls++
		} else if odd {
			invalid++
		}
		i += size
		if odd {
			span = i
		}
	}
	mostlyControls := controls*100 >= span*40
	mixed := controls*100 >= span*2 && invalid*100 >= span*5
	return controls+invalid >= minOdd && (mostlyControls || mixed)
}

// skip counts binary data until text resumes, and returns the rest.
func (s *sieve) skip(p []byte) []byte {
	for len(p) > 0 {
		size, odd := next(p)
		if odd {
			s.omitted += int64(len(s.clean) + size)
			s.clean = s.clean[:0]
		} else {
			s.clean = append(s.clean, p[:size]...)
		}
		p = p[size:]
		if s.endsLine(minLine) || len(s.clean) >= sampleSize {
			s.resume()
			break
		}
	}
	return p
}

func (s *sieve) endsLine(least int) bool {
	return len(s.clean) >= least && s.clean[len(s.clean)-1] == '\n'
}

// resume names the binary stretch, and passes on the text that follows it.
func (s *sieve) resume() {
	s.parser.interrupt(fmt.Sprintf("[%d bytes of binary data]", s.omitted))
	s.pass(s.clean)
	s.omitted, s.clean, s.sawBinary = 0, s.clean[:0], true
}

// pause passes on everything but a character that is not complete.
func (s *sieve) pause() {
	for len(s.sample) > 0 {
		s.judge()
	}
	if s.omitted == 0 {
		return
	}
	if !s.endsLine(minLastLine) && len(s.clean) < minLine {
		s.omitted += int64(len(s.clean))
		s.clean = s.clean[:0]
	}
	s.resume()
}

func (s *sieve) end() {
	s.feed(s.partial)
	s.partial = nil
	s.pause()
}

// next gives the size of the character at the start of p, and whether that is an odd byte.
func next(p []byte) (size int, odd bool) {
	if c := p[0]; c < utf8.RuneSelf {
		return 1, c < ' ' && c != '\n' && c != '\t' && !isTerminalControl(c)
	}
	_, size = utf8.DecodeRune(p)
	return size, size == 1
}

func isTerminalControl(c byte) bool {
	switch c {
	case '\a', '\b', '\v', '\f', '\r', shiftOut, shiftIn, escape, del:
		return true
	}
	return false
}

// printable gives the length of the text at the start of p that needs no rendering. Tabs and newlines are part of it.
func printable(p []byte) (n int) {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for n < len(p) {
		// Eight bytes are taken at once where all lie between a space and a tilde.
		for n+8 <= len(p) {
			word := binary.LittleEndian.Uint64(p[n:])
			if ((word-ones*' ')|(word+ones)|word)&highBits != 0 {
				break
			}
			n += 8
		}
		for end := min(n+8, len(p)); n < end; {
			c, size := p[n], 1
			if c >= utf8.RuneSelf {
				_, size = utf8.DecodeRune(p[n:])
				if size == 1 {
					return n
				}
			} else if c < ' ' && c != '\n' && c != '\t' || c == del {
				return n
			}
			n += size
		}
	}
	return n
}
