package provider

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
)

// maxEvent bounds a line, an event and a reply that is not streamed.
const maxEvent = 16 << 20

var (
	errTooLarge  = errors.New("the reply holds an event of more than 16 MiB")
	errNotEvents = errors.New("the reply is neither an event stream nor JSON")
)

// Event is a server-sent event, or an event from one of AWS's frames.
type Event struct {
	Name string
	Data []byte // Data is not blank, and is valid until the next event is read.

	// Whole means that the server did not stream, and Data is its whole JSON body.
	Whole bool
}

// eventReader reads server-sent events. It tells what a body is from its first line,
// because compatible servers get the content type wrong in both directions.
type eventReader struct {
	in       *bufio.Reader
	declared bool   // declared means that the content type is that of an event stream.
	sniffed  bool   // sniffed means that the first line has been read.
	long     []byte // long holds a line that did not fit in the buffer.
	data     []byte
}

// next returns the next event. With errNotEvents, Data is the start of the body.
func (r *eventReader) next() (Event, error) {
	var name string
	r.data = r.data[:0]
	for {
		line, err := r.line()
		if err != nil && !errors.Is(err, io.EOF) {
			return Event{}, err
		}
		if !r.sniffed {
			line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
			r.sniffed = len(line) > 0
			if r.sniffed && !r.opensStream(line) {
				return r.whole(line)
			}
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch string(field) {
		case "event":
			name = string(bytes.TrimSpace(value))
		case "error": // Older builds of llama-server put an error in a field of its own.
			name = "error"
			fallthrough
		case "data":
			if name != "error" && len(r.data) == 0 && isKeepAlive(value) {
				break
			}
			if len(r.data)+len(value) > maxEvent {
				return Event{}, errTooLarge
			}
			r.data = append(append(r.data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
		}
		// A clean end also closes an event: some servers omit the last blank line.
		if len(line) > 0 && err == nil {
			continue
		}
		if data := bytes.TrimSpace(r.data); len(data) > 0 {
			return Event{Name: name, Data: data}, nil
		}
		if err != nil {
			return Event{}, err
		}
		name, r.data = "", r.data[:0]
	}
}

// isKeepAlive reports whether the data that opens an event only keeps the connection open.
// Some proxies send a comment or a bare word as data.
func isKeepAlive(data []byte) bool {
	switch data = bytes.TrimSpace(data); string(data) {
	case "ping", "keepalive", "keep-alive", "heartbeat":
		return true
	}
	return bytes.HasPrefix(data, []byte(":"))
}

// line returns the next line without its ending. The last line comes with io.EOF.
func (r *eventReader) line() ([]byte, error) {
	line, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		r.long = append(r.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) {
			line, err = r.in.ReadSlice('\n')
			if len(r.long)+len(line) > maxEvent {
				return nil, errTooLarge
			}
			r.long = append(r.long, line...)
		}
		line = r.long
	}
	return bytes.TrimRight(line, "\r\n"), err
}

func (r *eventReader) opensStream(line []byte) bool {
	field, _, _ := bytes.Cut(line, []byte(":"))
	switch string(field) {
	case "", "data", "event", "id", "retry", "error":
		return true
	}
	return r.declared && line[0] != '{' && line[0] != '[' && line[0] != '<'
}

// whole reads the rest of a body that is not a stream.
func (r *eventReader) whole(first []byte) (Event, error) {
	body := bytes.NewBuffer(append(bytes.Clone(first), '\n'))
	if first[0] != '{' && first[0] != '[' {
		// What has arrived is enough to describe the body, and the rest may never end.
		rest, _ := r.in.Peek(r.in.Buffered())
		body.Write(rest)
		return Event{Data: body.Bytes()}, errNotEvents
	}
	if _, err := body.ReadFrom(io.LimitReader(r.in, maxEvent)); err != nil {
		return Event{}, err
	}
	if body.Len() > maxEvent {
		return Event{}, errTooLarge
	}
	return Event{Data: body.Bytes(), Whole: true}, nil
}

// escapeSize is the length of a JSON escape such as \ud83d.
const escapeSize = 6

// surrogates rejoins a character that a server has split between two events. A server that
// slices UTF-16 text does so to an emoji, and each half alone would decode to U+FFFD.
type surrogates struct {
	high []byte // This first half ended a string, and waits for its second.
}

// join takes a first half off the end of a string in an event, and puts it before a second half that opens a later string.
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
