package provider

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/belay/belay/model"
)

// awsFrame takes the names and values of its headers in turn.
func awsFrame(payload string, headers ...string) []byte {
	head := []byte("\x01n\x04\x00\x00\x00\x07") // A header that holds a number.
	for pair := range slices.Chunk(headers, 2) {
		head = append(append(append(head, byte(len(pair[0]))), pair[0]...), 7, 0, byte(len(pair[1])))
		head = append(head, pair[1]...)
	}
	summed := func(data []byte) []byte { return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)) }
	frame := binary.BigEndian.AppendUint32(nil, uint32(16+len(head)+len(payload)))
	frame = summed(binary.BigEndian.AppendUint32(frame, uint32(len(head))))
	return summed(append(append(frame, head...), payload...))
}

func awsChunk() []byte {
	return awsFrame(`{"bytes":"eyJhIjoxfQ==","p":"abc"}`, ":message-type", "event", ":event-type", "chunk")
}

// dataOfFrames returns the data of each event, and no error at a clean end.
func dataOfFrames(in io.Reader) (data []string, _ error) {
	frames := frameReader{in: in}
	for {
		event, err := frames.next()
		if errors.Is(err, io.EOF) {
			return data, nil
		} else if err != nil {
			return data, err
		}
		data = append(data, string(event.Data))
	}
}

func TestFramesAreReadHoweverTheyArriveAndNeverIfDamaged(t *testing.T) {
	stream := slices.Concat(awsChunk(), awsFrame("", ":message-type", "event", ":event-type", "new"), awsChunk())
	got, err := dataOfFrames(iotest.OneByteReader(bytes.NewReader(stream)))
	if want := []string{`{"a":1}`, `{"a":1}`}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
	for i := 1; i < len(awsChunk()); i++ {
		flipped := awsChunk()
		flipped[i] ^= 1
		for _, bad := range [][]byte{flipped, awsChunk()[:i]} {
			if got, err := dataOfFrames(bytes.NewReader(bad)); err == nil || len(got) > 0 {
				t.Errorf("with damage at byte %d, got %q and error %v", i, got, err)
			}
		}
	}
}

func TestAnExceptionInAFrameIsClassified(t *testing.T) {
	for _, c := range []struct {
		kind, message string
		want          model.Class
	}{
		{"throttlingException", "Too many tokens, please wait before trying again.", model.RateLimit},
		{"validationException", "Input is too long for requested model.", model.Overflow},
		{"validationException", "Malformed input request", model.Invalid},
		{"modelStreamErrorException", "The system encountered an error.", model.Unavailable},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", framesType)
			_, _ = w.Write(awsFrame(`{"message":"`+c.message+`"}`, ":message-type", "exception", ":exception-type", c.kind))
		}))
		stream, err := Post(t.Context(), Config{BaseURL: server.URL}, "/", nil, []byte("{}"))
		if err == nil {
			_, err = stream.Next()
			stream.Close()
		}
		server.Close()
		if failure, ok := errors.AsType[*model.Error](err); !ok || failure.Class != c.want {
			t.Errorf("%s: got %#v, want the class %s", c.kind, err, c.want)
		}
	}
}
