package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/session"
)

// turnFunc runs or resumes a turn, giving its updates to see.
type turnFunc func(ctx context.Context, c service.Service, see func(session.Update)) (service.Result, error)

// inForeground runs a turn and shows it. It asks about approvals if there is a terminal,
// and interrupts the turn on a signal.
func (a *app) inForeground(opts local.Options, run turnFunc) error {
	ctx, interrupt := interruptible()
	defer interrupt()
	f := &foreground{app: a, transcript: display.Transcript{Screen: a.stderr, Sent: a.sends}, interrupt: interrupt}
	f.moved.L = &f.mu
	if keys := keyboard(); keys != nil {
		opts.Responder = (&prompter{turn: f, keys: keys}).ask
		f.transcript.Prompting = true
	}
	return a.using(opts, func(c service.Service) error {
		f.transcript.Recall = func(call string) view.Display { return recall(ctx, c, f.latest, call) }
		result, err := run(ctx, c, f.see)
		f.mu.Lock()
		defer f.mu.Unlock()
		if err == nil && f.err != nil {
			return fmt.Errorf("session %s: %w", result.Session, f.err)
		}
		if err != nil && f.latest.Seq > 0 {
			return fmt.Errorf("%w\nWhat was recorded is kept. Once that is mended: %s resume %s", err, a.belay, arg(result.Session))
		}
		if refusal, ok := errors.AsType[*service.ParkedError](err); ok {
			result.Approvals = refusal.Approvals
		}
		if a.json && len(result.Approvals) > 0 {
			// A program needs to know what is waiting, if nothing has happened or it is in a subagent's log.
			waiting, listErr := c.Approvals(ctx)
			waiting = slices.DeleteFunc(waiting, func(e session.Event) bool {
				request, _ := e.Body.(session.ApprovalRequested)
				wasPrinted := f.latest.Seq > 0 && e.Session == result.Session
				isOurs := slices.ContainsFunc(result.Approvals, func(r session.ApprovalRequested) bool { return r.Approval == request.Approval })
				return wasPrinted || !isOurs
			})
			if err := listed(a, waiting, "", listErr); err != nil {
				return err
			}
		}
		return a.conclude(result, err)
	})
}

// foreground shows a turn's updates.
type foreground struct {
	*app
	interrupt func()

	mu         sync.Mutex // It guards the screen, and all the fields below.
	transcript display.Transcript
	latest     session.Event
	moved      sync.Cond // It is signalled when the latest event has been shown.
	err        error     // It is the first failure to write to stdout.
}

func (f *foreground) see(u session.Update) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.moved.Broadcast()
	e, isEvent := u.(session.Event)
	if isEvent {
		f.latest = e
	}
	var err error
	if f.json {
		err = writeJSON(os.Stdout, u)
	} else {
		if end, ok := e.Body.(session.TurnFinished); ok {
			err = f.answer(end, f.transcript.Shown(end.Output))
		}
		f.transcript.Show(u)
	}
	if err != nil && f.err == nil {
		f.err = err
		f.interrupt() // Nobody is listening any more.
	}
}

// recall describes a call from the events before its result. It reads ever more of them, since a log may be long.
func recall(ctx context.Context, c service.Logs, result session.Event, call string) (found view.Display) {
	for back, after := int64(16), result.Seq; found.Subject == "" && after > 0; back *= 8 {
		after = max(0, result.Seq-back)
		var fold view.Fold
		for u, err := range c.Watch(ctx, result.Session, after) {
			if e, _ := u.(session.Event); err != nil || e.Seq >= result.Seq {
				break
			}
			for _, change := range fold.Apply(u) {
				if change.Call != nil && change.Call.ID == call {
					found = change.Call.Display
				}
			}
		}
	}
	return found
}

// answer puts a turn's answer on stdout, unless that is the terminal on which it
// has been streamed. A pipe gets it byte for byte.
func (a *app) answer(end session.TurnFinished, streamed bool) error {
	text := end.Output
	hasAnswer := end.Outcome == session.Completed || end.Reason == session.ReasonOutputLimit
	if a.json || text == "" || !hasAnswer {
		return nil
	}
	if isTerminal(os.Stdout) {
		if streamed {
			return nil
		}
		text = display.Safe(strings.ReplaceAll(text, "\r\n", "\n"))
	}
	_, err := fmt.Println(strings.TrimSuffix(text, "\n"))
	return err
}
