package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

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
