package turn

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// mask returns a body with its secrets masked, and every event passes through it on the way to the log.
// It goes over every string by reflection, so that no new event or field can be missed.
func (l *Log) mask(ctx context.Context, body session.Body) (_ session.Body, err error) {
	switch b := body.(type) {
	case session.Configured:
		return b, nil // Settings that hold a secret are refused, since a mask would change their meaning.
	case session.InputQueued:
		l.learnLocked(Variables.Nearby, b.Text)
	case session.CallFinished:
		l.learnLocked(Variables.Variables, b.Output) // The call may have written a .env file, and printed it.
	case session.HookFinished:
		if body, err = l.maskAmendment(ctx, b); err != nil {
			return nil, err
		}
	case session.StepFinished:
		if body, err = l.maskCalls(ctx, b); err != nil {
			return nil, err
		}
	}
	v := reflect.New(reflect.TypeOf(body)).Elem()
	v.Set(reflect.ValueOf(body))
	maskValue(l.redactor.Load(), v)
	body, _ = reflect.TypeAssert[session.Body](v)
	return body, nil
}

func (l *Log) maskText(text string) string { return l.redactor.Load().Text(text) }

type logKey struct{}

// Hold has a secret masked from now on. The context must be one that a turn has given to its engine.
func Hold(ctx context.Context, secret string) {
	if l, ok := ctx.Value(logKey{}).(*Log); ok {
		l.Hold([]string{secret})
	}
}

// Hold has secrets masked from now on.
func (l *Log) Hold(secrets []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.base.Store(l.base.Load().With(secrets...))
	l.redactor.Store(l.redactor.Load().With(secrets...))
}

// maskCalls masks the arguments of a step's calls, after it has saved the exact arguments
// of each call that holds a secret. Later events copy a call's input from the state.
func (l *Log) maskCalls(ctx context.Context, step session.StepFinished) (session.StepFinished, error) {
	step.Parts = slices.Clone(step.Parts)
	for i, p := range step.Parts {
		if p.Kind != model.Call {
			continue
		}
		masked := l.maskInput(p.Input)
		r := l.redactor.Load()
		step.Parts[i].Input, step.Parts[i].Text = masked, r.Arguments(p.Text)
		// The calls of a reply that ended early never run.
		if step.Stop == model.StopEnd && !bytes.Equal(masked, p.Input) {
			step.Masked = append(step.Masked, p.Call)
			if err := l.store.KeepArguments(ctx, l.id, r.Text(p.Call), p.Input); err != nil {
				return step, fmt.Errorf("keep a call's arguments: %w", err)
			}
		}
	}
	return step, nil
}

// maskAmendment does the work of maskCalls for arguments that a hook has replaced.
func (l *Log) maskAmendment(ctx context.Context, b session.HookFinished) (session.HookFinished, error) {
	exact := b.Input
	if exact == nil {
		return b, nil
	}
	b.Input = l.maskInput(exact)
	b.Masked = !bytes.Equal(b.Input, exact)
	if !b.Masked {
		return b, nil
	}
	call, _ := findCall(l.state, b.Call)
	call.Amended++
	return b, l.store.KeepArguments(ctx, l.id, argumentsKey(call), exact)
}

// argumentsKey names a call's exact arguments. Each amendment has its own key, since a crash may keep the amendment out of the log.
func argumentsKey(c state.Call) string {
	if c.Amended == 0 {
		return c.ID
	}
	return fmt.Sprint(c.ID, "\x00", c.Amended)
}

// maskInput masks a call's arguments, and learns the values of secret fields, which a tool may echo.
func (l *Log) maskInput(input json.RawMessage) json.RawMessage {
	r := l.redactor.Load()
	masked, secrets := r.JSON(input)
	if len(secrets) > 0 {
		r = r.With(secrets...)
		l.redactor.Store(r)
		masked, _ = r.JSON(input) // Another field may repeat a secret.
	}
	return masked
}

// hidesGivenSecret reports whether a person would miss part of a request only because the
// model once gave that text as a secret. The text may be anything, such as "; rm -r src".
func (l *Log) hidesGivenSecret(a session.ApprovalRequested) bool {
	shown := strings.Join(append([]string{a.Preview, a.Reason}, a.Grants...), "\n")
	return l.maskText(shown) != l.base.Load().Text(shown)
}

func maskValue(r *redact.Redactor, v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() { // Named string types hold belay's own words.
			v.SetString(r.Text(v.String()))
		}
	case reflect.Slice:
		if v.Len() > 0 && v.Type().Elem().Kind() != reflect.Uint8 {
			v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v)) // The caller's slice stays as it is.
			for i := range v.Len() {
				maskValue(r, v.Index(i))
			}
		}
	case reflect.Struct:
		if p, ok := reflect.TypeAssert[*model.Part](v.Addr()); ok {
			p.Call, p.Tool = r.Text(p.Call), r.Text(p.Tool)
			if p.Kind != model.Reasoning || p.Signature == "" { // A provider refuses signed text that has changed.
				p.Text = r.Text(p.Text)
			}
			return
		}
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				maskValue(r, v.Field(i))
			}
		}
	}
}

// exactInput returns the arguments that a call runs with.
func (l *Log) exactInput(ctx context.Context, call state.Call) (json.RawMessage, error) {
	if !call.Masked {
		return call.Input, nil
	}
	input, err := l.store.Arguments(ctx, l.id, argumentsKey(call))
	if err != nil {
		return nil, fmt.Errorf("the call did not run, because its arguments held a secret and their exact form is lost: %w", err)
	}
	l.maskInput(input) // This process has yet to learn the secrets, if another one logged the call.
	return input, nil
}

// Exact gives the exact arguments of the calls that have yet to run, by their keys in the store.
func (l *Log) Exact(ctx context.Context) (map[string][]byte, error) {
	inputs := map[string][]byte{}
	for _, c := range l.State().Turn.Calls {
		isDenied := c.Answer != nil && !c.Answer.Decision.Allows()
		if c.Masked && c.Finished == nil && !c.Writes() && !isDenied {
			input, err := l.store.Arguments(ctx, l.id, argumentsKey(c))
			if err != nil {
				return nil, fmt.Errorf("the arguments of a call of %s held a secret, and their exact form is lost: %w", c.Tool, err)
			}
			inputs[argumentsKey(c)] = input
		}
	}
	return inputs, nil
}

// keptCalls lists the calls whose exact arguments are still needed.
func keptCalls(s state.State) (ids []string) {
	for _, c := range s.Turn.Calls {
		if c.Masked && c.Finished == nil {
			ids = append(ids, argumentsKey(c))
		}
	}
	return ids
}

// Variables finds the secrets that come and go during a session, as those in .env files do.
type Variables interface {
	// Variables gives all the variables that have held a secret so far. The list only ever grows at its end.
	// The texts are about to be masked, and may name files to search.
	Variables(texts ...string) []redact.Variable

	// Nearby is like Variables, but for a prompt. It may leave distant folders for later, so that a turn starts at once.
	Nearby(texts ...string) []redact.Variable

	// IsOrdinary reports whether a secret is also used as an ordinary word.
	IsOrdinary(secret string) bool
}

// learned is what a log has taken from its [Variables].
type learned struct {
	source Variables        // The source may be nil.
	count  int              // This many of the source's variables have been taken.
	alone  *redact.Redactor // This masks the variables and nothing else.
}

// Follow has the secrets of a source masked from now on. An earlier source's secrets stay masked, but that source is no longer read.
func (l *Log) Follow(source Variables, texts ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.learned.source, l.learned.count = source, 0
	l.learnLocked(Variables.Nearby, texts...)
}

// learn catches up with the source, before some texts are masked.
func (l *Log) learn(texts ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.learnLocked(Variables.Variables, texts...)
}

func (l *Log) learnLocked(search func(Variables, ...string) []redact.Variable, texts ...string) {
	source := l.learned.source
	if source == nil {
		return
	}
	fresh := search(source, texts...)[l.learned.count:]
	if len(fresh) == 0 {
		return
	}
	l.learned.count += len(fresh)
	l.learned.alone = l.learned.alone.WithVariables(fresh, source.IsOrdinary)
	l.base.Store(l.base.Load().WithVariables(fresh, source.IsOrdinary))
	l.redactor.Store(l.redactor.Load().WithVariables(fresh, source.IsOrdinary))
}

// hidesVariable reports whether a mask would keep a person from seeing what a call does. The model sees
// the secrets of a .env file only as masks, so a secret that it spells out may be one that it has put there.
// In a command, such a mask could hide anything. Elsewhere it matters only if the secret could be code.
func (l *Log) hidesVariable(j job, request session.ApprovalRequested) bool {
	l.mu.Lock()
	alone := l.learned.alone
	l.mu.Unlock()
	text, isCommand := string(j.request.Input), j.action.Command != ""
	if isCommand { // A command's preview also shows the access that it asks for.
		text = request.Preview
	}
	text += "\n" + request.Reason
	byShape := redact.New().Hidden(text)
	return slices.ContainsFunc(alone.Hidden(text), func(secret string) bool {
		couldBeCode := isCommand || strings.ContainsAny(secret, " \t\n;|&$<>(){}`'\"\\/")
		return couldBeCode && !slices.Contains(byShape, secret)
	})
}
