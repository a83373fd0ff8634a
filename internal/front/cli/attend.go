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
	"github.com/belay/belay/session"
)

// turnFunc runs or resumes a turn, giving its updates to see.
type turnFunc func(ctx context.Context, c service.Service, see func(session.Update)) (service.Result, error)

// attend runs a turn in the foreground: it shows it, asks about its approvals
// if there is a terminal, and interrupts it on a signal.
func (a *app) attend(opts local.Options, run turnFunc) error {
	ctx, interrupt := interruptible()
	defer interrupt()
	v := &view{app: a, transcript: display.Transcript{Screen: a.stderr, Sent: a.sends}, interrupt: interrupt}
	v.moved.L = &v.mu
	if keys := keyboard(); keys != nil {
		opts.Responder = (&prompter{view: v, keys: keys}).ask
		v.transcript.Prompting = true
	}
	return a.using(opts, func(c service.Service) error {
		result, err := run(ctx, c, v.see)
		v.mu.Lock()
		defer v.mu.Unlock()
		if err == nil && v.err != nil {
			return fmt.Errorf("session %s: %w", result.Session, v.err)
		}
		if err != nil && v.seq > 0 {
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
				return v.seq > 0 && e.Session == result.Session ||
					!slices.ContainsFunc(result.Approvals, func(r session.ApprovalRequested) bool { return r.Approval == request.Approval })
			})
			if err := listed(a, waiting, "", listErr); err != nil {
				return err
			}
		}
		return a.conclude(result, err)
	})
}

// view shows a turn's updates.
type view struct {
	*app
	interrupt func()

	mu         sync.Mutex // guards the screen and all below
	transcript display.Transcript
	seq        int64     // of the last event shown
	moved      sync.Cond // signalled when seq changes
	err        error     // from stdout
}

func (v *view) see(u session.Update) {
	v.mu.Lock()
	defer v.mu.Unlock()
	e, isEvent := u.(session.Event)
	var err error
	if v.json {
		err = writeJSON(os.Stdout, u)
	} else {
		if end, ok := e.Body.(session.TurnFinished); ok {
			err = v.answer(end, v.transcript.Shown(end.Output))
		}
		v.transcript.Show(u)
	}
	if err != nil && v.err == nil {
		v.err = err
		v.interrupt() // nobody is listening any more
	}
	if isEvent {
		v.seq = e.Seq
		v.moved.Broadcast()
	}
}

// answer puts a turn's answer on stdout, unless that is the terminal on which it
// has been streamed. A pipe gets it byte for byte.
func (a *app) answer(end session.TurnFinished, streamed bool) error {
	text := end.Output
	if a.json || text == "" || end.Outcome != session.Completed && end.Reason != session.ReasonOutputLimit {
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
