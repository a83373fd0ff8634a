// Package editor is the terminal's input box. It does no I/O, and knows nothing of sessions.
//
// It does not use the textarea of bubbles, which has no undo and links a
// clipboard package that searches PATH at the start of every command.
package editor

import (
	"strings"

	tea "charm.land/bubbletea/v2"
)

// Command is a slash command to complete.
type Command struct {
	Name string // The slash is optional.
	Help string
}

// Options configure an [Editor].
type Options struct {
	History  []string                    // The oldest comes first.
	Files    func(query string) []string // Files gives the best first. A tea.Cmd calls it, so it may be slow.
	Commands []Command
}

// Event is what a message meant.
type Event int

// These are the events.
const (
	Nothing   Event = iota // The editor dealt with the message.
	Submitted              // Enter was pressed on text that is not blank. The caller should call Take.
	NotMine                // The editor has no use for the key, as for Ctrl-C, Esc with no popup or Enter with no text.
)

// Editor is a multi-line input.
type Editor struct {
	buffer

	options Options
	history history
	popup   popup
	pastes  []string // The markers stand for these. The history and the killed text may hold markers too.
	undo    []buffer
	killed  string
	notice  string // notice says why the last input was refused.

	placeholder string
	ownCursor   bool

	last, now action // They are what the previous message and the current message did.
	column    int    // A run of Up and Down aims for this column.
	room, top int    // They are the last view's cells for text, and its first row.
}

// An action is a kind of key whose repeats belong together.
type action int

const (
	other action = iota
	typing
	killing
	movingRows
)

const maxUndo = 200

// New returns an empty editor.
func New(o Options) *Editor {
	return &Editor{options: o, history: newHistory(o.History), room: 80}
}

// Update takes any message. The caller must pass on messages that it does not know, since the
// results of [Options.Files] come back that way.
func (e *Editor) Update(msg tea.Msg) (tea.Cmd, Event) {
	switch msg := msg.(type) {
	case found:
		e.offer(msg)
		return nil, Nothing
	case tea.PasteMsg:
		e.begin()
		e.popup = popup{}
		e.paste(msg.Content)
		return nil, Nothing
	case tea.KeyPressMsg:
		e.begin()
		return e.press(msg)
	}
	return nil, NotMine
}

func (e *Editor) begin() { e.last, e.now, e.notice = e.now, other, "" }

func (e *Editor) press(k tea.KeyPressMsg) (tea.Cmd, Event) {
	if k.Text != "" && k.Mod&(tea.ModCtrl|tea.ModAlt|tea.ModSuper) == 0 {
		e.now = typing
		if k.Text == " " {
			e.last = other
		}
		e.insert(clean(k.Text))
		return e.complete(), Nothing
	}
	key := k.Keystroke()
	if cmd, event := e.choose(key); event != NotMine {
		return cmd, event
	}
	if e.erase(key) {
		return e.complete(), Nothing
	}
	event := Nothing
	if !e.move(key) {
		event = e.command(key)
	}
	if event != NotMine {
		e.popup = popup{}
	}
	return nil, event
}

func (e *Editor) move(key string) bool {
	switch key {
	case "left", "ctrl+b":
		e.cursor = e.before()
	case "right", "ctrl+f":
		e.cursor = e.after()
	case "alt+b", "alt+left", "ctrl+left":
		e.cursor = e.wordBefore(isWord)
	case "alt+f", "alt+right", "ctrl+right":
		e.cursor = e.wordAfter()
	case "home", "ctrl+a":
		e.cursor = e.lineStart()
	case "end", "ctrl+e":
		e.cursor = e.lineEnd()
	case "ctrl+home":
		e.cursor = 0
	case "ctrl+end":
		e.cursor = len(e.text)
	case "up", "ctrl+p":
		e.moveRow(-1)
	case "down", "ctrl+n":
		e.moveRow(1)
	default:
		return false
	}
	return true
}

func (e *Editor) erase(key string) bool {
	switch key {
	case "backspace", "shift+backspace", "ctrl+h":
		e.replace(e.before(), e.cursor, "")
	case "delete", "ctrl+d":
		if e.text == "" {
			return false
		}
		e.replace(e.cursor, e.after(), "")
	case "ctrl+k":
		e.kill(e.cursor, max(e.lineEnd(), e.after()))
	case "ctrl+u":
		e.kill(min(e.lineStart(), e.before()), e.cursor)
	case "ctrl+w":
		e.kill(e.wordBefore(isNotSpace), e.cursor)
	case "alt+backspace", "ctrl+backspace", "ctrl+alt+h":
		e.kill(e.wordBefore(isWord), e.cursor)
	case "alt+d", "alt+delete", "ctrl+delete":
		e.kill(e.cursor, e.wordAfter())
	default:
		return false
	}
	return true
}

func (e *Editor) command(key string) Event {
	switch key {
	case "enter":
		if strings.HasSuffix(e.text[:e.cursor], `\`) {
			e.replace(e.cursor-1, e.cursor, "\n")
			return Nothing
		}
		if strings.TrimSpace(e.Text()) == "" {
			return NotMine
		}
		return Submitted
	case "shift+enter", "ctrl+j":
		e.insert("\n")
	case "ctrl+y":
		e.insert(e.killed)
	case "ctrl+_", "ctrl+-", "ctrl+/", "ctrl+shift+-":
		if n := len(e.undo) - 1; n >= 0 {
			e.buffer, e.undo = e.undo[n], e.undo[:n]
		}
	default:
		return NotMine
	}
	return Nothing
}

// replace is the one way that a key changes the text. A typed word is one step to undo.
func (e *Editor) replace(from, to int, text string) {
	if from == to && text == "" {
		return
	}
	if e.now != typing || e.last != typing {
		e.undo = append(e.undo[max(0, len(e.undo)-maxUndo):], e.buffer)
	}
	e.splice(from, to, text)
}

func (e *Editor) insert(text string) {
	if e.fits(e.size(text)) {
		e.replace(e.cursor, e.cursor, text)
	}
}

// kill cuts text for Ctrl-Y. As in readline, kills in a row are yanked as one.
func (e *Editor) kill(from, to int) {
	switch cut := e.text[from:to]; {
	case e.last != killing && cut == "":
		return
	case e.last != killing:
		e.killed = cut
	case from < e.cursor:
		e.killed = cut + e.killed
	default:
		e.killed += cut
	}
	e.now = killing
	e.replace(from, to, "")
}

// Text returns the text, with pastes expanded.
func (e *Editor) Text() string { return e.expand(e.text) }

// SetText replaces the text. The person can undo the replacement.
func (e *Editor) SetText(text string) {
	e.begin()
	e.popup, e.history = popup{}, newHistory(e.history.entries)
	e.replace(0, len(e.text), e.editable(text))
}

// Take returns the text, adds it to the history and empties the box.
func (e *Editor) Take() (text string) {
	text = e.Text()
	*e = Editor{options: e.options, history: e.history.with(text), pastes: e.pastes, killed: e.killed, room: e.room}
	return text
}
