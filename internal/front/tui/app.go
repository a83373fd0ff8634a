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
)

// app is the bubbletea model. Only the update loop touches it: a command takes
// what it needs beforehand, and hands back a [then].
type app struct {
	Options
	life     context.Context
	commands *sync.WaitGroup // It counts the person's own commands, which must end before belay does.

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
	sent     chan struct{} // It is closed when the latest ordered request is done.
	lastQuit time.Time     // It is the time of a first Ctrl-C.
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
	return tea.Batch(tea.RequestBackgroundColor, after(colourWait, a.start), a.nextWarning())
}

// start prints nothing before the colours are known, since what is printed stays.
func (a *app) start() tea.Cmd {
	if a.started {
		return nil
	}
	a.started = true
	return a.load()
}

func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case then:
		cmd = msg()
	case tea.BackgroundColorMsg:
		cmd = a.start()
	case tea.KeyPressMsg:
		cmd = a.key(msg)
	case tea.PasteMsg:
		a.lastQuit = time.Time{}
		if a.menu != nil {
			a.menu.paste(msg.Content)
		} else {
			cmd, _ = a.editor.Update(msg)
		}
	default:
		cmd, _ = a.editor.Update(msg)
	}
	return a, tea.Batch(cmd, a.ask(), a.tick(), a.screen.flush(a.t.Take()))
}

func (a *app) key(k tea.KeyPressMsg) tea.Cmd {
	switch k.String() {
	case "ctrl+c":
		return a.quit()
	case "ctrl+z":
		return tea.Suspend
	case "ctrl+o":
		a.t.Unfold()
		return nil
	}
	a.lastQuit = time.Time{}
	if m := a.menu; m != nil {
		choice, done, cancelled := m.key(k)
		if done || cancelled {
			a.menu = nil
		}
		if done {
			return m.chosen(choice)
		}
		return nil
	}
	if cmd, mine := a.approvalKey(k); mine {
		return cmd
	}
	return a.typed(k)
}

// typed takes a key that no menu or approval wants.
func (a *app) typed(k tea.KeyPressMsg) tea.Cmd {
	blank := strings.TrimSpace(a.editor.Text()) == ""
	switch name := k.String(); {
	case a.editor.Completing():
	case name == "tab" && !blank && a.t.State.Turn.Open:
		return a.enter(true)
	case name == "enter" && blank && a.stalled():
		return a.carryOn()
	}
	cmd, event := a.editor.Update(k)
	switch {
	case event == editor.Submitted:
		return tea.Batch(cmd, a.enter(false))
	case event == editor.NotMine && k.String() == "esc":
		return a.interrupt()
	case event == editor.NotMine && k.String() == "ctrl+d":
		return a.screen.leave()
	}
	return cmd
}

// quit clears what is being typed, and leaves the second time.
func (a *app) quit() tea.Cmd {
	if a.quitting() {
		return a.screen.leave()
	}
	a.lastQuit = time.Now()
	a.menu = nil
	a.editor.SetText("")
	return after(quitWait, func() tea.Cmd { return nil }) // The next frame takes the hint away.
}

func (a *app) quitting() bool { return time.Since(a.lastQuit) < quitWait }

// tick moves the spinner and checks on the session, but only while something is going on.
func (a *app) tick() tea.Cmd {
	idle := !a.t.State.Turn.Open && len(a.t.State.Queue) == 0 && a.shell == nil
	if a.ticking || idle {
		return nil
	}
	a.ticking = true
	return after(transcript.Beat, func() tea.Cmd {
		a.ticking = false
		if !a.glancing && time.Since(a.glanced) > time.Second {
			return a.glance()
		}
		return nil
	})
}

func (a *app) nextWarning() tea.Cmd {
	return func() tea.Msg {
		select {
		case <-a.life.Done():
			return nil
		case warning := <-a.Warnings:
			return then(func() tea.Cmd {
				a.warn(warning)
				return a.nextWarning()
			})
		}
	}
}

// warn says a thing once, though a config's warnings come with every turn.
func (a *app) warn(message string) {
	if !a.warned[message] {
		a.warned[message] = true
		a.t.Warn("%s", message)
	}
}

func after(d time.Duration, next then) tea.Cmd {
	return tea.Tick(d, func(time.Time) tea.Msg { return next })
}

// request does work outside the update loop, and then shows its error or goes on inside the loop.
func (a *app) request(work func(ctx context.Context) (then, error)) tea.Cmd {
	return func() tea.Msg {
		next, err := work(a.life)
		return then(func() tea.Cmd {
			if err != nil {
				a.t.Fail("%s", a.screen.env.Mask(err.Error()))
			}
			if next == nil {
				return nil
			}
			return next()
		})
	}
}

// inOrder is [app.request] for work that must not overtake earlier work, as Esc might a prompt.
func (a *app) inOrder(work func(ctx context.Context) (then, error)) tea.Cmd {
	earlier, done := a.sent, make(chan struct{})
	a.sent = done
	return a.request(func(ctx context.Context) (then, error) {
		defer close(done)
		<-earlier
		return work(ctx)
	})
}
