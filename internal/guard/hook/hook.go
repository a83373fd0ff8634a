// Package hook defines the user's code that runs at fixed points of a turn, and runs it in a sandbox if it is a command.
// The turn decides when hooks run and what follows from their outcomes. This package writes no events.
package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/session"
)

// DefaultTimeout is the timeout of a hook that has none of its own.
const DefaultTimeout = 30 * time.Second

// Func is a hook's code. It should return soon after its context ends.
type Func func(context.Context, session.HookInput) (session.HookOutcome, error)

// Hook is a command or a Go function.
type Hook struct {
	Name    string // The log records by this name that the hook has run.
	On      session.HookPoint
	Tools   string // This is a glob of tools' names, or empty for every tool.
	Timeout time.Duration
	Run     Func

	IsCommand bool // A command's writes can be watched.
}

// Check refuses a point or a glob that could never match.
func Check(on session.HookPoint, tools string) error {
	points := []session.HookPoint{session.BeforeCall, session.AfterCall, session.OnApproval, session.BeforeCompaction, session.TurnEnd}
	isRegexpOrList := strings.ContainsAny(tools, "|() ") || strings.Contains(tools, ",") && !strings.Contains(tools, "{")
	switch {
	case !slices.Contains(points, on):
		return fmt.Errorf("on is %q, and must be one of %s", on, strings.Trim(fmt.Sprint(points), "[]"))
	case tools != "" && (on == session.BeforeCompaction || on == session.TurnEnd):
		return fmt.Errorf("a hook on %s is not about a call, so it takes no tools", on)
	case isRegexpOrList || !doublestar.ValidatePattern(tools):
		return fmt.Errorf(`tools is %q, and must be a name or a glob, such as "{write,edit}" or "mcp__*"`, tools)
	}
	return nil
}

// Matches reports whether the hook runs at a point, for a tool.
func (h Hook) Matches(on session.HookPoint, tool string) bool {
	return h.On == on && (h.Tools == "" || doublestar.MatchUnvalidated(h.Tools, tool))
}

// maxOutput is the most that a command may print.
const maxOutput = 8 << 20

// Command runs a shell command, which gets its input as JSON on stdin. It may print an
// outcome as a JSON object, or text as context. Exit code 2 blocks, for the reason on stderr.
func Command(script string, box sandbox.Sandbox) Func {
	return func(ctx context.Context, in session.HookInput) (outcome session.HookOutcome, err error) {
		input, err := encode(in)
		if err != nil {
			return outcome, err
		}
		stdout, stderr := &capped{room: maxOutput}, &capped{room: 4 << 10}
		p, err := box.Start(ctx, sandbox.Command{Script: script, Input: input, Output: stdout, Errors: stderr})
		if err != nil {
			return outcome, err
		}
		defer context.AfterFunc(ctx, p.Stop)()
		exit, err := p.Wait()
		said := strings.TrimSpace(stderr.text.String())
		switch {
		case err != nil || ctx.Err() != nil:
			return outcome, errors.Join(err, context.Cause(ctx))
		case exit.Code == 2:
			return session.HookOutcome{Block: cmp.Or(said, "it gave no reason")}, nil
		case exit.Code != 0:
			return outcome, errors.New(strings.TrimSuffix(fmt.Sprintf("exit code %d: %s", exit.Code, said), ": "))
		case stdout.room < 0:
			return outcome, fmt.Errorf("it printed over %d MiB", maxOutput>>20)
		}
		return parse(strings.TrimSpace(strings.TrimPrefix(stdout.text.String(), "\uFEFF")))
	}
}

// encode gives a hook's input. It escapes no more than JSON must, however the model wrote the arguments, since hooks search them with grep.
func encode(in session.HookInput) (*bytes.Buffer, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if in.Input != nil {
		var arguments any
		decoder := json.NewDecoder(bytes.NewReader(in.Input))
		decoder.UseNumber()
		if err := errors.Join(decoder.Decode(&arguments), encoder.Encode(arguments)); err != nil {
			return nil, err
		}
		in.Input = bytes.Clone(b.Bytes())
		b.Reset()
	}
	return &b, encoder.Encode(in)
}

// parse reads what a hook printed. It is strict, since a misspelt "block" must not let a call through.
func parse(text string) (outcome session.HookOutcome, _ error) {
	if !strings.HasPrefix(text, "{") {
		// A script may well print something else before its outcome.
		if i := strings.LastIndex(text, "\n{"); i >= 0 {
			if outcome, err := parse(text[i+1:]); err == nil {
				return outcome, nil
			}
		}
		return session.HookOutcome{Context: text}, nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&outcome)
	if err == nil && !json.Valid([]byte(text)) {
		err = errors.New("more follows it")
	}
	if err != nil {
		return outcome, fmt.Errorf("it must print one JSON object, with text for any of block, output and context, an object for input, or true for allow (%w)", err)
	}
	return outcome, nil
}

// capped keeps the start of what is written, and takes the rest so that the writer does not block.
type capped struct {
	text bytes.Buffer
	room int
}

func (c *capped) Write(p []byte) (int, error) {
	c.text.Write(p[:min(len(p), max(c.room, 0))])
	c.room -= len(p)
	return len(p), nil
}
