package provider

import (
	"bytes"
	"strconv"
)

// escapeSize is the length of a JSON escape such as \ud83d.
const escapeSize = 6

// surrogates rejoins a character that a server has split between two events. One that
// slices UTF-16 text does so to an emoji, and each half alone would decode to U+FFFD.
type surrogates struct {
	high []byte // This first half ended a string, and waits for its second.
}

// join takes a first half off the end of a string in an event, and puts it before a second half that opens a later one.
func (s *surrogates) join(event []byte) []byte {
	if !bytes.Contains(event, []byte(`\ud`)) && !bytes.Contains(event, []byte(`\uD`)) {
		return event
	}
	waiting := s.high
	s.high = nil
	out := make([]byte, 0, len(event)+escapeSize)
	for i := 0; i < len(event); i++ {
		if event[i] != '\\' || i+1 == len(event) {
			out = append(out, event[i])
			continue
		}
		unit := escapedUnit(event[i:])
		isHigh, isLow := unit >= 0xd800 && unit < 0xdc00, unit >= 0xdc00 && unit < 0xe000
		if isHigh && bytes.HasPrefix(event[i+escapeSize:], []byte(`"`)) {
			s.high = bytes.Clone(event[i : i+escapeSize])
			i += escapeSize - 1
			continue
		}
		if isLow && bytes.HasSuffix(out, []byte(`"`)) {
			out = append(out, waiting...)
		}
		// What a backslash escapes starts no escape of its own.
		out = append(out, event[i], event[i+1])
		i++
	}
	return out
}

// escapedUnit gives the UTF-16 unit of the escape that text starts with, or 0 for another kind of escape.
func escapedUnit(text []byte) uint64 {
	if len(text) < escapeSize || text[1] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[2:escapeSize]), 16, 16)
	return unit
}
