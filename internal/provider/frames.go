package provider

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
)

// framesType is the content type of AWS's binary event streams, in which Bedrock replies.
const framesType = "application/vnd.amazon.eventstream"

// A frame has its own length, its headers' length and a checksum of those two;
// then its headers and its payload; and last a checksum of all that came before.
const (
	preludeSize  = 12
	checksumSize = 4
)

var errFrame = errors.New("a frame of the event stream is damaged")

// frameReader reads the events in AWS's frames.
type frameReader struct {
	in    io.Reader
	frame []byte
}

func (r *frameReader) next() (Event, error) {
	for {
		headers, payload, err := r.nextFrame()
		if err != nil {
			return Event{}, err
		}
		event := eventOf(headers, payload)
		event.Data = bytes.TrimSpace(event.Data)
		if len(event.Data) > 0 && !isKeepAlive(event.Data) {
			return event, nil
		}
	}
}

// nextFrame gives io.EOF only between two frames.
func (r *frameReader) nextFrame() (headers map[string]string, payload []byte, _ error) {
	var prelude [preludeSize]byte
	if _, err := io.ReadFull(r.in, prelude[:]); err != nil {
		return nil, nil, err
	}
	size, headersSize := int64(binary.BigEndian.Uint32(prelude[:])), int64(binary.BigEndian.Uint32(prelude[4:]))
	switch {
	case !checksumHolds(prelude[:]) || size < preludeSize+headersSize+checksumSize:
		return nil, nil, errFrame
	case size > maxEvent:
		return nil, nil, errTooLarge
	}
	r.frame = append(append(r.frame[:0], prelude[:]...), make([]byte, size-preludeSize)...)
	if _, err := io.ReadFull(r.in, r.frame[preludeSize:]); errors.Is(err, io.EOF) {
		return nil, nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, nil, err
	}
	headers, ok := parseFrameHeaders(r.frame[preludeSize : preludeSize+headersSize])
	if !ok || !checksumHolds(r.frame) {
		return nil, nil, errFrame
	}
	return headers, r.frame[preludeSize+headersSize : size-checksumSize], nil
}

// checksumHolds reports whether data ends in the checksum of the rest of it.
func checksumHolds(data []byte) bool {
	end := len(data) - checksumSize
	return crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:])
}

// parseFrameHeaders reads headers that each have a name's length, the name, a type and a value.
func parseFrameHeaders(data []byte) (map[string]string, bool) {
	const counted = -1 // The value's length comes before it, in two bytes.
	// The types are true, false, four integers, bytes, text, a time and a UUID.
	sizes := [...]int{0, 0, 1, 2, 4, 8, counted, counted, 8, 16}
	headers := map[string]string{}
	for len(data) > 0 {
		typeAt := 1 + int(data[0])
		if typeAt >= len(data) || int(data[typeAt]) >= len(sizes) {
			return nil, false
		}
		name, size, rest := string(data[1:typeAt]), sizes[data[typeAt]], data[typeAt+1:]
		if size == counted && len(rest) >= 2 {
			size, rest = int(binary.BigEndian.Uint16(rest)), rest[2:]
		}
		if size == counted || size > len(rest) {
			return nil, false
		}
		headers[name] = string(rest[:size])
		data = rest[size:]
	}
	return headers, true
}

// eventOf returns the event in a frame, which has no data if the frame is to be skipped.
func eventOf(headers map[string]string, payload []byte) Event {
	var body struct {
		Bytes   []byte // Bytes is in base64, and holds one of the model's own events.
		Message string
	}
	_ = json.Unmarshal(payload, &body) // The decoder reports a payload that is no event.
	switch {
	case headers[":message-type"] != "event":
		kind := cmp.Or(headers[":exception-type"], headers[":error-code"], "unknown error")
		message := cmp.Or(body.Message, headers[":error-message"], "no reason given")
		failure, _ := json.Marshal(map[string]any{"type": kind, "code": statusOf(kind), "message": kind + ": " + message})
		return Event{Name: "error", Data: failure}
	case headers[":event-type"] != "chunk": // The format may gain other events.
		return Event{}
	case len(body.Bytes) > 0:
		return Event{Data: body.Bytes}
	}
	return Event{Data: payload} // Some compatible servers send the event without its wrapper.
}

// statusOf gives the HTTP status that one of Bedrock's exceptions has outside a stream.
func statusOf(exception string) int {
	switch strings.ToLower(exception) {
	case "validationexception":
		return http.StatusBadRequest
	case "accessdeniedexception":
		return http.StatusForbidden
	case "throttlingexception":
		return http.StatusTooManyRequests
	}
	return http.StatusInternalServerError
}
