package tui

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/front/tui/transcript"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// tab is what belongs to the open session, and goes when another is opened.
type tab struct {
	id    string
	open  context.Context
	close func()

	loaded, watching bool
	early            []string        // These texts were entered before the session was loaded.
	next             machine.Choices // The next turn would run with these choices.

	standing service.Glance
	glanced  time.Time
	glancing bool
	stale    bool // An event has come since the glance under way began.

	asking   *asking
	answered map[string]bool // A glance may be older than an answer, so the answered approvals are kept.
}

func newTab(life context.Context, id string) tab {
	open, stop := context.WithCancel(life)
	return tab{id: id, open: open, close: stop, answered: map[string]bool{}}
}

// switchTo opens another session. A turn in the earlier session goes on.
func (a *app) switchTo(id string) {
	a.close()
	a.screen.start(a.screen.flush(a.t.Take()))
	a.tab = newTab(a.life, id)
	a.ran = nil
	*a.t = transcript.Transcript{Layout: a.t.Layout}
	a.load()
}

// within does work outside the update loop whose outcome means nothing once another session is open.
func (a *app) within(work func(ctx context.Context, id string) (then, error)) {
	open, id := a.open, a.id
	a.screen.outside(func() then {
		next, err := work(open, id)
		return func() {
			if open.Err() == nil {
				a.outcome(next, err)
			}
		}
	})
}

// load shows the log so far in one go, so that nothing in it passes for live.
func (a *app) load() {
	flags := a.Settings
	a.within(func(ctx context.Context, id string) (then, error) {
		var events []session.Event
		var sofar state.State
		for e, err := range a.Sessions.Log(ctx, id) {
			if errors.Is(err, session.ErrNotFound) {
				break
			}
			if err != nil {
				return a.loadedAs(nil, machine.Choices{}), err
			}
			events = append(events, e)
			_ = sofar.Apply(e) // Only the settings are wanted, and a newer server's event leaves those as they were.
		}
		next, err := a.choices(sofar.Settings, a.flagsFor(id, flags, len(events) > 0))
		if len(events) > 0 {
			err = nil // A person may watch a session without the key to run it.
		}
		return a.loadedAs(events, next), err
	})
}

func (a *app) loadedAs(events []session.Event, next machine.Choices) then {
	return func() {
		a.loaded, a.next = true, next
		a.files.in(next.Dir)
		a.greet(len(events) == 0)
		for _, e := range events {
			a.t.Show(e)
		}
		if len(events) > 0 || a.Local != nil { // A server cannot be asked about a session that it lacks.
			a.watch()
			a.glance()
		}
		for _, text := range a.early {
			a.act(text, false)
		}
	}
}

// flagsFor keeps --dir from moving a session that the command line did not name.
func (a *app) flagsFor(id string, flags settings.Layer, exists bool) settings.Layer {
	if exists && id != a.Session {
		flags.Dir = ""
	}
	return flags
}

// choices works out how a turn would run, as far as that can be known here.
func (a *app) choices(sofar session.Settings, flags settings.Layer) (machine.Choices, error) {
	guess := machine.Choices{Settings: sofar, Window: cmp.Or(flags.ContextWindow, sofar.ContextWindow)}
	guess.Model, guess.Dir = cmp.Or(flags.Model, sofar.Model), cmp.Or(flags.Dir, sofar.Dir)
	if a.Local != nil {
		next, err := a.Local.Machine.Setup.Choices(sofar, flags)
		if next.Dir == "" {
			next = guess
		}
		return next, err
	}
	entries, err := a.Sessions.Models()
	for _, e := range entries {
		guess.Models = append(guess.Models, e.Model)
		if e.Model == guess.Model {
			guess.Window = cmp.Or(guess.Window, e.ContextWindow)
		}
	}
	return guess, err
}

// reconsider follows a change of the session's settings, which may have been made elsewhere.
func (a *app) reconsider() {
	sofar := a.t.State.Settings
	a.within(func(context.Context, string) (then, error) {
		next, _ := a.choices(sofar, settings.Layer{}) // Sending a prompt will report what is wrong.
		return func() {
			if a.Settings.Model == "" || a.Settings.Model == next.Model {
				a.next = next
			}
		}, nil
	})
}

// watch follows the session from where the transcript stands.
func (a *app) watch() {
	if a.watching || !a.loaded {
		return
	}
	a.watching = true
	open, updates := a.open, make(chan session.Update, 1024)
	stream := a.Sessions.Watch(open, a.id, a.t.State.Seq)
	failure := new(error) // The error is read once updates is closed.
	go func() {
		defer close(updates)
		for u, err := range stream {
			if err != nil {
				*failure = err
				return
			}
			select {
			case updates <- u:
			case <-open.Done():
				return
			}
		}
	}()
	a.receive(updates, failure)
}

// receive takes all that has come, so that a fast model costs one frame and not one for each token.
func (a *app) receive(updates <-chan session.Update, failure *error) {
	a.within(func(context.Context, string) (then, error) {
		first, ok := <-updates
		if !ok {
			return func() { a.lost(*failure) }, nil
		}
		batch := []session.Update{first}
		for range len(updates) {
			batch = append(batch, <-updates)
		}
		return func() {
			a.show(batch)
			a.receive(updates, failure)
		}, nil
	})
}

func (a *app) lost(err error) {
	a.watching = false
	if err != nil {
		a.warn(err.Error())
	}
	open := a.open
	a.screen.after(2*time.Second, func() {
		if open.Err() == nil && !errors.Is(err, session.ErrNotFound) {
			a.watch()
		}
	})
}

func (a *app) show(batch []session.Update) {
	for _, u := range batch {
		a.t.Show(u)
		e, _ := u.(session.Event)
		switch b := e.Body.(type) {
		case session.Configured:
			a.reconsider()
		case session.ApprovalResolved:
			a.answered[b.Approval] = true
		case session.TurnStarted, session.TurnResumed, session.TurnFinished:
			a.standing = service.Glance{}
			a.glance()
		case session.ApprovalRequested, session.TurnParked:
			a.glance()
		}
	}
}

// glance asks what the log cannot say: whether the turn's owner lives, and what its subagents wait for.
func (a *app) glance() {
	a.stale = a.glancing
	if a.glancing || a.t.State.Seq == 0 {
		return
	}
	a.glancing = true
	a.within(func(ctx context.Context, id string) (then, error) {
		standing, err := a.Sessions.Glance(ctx, id)
		return func() {
			a.glancing, a.glanced = false, time.Now()
			if a.stale {
				a.glance()
			} else if err == nil { // The watch reports a lost server.
				a.standing = standing
			}
		}, nil
	})
}

// stalled reports whether the session has something to do, and no owner to do it.
func (a *app) stalled() bool {
	s, status := &a.t.State, a.standing.Status
	if s.Turn.Open {
		return a.asking == nil && (status == "crashed" || status == "parked")
	}
	return len(s.Queue) > 0 && status != "" && status != "running"
}
