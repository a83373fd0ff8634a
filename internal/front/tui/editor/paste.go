package editor

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/front/display"
)

// MaxText is the most bytes that can be typed or pasted into the box.
const MaxText = 1 << 20

const (
	// A paste larger than either of these is folded into a marker.
	foldLines, foldBytes = 10, 1000

	// Recalled text is there to be edited, so it is folded only when it would slow each key.
	foldRecalled = 32 << 10

	// A marker is the number of a paste between two control characters. Clean
	// text has none, so nothing typed or pasted can pass for a marker.
	markOpen, markClose = "\x01", "\x02"
)

// clean makes control characters visible. Most terminals paste a line end as CR.
func clean(text string) string {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	return display.Safe(strings.ReplaceAll(text, "\r", "\n"))
}

func (e *Editor) paste(text string) {
	if !e.fits(len(text)) {
		return
	}
	text = clean(text)
	if len(text) > foldBytes || countLines(text) > foldLines {
		text = e.fold(text)
	}
	e.insert(text)
}

// fits reports whether there is room for more bytes, and tells the person if not.
func (e *Editor) fits(more int) bool {
	if e.size(e.text)+more > MaxText {
		e.notice = fmt.Sprintf("Not added: a prompt holds at most %d MiB. Save the text in a file and name it with @.", MaxText>>20)
		return false
	}
	return true
}

func (e *Editor) editable(text string) string {
	text = clean(text)
	if len(text) > foldRecalled {
		return e.fold(text)
	}
	return text
}

func (e *Editor) fold(text string) (marker string) {
	e.pastes = append(e.pastes, text)
	return markOpen + strconv.Itoa(len(e.pastes)-1) + markClose
}

func isMarker(unit string) bool { return strings.HasPrefix(unit, markOpen) }

// pieces splits text at its markers, and puts each paste in the place of its marker.
func (e *Editor) pieces(text string) []string {
	pieces := strings.Split(strings.ReplaceAll(text, markClose, markOpen), markOpen)
	for i := 1; i < len(pieces); i += 2 {
		n, _ := strconv.Atoi(pieces[i])
		pieces[i] = e.pastes[n]
	}
	return pieces
}

func (e *Editor) expand(text string) string { return strings.Join(e.pieces(text), "") }

func (e *Editor) size(text string) (bytes int) {
	for _, piece := range e.pieces(text) {
		bytes += len(piece)
	}
	return bytes
}

func (e *Editor) label(marker string) string {
	text := e.pieces(marker)[1]
	if n := countLines(text); n > 1 {
		return fmt.Sprintf("[pasted %d lines]", n)
	}
	return fmt.Sprintf("[pasted %d bytes]", len(text))
}

func countLines(text string) int { return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1 }
