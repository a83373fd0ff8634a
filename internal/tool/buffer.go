package tool

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/tool/screen"
)

// Buffer keeps the head and the tail of a stream in bounded memory.
// It is not safe for concurrent use.
type Buffer struct {
	half       int
	head, tail []byte
	total      int64
}

// NewBuffer returns a buffer that keeps up to size bytes.
func NewBuffer(size int) *Buffer { return &Buffer{half: size / 2} }

// Write adds p to the stream, and never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	add(b, p)
	return len(p), nil
}

// Add is Write for a string.
func (b *Buffer) Add(text string) { add(b, text) }

func add[T string | []byte](b *Buffer, p T) {
	n := len(p)
	b.total += int64(n)
	room := min(b.half-len(b.head), n)
	b.head, p = append(b.head, p[:room]...), p[room:]

	// The tail may grow to twice its size, so that small writes move no bytes.
	p = p[max(0, len(p)-b.half):]
	if len(b.tail)+len(p) > 2*b.half {
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-b.half:])]
	}
	b.tail = append(b.tail, p...)
}

// Total is the number of bytes written.
func (b *Buffer) Total() int64 { return b.total }

// Clone returns a buffer that has the same content and shares no memory with b.
func (b *Buffer) Clone() *Buffer {
	return &Buffer{half: b.half, head: bytes.Clone(b.head), tail: bytes.Clone(b.tail), total: b.total}
}

// Ends gives what was kept. If the middle was dropped, each cut is between lines where that loses little, and else between characters.
func (b *Buffer) Ends() (head, tail string) {
	head, tail = string(b.head), string(b.tail[max(0, len(b.tail)-b.half):])
	if b.total == int64(len(head)+len(tail)) {
		return head + tail, ""
	}
	if i := strings.LastIndexByte(head, '\n'); i >= len(head)/2 {
		head = head[:i]
	}
	head = string(screen.WholeRunes([]byte(head)))
	if i := strings.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	for i := 1; i < utf8.UTFMax && tail != "" && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	return head, tail
}

// String returns what was kept as valid UTF-8 with no NUL, and says how much was dropped.
func (b *Buffer) String() string { return b.Noted("") }

// Noted is like String, and adds the caller's note where the middle was dropped.
func (b *Buffer) Noted(note string) string {
	head, tail := b.Ends()
	omitted := b.total - int64(len(head)+len(tail))
	if omitted == 0 {
		return screen.Escape(head)
	}
	if note != "" {
		note += "\n"
	}
	return screen.Escape(fmt.Sprintf("%s\n[... %d bytes omitted ...]\n%s%s", head, omitted, note, tail))
}
