package tui

import (
	"bytes"
	"os"
	"sync"
	"sync/atomic"

	"github.com/charmbracelet/x/ansi"
)

// output is the terminal, with a cursor that can be hidden in a place of our
// choosing. Bubbletea places only a cursor that it shows.
type output struct {
	*os.File
	hide atomic.Bool

	mu     sync.Mutex
	wanted bool // Bubbletea shows the cursor.
	hidden bool // This writer has overruled bubbletea.
}

// eraseBelow does what [ansi.EraseScreenBelow] does at the start of a row. In the top
// row, where narrowing can leave the live region, tmux would copy all that it erases to its scrollback.
const eraseBelow = ansi.EraseLineRight + "\x1b[C" + ansi.EraseScreenBelow + "\b"

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	show, hide := []byte(ansi.ShowCursor), []byte(ansi.HideCursor)
	if on, off := bytes.LastIndex(p, show), bytes.LastIndex(p, hide); on != off {
		o.wanted = on > off
	}
	sent, was := bytes.ReplaceAll(p, []byte(ansi.EraseScreenBelow), []byte(eraseBelow)), o.hidden
	o.hidden = o.hide.Load()
	switch {
	case o.hidden && was:
		sent = bytes.ReplaceAll(sent, show, nil)
	case o.hidden:
		sent = append(hide, bytes.ReplaceAll(sent, show, nil)...)
	case was && o.wanted:
		sent = append(sent, show...)
	}
	if _, err := o.File.Write(sent); err != nil {
		return 0, err
	}
	return len(p), nil
}

// WriteString keeps [io.WriteString] from going straight to the file.
func (o *output) WriteString(s string) (int, error) { return o.Write([]byte(s)) }

// release gives the cursor back, however the program has ended.
func (o *output) release() {
	o.hide.Store(false)
	_, _ = o.Write(nil) // There may be no terminal left.
}
