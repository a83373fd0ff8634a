package runner

import (
	"fmt"
	"unicode/utf8"

	"github.com/belay/belay/internal/view"
)

// maxDelta keeps a delta's line under [maxLine] even if every byte takes six to escape.
const maxDelta = 8 << 10

// blocks is the state of a stream's text and reasoning, of which at most one block is open.
type blocks struct {
	count    int
	kind     view.Kind // It is empty if no block is open.
	name, id string
	held     string // It may be the start of a secret.
}

// prose streams text or reasoning. A block ends with its item, so a reply that starts afresh starts a new message.
func (t *translator) prose(c view.Change) {
	t.delta(c.Kind, c.Added)
	if c.Op == view.Closed && c.Kind == t.blocks.kind {
		t.closeBlock()
	}
}

func (t *translator) delta(kind view.Kind, text string) {
	if !t.stream || text == "" {
		return
	}
	b := &t.blocks
	if b.kind != kind {
		t.closeBlock()
		t.openBlock(kind)
	}
	text, b.held = t.mask.streamed(b.held + text)
	t.pieces(text)
}

func (t *translator) openBlock(kind view.Kind) {
	name, prefix := "message", "msg"
	switch {
	case kind == view.KindReasoning && t.b:
		name, prefix = "thought", "reason"
	case kind == view.KindReasoning:
		name, prefix = "reasoning", "reason"
	}
	b := &t.blocks
	b.kind, b.name, b.id = kind, name, fmt.Sprint(prefix, "-", b.count)
	b.count++
	t.emit(event{"type": name + "_start", "id": b.id})
}

func (t *translator) closeBlock() {
	if b := &t.blocks; b.kind != "" {
		t.pieces(t.mask.text(b.held))
		t.emit(event{"type": b.name + "_end", "id": b.id})
		b.kind, b.held = "", ""
	}
}

func (t *translator) pieces(text string) {
	for text != "" {
		piece := head(text, maxDelta)
		t.emit(event{"type": t.blocks.name + "_delta", "id": t.blocks.id, "delta": piece})
		text = text[len(piece):]
	}
}

// head gives up to n bytes, and splits no character.
func head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for i := n; i > max(0, n-utf8.UTFMax); i-- {
		if utf8.RuneStart(s[i]) {
			return s[:i]
		}
	}
	return s[:n]
}

// repeat says again what an earlier run has said.
func (t *translator) repeat(text string) {
	t.text.WriteString(text)
	t.delta(view.KindText, text)
}
