package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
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

	mu         sync.Mutex // mu guards the screen, and all the fields below.
	transcript display.Transcript
	latest     session.Event
	moved      sync.Cond // moved is signalled when the latest event has been shown.
	err        error     // err is the first failure to write to stdout.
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
		err = writeJSON(u)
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

// keyboard returns the terminal on which a person can answer, or nil.
func keyboard() *os.File {
	if !isTerminal(os.Stderr) {
		return nil
	}
	if isTerminal(os.Stdin) {
		return os.Stdin
	}
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return nil // "</dev/null" says that nobody is there.
	}
	tty, _ := os.Open("/dev/tty") // Stdin held the prompt.
	return tty
}

// prompter asks about approvals on the terminal.
type prompter struct {
	turn *foreground
	keys *os.File

	mu sync.Mutex // A withdrawn question may not have returned when the next is asked.

	// A read cannot be called off, so a read that outlives its question goes to the next question.
	reading chan typed
}

type typed struct {
	line string
	err  error
}

// ask is a responder. It abstains, which parks the turn, at the end of input.
func (p *prompter) ask(ctx context.Context, q service.Question) (session.Answer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.show(ctx, q.Seq, func() { p.turn.stderr.Approval(q.ApprovalRequested) })
	answer := session.Answer{By: whoami()}
	if q.Kind == session.KindQuestion {
		text, err := p.line(ctx, "Your answer (none parks the turn): ")
		if text != "" {
			answer.Decision, answer.Reason = session.Allow, text
		}
		return answer, err
	}
	choices := "[y]es, "
	if len(q.Grants) > 0 {
		choices += "for the [s]ession, "
	}
	keepable := len(q.Grants) > 0 && q.ForProject
	if keepable {
		choices += "[a]lways in this project, "
	}
	for {
		line, err := p.line(ctx, "Allow? "+choices+"[n]o (a reason may follow), [p]ark for later: ")
		if err != nil {
			return answer, err
		}
		word, reason, _ := strings.Cut(line, " ")
		word = strings.ToLower(strings.TrimRight(word, ",:."))
		switch {
		case (word == "y" || word == "yes") && reason == "":
			answer.Decision = session.Allow
		case (word == "s" || word == "session") && reason == "" && len(q.Grants) > 0:
			answer.Decision = session.AllowSession
		case (word == "a" || word == "always") && reason == "" && keepable:
			answer.Decision = session.AllowProject
		case word == "n" || word == "no":
			answer.Decision, answer.Reason = session.Deny, strings.TrimSpace(reason)
		case word != "p" && word != "park":
			continue
		}
		return answer, nil
	}
}

// show draws on the screen once the log has been shown up to seq, unless the
// question has been withdrawn by then.
func (p *prompter) show(ctx context.Context, seq int64, draw func()) {
	p.turn.mu.Lock()
	defer p.turn.mu.Unlock()
	for p.turn.latest.Seq < seq {
		p.turn.moved.Wait()
	}
	if ctx.Err() == nil {
		draw()
	}
}

func (p *prompter) line(ctx context.Context, question string) (string, error) {
	// What was typed before the question appeared is no answer to it.
	discardInput(fd(p.keys))
	result := p.reading
	p.reading = nil
	if result == nil || len(result) > 0 {
		result = make(chan typed, 1)
		go func() {
			line, err := bufio.NewReader(p.keys).ReadString('\n') // A terminal gives a line at a time.
			result <- typed{strings.TrimSpace(line), err}
		}()
	}
	p.show(ctx, 0, func() { p.turn.stderr.Ask(question) })
	select {
	case t := <-result:
		if t.err != nil {
			return "", io.EOF
		}
		p.show(ctx, 0, p.turn.stderr.Answered)
		return t.line, nil
	case <-ctx.Done():
		p.reading = result
		return "", ctx.Err()
	}
}
