package editor

import (
	"slices"
	"strings"
)

// history is the earlier prompts. The place after the last is the draft's.
type history struct {
	entries []string
	at      int
	edits   map[int]string // edits has the text as it was left at each place visited.
}

func newHistory(entries []string) history {
	return history{entries: slices.Clip(entries), at: len(entries), edits: map[int]string{}}
}

func (h history) with(text string) history {
	if n := len(h.entries); strings.TrimSpace(text) == "" || n > 0 && h.entries[n-1] == text {
		return newHistory(h.entries)
	}
	return newHistory(append(h.entries, text))
}

// recall goes one entry back (-1) or forward (1).
func (e *Editor) recall(by int) {
	h := &e.history
	to := h.at + by
	if to < 0 || to > len(h.entries) {
		return
	}
	h.edits[h.at] = e.text
	h.at = to
	text, visited := h.edits[to]
	if !visited {
		text = e.editable(h.entries[to])
	}
	e.buffer, e.undo = buffer{text, len(text)}, nil
}

// moveRow moves a row up (-1) or down (1), and past the edge into the history.
func (e *Editor) moveRow(by int) {
	rows := e.layout()
	y, x := e.locate(rows)
	y += by
	if y < 0 || y >= len(rows) {
		e.recall(by)
		return
	}
	e.now = movingRows
	if e.last != movingRows {
		e.column = x
	}
	row, used := rows[y], 0
	for at, unit := range units(e.text[:row.end], row.start) {
		e.cursor = at
		used += e.width(unit)
		if used > e.column {
			return
		}
	}
	// The end of a wrapped row is the start of the next.
	if !row.wrapped {
		e.cursor = row.end
	}
}
