package tracing

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"strings"
	"time"
)

// proto is a protobuf message. The few that OTLP needs are written by hand,
// since the generated ones cost megabytes and time at every start. The numbers
// are those of opentelemetry/proto/trace/v1/trace.proto and common.proto.
type proto []byte

const wireVarint, wireFixed64, wireBytes, wireFixed32 = 0, 1, 2, 5

func (m proto) tag(field, wireType uint64) proto { return binary.AppendUvarint(m, field<<3|wireType) }

func (m proto) varint(field, v uint64) proto {
	return binary.AppendUvarint(m.tag(field, wireVarint), v)
}

func (m proto) fixed64(field, v uint64) proto {
	return binary.LittleEndian.AppendUint64(m.tag(field, wireFixed64), v)
}

func (m proto) bytes(field uint64, v []byte) proto {
	return append(binary.AppendUvarint(m.tag(field, wireBytes), uint64(len(v))), v...)
}

// text replaces invalid UTF-8, since a collector refuses a whole batch for one bad string.
func (m proto) text(field uint64, v string) proto {
	return m.bytes(field, []byte(strings.ToValidUTF8(v, "\uFFFD")))
}

func (m proto) time(field uint64, t time.Time) proto { return m.fixed64(field, uint64(t.UnixNano())) }

func (m proto) attrs(field uint64, attrs []Attr, capture bool) proto {
	for _, a := range attrs {
		_, isText := a.Value.(content)
		_, isDocument := a.Value.(document)
		if capture || !isText && !isDocument {
			m = m.bytes(field, proto{}.text(1, a.Key).bytes(2, anyValue(a.Value)))
		}
	}
	return m
}

func anyValue(value any) (m proto) {
	switch v := value.(type) {
	case string:
		return m.text(1, v)
	case content:
		return m.text(1, string(v))
	case document:
		data, _ := json.Marshal(v) // Its values are strings, and JSON from the log.
		return m.text(1, string(data))
	case int64:
		return m.varint(3, uint64(v))
	case float64:
		return m.fixed64(4, math.Float64bits(v))
	case []string:
		var array proto
		for _, item := range v {
			array = array.bytes(1, anyValue(item))
		}
		return m.bytes(5, array)
	}
	return nil
}

const (
	kindInternal = 1
	kindClient   = 3
	statusError  = 2
	flagSampled  = 1
)

func (s *Span) encode(capture bool) (m proto) {
	m = m.bytes(1, s.Parent.Trace[:]).bytes(2, s.ID[:])
	if s.Parent.Span != [8]byte{} {
		m = m.bytes(4, s.Parent.Span[:])
	}
	kind := uint64(kindInternal)
	if s.Remote {
		kind = kindClient
	}
	m = m.text(5, s.Name).varint(6, kind).time(7, s.Start).time(8, s.End).attrs(9, s.Attrs, capture)
	for _, e := range s.Events {
		m = m.bytes(11, proto{}.time(1, e.Time).text(2, e.Name).attrs(3, e.Attrs, capture))
	}
	if s.Failure != "" {
		m = m.bytes(15, proto{}.text(2, s.Failure).varint(3, statusError))
	}
	return binary.LittleEndian.AppendUint32(m.tag(16, wireFixed32), flagSampled)
}

// encode returns an ExportTraceServiceRequest.
func encode(resource []Attr, spans []*Span, capture bool) []byte {
	scope := proto{}.bytes(1, proto{}.text(1, "belay"))
	for _, s := range spans {
		scope = scope.bytes(2, s.encode(capture))
	}
	return proto{}.bytes(1, proto{}.bytes(1, proto{}.attrs(1, resource, true)).bytes(2, scope))
}

// rejectedSpans reads the partial success in an ExportTraceServiceResponse.
func rejectedSpans(response proto) (count uint64, why string) {
	_, partial := response.field(1)
	count, _ = partial.field(1)
	_, message := partial.field(2)
	return count, string(message)
}

// field finds a number or a string of bytes, which are all that a response holds. It returns as much of the bytes as is there.
func (m proto) field(number uint64) (uint64, proto) {
	r := bytes.NewBuffer(m)
	for {
		tag, _ := binary.ReadUvarint(r)
		value, err := binary.ReadUvarint(r)
		if err != nil || tag&7 != wireVarint && tag&7 != wireBytes {
			return 0, nil
		}
		var data proto
		if tag&7 == wireBytes {
			data = r.Next(int(min(value, uint64(r.Len()))))
		}
		if tag>>3 == number {
			return value, data
		}
	}
}
