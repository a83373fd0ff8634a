package provider

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// maxEvent bounds a line, an event and a reply that is not streamed.
const maxEvent = 16 << 20

var (
	errTooLarge  = errors.New("the reply holds an event of more than 16 MiB")
	errNotEvents = errors.New("the reply is neither an event stream nor JSON")
)

// Event is a server-sent event.
type Event struct {
	Name string
	Data []byte // not blank; the caller's until the next event is read

	// Whole means that the server did not stream, and Data is its whole JSON body.
	Whole bool
}

// eventReader reads server-sent events. It looks at the body to see what it is,
// because compatible servers get the content type wrong in both directions.
type eventReader struct {
	in       *bufio.Reader
	declared bool // the content type says that this is an event stream
	sniffed  bool
	long     []byte // a line that did not fit in the buffer
	data     []byte
	halves   surrogates
}

func newEventReader(r io.Reader, contentType string) *eventReader {
	return &eventReader{in: bufio.NewReader(r), declared: strings.HasPrefix(contentType, "text/event-stream")}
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
		case "error": // older builds of llama-server put an error in a field of its own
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
			return Event{Name: name, Data: r.halves.join(data)}, nil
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

// line returns the next line without its ending. It may be the last, with io.EOF.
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
		// What has arrived is enough to describe it, and the rest may never end.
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
