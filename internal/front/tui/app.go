// Package tui is belay's interactive terminal. It is a view of a session's log:
// what it shows comes from events, and what a person does becomes a command. It never
// touches a store or runs a turn itself.
//
// It draws inline. Finished lines go once into the terminal's own scrollback,
// and only the few lines below them are ever drawn again.
package tui

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/front/tui/editor"
	"github.com/belay/belay/internal/front/tui/transcript"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
)

// Options say what [Run] shows.
type Options struct {
	Sessions service.Service
	Local    *local.Service // Local is the same as Sessions if those are this machine's, and nil otherwise.
	Server   string         // Server is the URL of the server that has the sessions, if one does.

	Session  string         // Session is opened, or created with the first prompt. If it is empty, a new session is made.
	Settings settings.Layer // They go with every prompt.
	By       string         // By is recorded as who answers and cancels.

	History  string        // History is the file of past prompts.
	Warnings <-chan string // They come from Sessions, which must not write to the terminal.
	Env      []string
}

// Run has the terminal until the person leaves or ctx ends. It gives the
// session that was open then, or "" if that session has no events.
func Run(ctx context.Context, o Options) (string, error) {
	// Requests outlive ctx by the moment that it takes to leave in good order.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var commands sync.WaitGroup
	defer commands.Wait()
	defer end()
	a := newApp(life, o, &commands)
	if err := a.screen.run(ctx, a); err != nil || a.t.State.Seq == 0 {
		return "", err
	}
	return a.id, nil
}

// app is the bubbletea model. Only the update loop touches it: work outside the loop takes
// what it needs beforehand, and hands back a [then].
type app struct {
	Options
	life     context.Context
	commands *sync.WaitGroup // commands counts the person's own commands, which must end before belay does.

	screen *screen
	t      *transcript.Transcript
	editor *editor.Editor
	files  *files
	menu   *menu // While there is a menu, it has the keyboard.

	tab
	shell *shell
	ran   []string // The person's commands and their output go with the next prompt.

	started  bool
	ticking  bool
	warned   map[string]bool
	sent     chan struct{} // sent is closed when the latest ordered request is done.
	lastQuit time.Time     // lastQuit is the time of a first Ctrl-C.
}

const (
	colourWait = 100 * time.Millisecond // The terminal has this long to say what its background is.
	quitWait   = 2 * time.Second        // A second Ctrl-C must come within this time.
)

func newApp(life context.Context, o Options, commands *sync.WaitGroup) *app {
	a := &app{Options: o, life: life, commands: commands, t: &transcript.Transcript{}, warned: map[string]bool{}, sent: make(chan struct{})}
	close(a.sent)
	a.screen, a.files = newScreen(&a.t.Layout, o.Env), &files{life: life, local: o.Local}
	a.tab = newTab(life, cmp.Or(o.Session, service.NewID()))
	a.editor = editor.New(editor.Options{History: readHistory(o.History), Files: a.files.match, Commands: completions()})
	return a
}

func (a *app) Init() tea.Cmd {
	a.screen.start(tea.RequestBackgroundColor)
	a.screen.after(colourWait, a.start)
	a.nextWarning()
	return a.screen.flush(nil)
}

// start prints nothing before the colours are known, since what is printed stays.
func (a *app) start() {
	if !a.started {
		a.started = true
		a.load()
	}
}

func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case then:
		msg()
	case tea.BackgroundColorMsg:
		a.start()
	case tea.KeyPressMsg:
		a.key(msg)
	case tea.PasteMsg:
		a.lastQuit = time.Time{}
		if a.menu != nil {
			a.menu.paste(msg.Content)
		} else {
			a.edit(msg)
		}
	default:
		a.edit(msg)
	}
	a.ask()
	a.tick()
	return a, a.screen.flush(a.t.Take())
}

func (a *app) edit(msg tea.Msg) editor.Event {
	cmd, event := a.editor.Update(msg)
	a.screen.start(cmd)
	return event
}

func (a *app) key(k tea.KeyPressMsg) {
	switch k.String() {
	case "ctrl+c":
		a.quit()
	case "ctrl+z":
		a.screen.start(tea.Suspend)
	case "ctrl+o":
		a.t.Unfold()
	default:
		a.lastQuit = time.Time{}
		if a.menu != nil {
			a.menuKey(k)
		} else if !a.approvalKey(k) {
			a.typed(k)
		}
	}
}

func (a *app) menuKey(k tea.KeyPressMsg) {
	m := a.menu
	choice, done := m.key(k)
	if done || k.String() == "esc" {
		a.menu = nil
	}
	if done {
		m.chosen(choice)
	}
}

// typed takes a key that no menu or approval wants.
func (a *app) typed(k tea.KeyPressMsg) {
	blank := strings.TrimSpace(a.editor.Text()) == ""
	switch name := k.String(); {
	case a.editor.Completing():
	case name == "tab" && !blank && a.t.State.Turn.Open:
		a.enter(true)
		return
	case name == "enter" && blank && a.stalled():
		a.carryOn()
		return
	}
	switch event := a.edit(k); {
	case event == editor.Submitted:
		a.enter(false)
	case event == editor.NotMine && k.String() == "esc":
		a.interrupt()
	case event == editor.NotMine && k.String() == "ctrl+d":
		a.screen.leave()
	}
}

// quit clears what is being typed, and leaves the second time.
func (a *app) quit() {
	if a.quitting() {
		a.screen.leave()
		return
	}
	a.lastQuit = time.Now()
	a.menu = nil
	a.editor.SetText("")
	a.screen.after(quitWait, func() {}) // The next frame takes the hint away.
}

func (a *app) quitting() bool { return time.Since(a.lastQuit) < quitWait }

// tick moves the spinner and checks on the session, but only while something is going on.
func (a *app) tick() {
	idle := !a.t.State.Turn.Open && len(a.t.State.Queue) == 0 && a.shell == nil
	if a.ticking || idle {
		return
	}
	a.ticking = true
	a.screen.after(transcript.Beat, func() {
		a.ticking = false
		if !a.glancing && time.Since(a.glanced) > time.Second {
			a.glance()
		}
	})
}

func (a *app) nextWarning() {
	a.screen.outside(func() then {
		select {
		case <-a.life.Done():
			return func() {}
		case warning := <-a.Warnings:
			return func() {
				a.warn(warning)
				a.nextWarning()
			}
		}
	})
}

// warn says a thing once, though a config's warnings come with every turn.
func (a *app) warn(message string) {
	if !a.warned[message] {
		a.warned[message] = true
		a.t.Warn("%s", message)
	}
}

// outcome takes, inside the update loop, what work outside the loop has come to.
func (a *app) outcome(next then, err error) {
	if err != nil {
		a.t.Fail("%s", a.screen.env.Mask(err.Error()))
	}
	if next != nil {
		next()
	}
}

// inOrder does work outside the update loop that must not overtake earlier work, as Esc might a prompt.
func (a *app) inOrder(work func(ctx context.Context) (then, error)) {
	earlier, done := a.sent, make(chan struct{})
	a.sent = done
	a.screen.outside(func() then {
		defer close(done)
		<-earlier
		next, err := work(a.life)
		return func() { a.outcome(next, err) }
	})
}
