package turn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// Pass implements [engine.Gate]. It is [turn.Call] for one call, in the order that its agent chooses.
func (t *turn) Pass(ctx context.Context, id string, as *tool.Tool) (session.CallFinished, error) {
	for ctx.Err() == nil {
		grants := len(t.grants())
		j, err := t.judgeAlone(id, as)
		switch {
		case err != nil:
		case j.refusal == nil && j.unhooked:
			_, err = t.runHooks(ctx, j.hookInput(session.BeforeCall))
		case j.refusal != nil || j.asking == "":
			if !t.drain.enter() {
				<-ctx.Done() // which draining brings about once the other calls have ended
				continue
			}
			defer t.drain.leave()
			return t.runAlone(ctx, j, t.start)
		case j.Undecided() && j.covered():
			if err = t.Record(session.Answer{Approval: j.Request.Approval, Decision: session.Allow, By: "policy"}); errors.Is(err, session.ErrAnswered) {
				err = t.Record(state.Expire{})
			}
		case j.Undecided():
			err = t.attend(ctx, *j.Request, t.Attended, func(state.State) bool { return len(t.grants()) != grants })
		default:
			if err = t.ask(j, t.preview(j, nil), ""); err == nil && !isOpen(t.State(), id) {
				return session.CallFinished{Call: id, Status: session.Denied, Output: notShown}, nil
			}
		}
		if err != nil {
			return session.CallFinished{}, err
		}
	}
	return session.CallFinished{}, context.Cause(ctx)
}

// Observe implements [engine.Gate].
func (t *turn) Observe(ctx context.Context, id string, as *tool.Tool) (session.CallFinished, error) {
	j, err := t.judgeAlone(id, as)
	if err == nil && (j.verdict.Effect == policy.Deny || j.asking != "") {
		err = t.Record(session.Warned{Topic: "unasked " + j.Tool, Message: fmt.Sprintf(
			"the agent used %s without asking, where the policy says %s: %s", j.Tool, j.verdict.Effect, j.verdict.Reason)})
	}
	if err != nil {
		return session.CallFinished{}, err
	}
	// It is under way, whatever the verdict, and even if belay is shutting down.
	t.drain.change(func() { t.drain.running++ })
	defer t.drain.leave()
	if j.refusal != nil || j.asking != "" {
		j.verdict.Cleared = nil // Nobody has approved its paths.
	}
	j.refusal, j.Request, j.tool = nil, nil, *as
	if j.action, err = as.Prepare(j.Input); err != nil {
		return session.CallFinished{}, err
	}
	return t.runAlone(ctx, j, func(_ context.Context, j *job) error {
		started := session.CallStarted{Call: id, ReadOnly: j.tool.ReadOnly, Observed: true}
		if j.tool.ReadOnly {
			return t.Record(started)
		}
		return t.startWriting(t.writing, j, started)
	})
}

func (t *turn) judgeAlone(id string, as *tool.Tool) (job, error) {
	t.judging.Lock()
	defer t.judging.Unlock()
	current := t.State()
	if !isOpen(current, id) {
		return job{}, fmt.Errorf("call %q is not open", id)
	}
	j := t.judgeJob(current, job{Call: find(current, id), standIn: as}, nil)
	if j.refusal == nil && j.action.Foreign && j.Amended > 0 {
		j.refusal = &session.CallFinished{Call: id, Status: session.Denied,
			Output: "tool_blocked: A hook allows this call only with these arguments: " + bounded(string(j.Input), 2000)}
	}
	return j, nil
}

func find(s state.State, id string) state.Call {
	if i := slices.IndexFunc(s.Turn.Calls, func(c state.Call) bool { return c.ID == id }); i >= 0 {
		return s.Turn.Calls[i]
	}
	return state.Call{}
}

func isOpen(s state.State, id string) bool {
	c := find(s, id)
	return c.ID != "" && c.Finished == nil
}

func (t *turn) runAlone(ctx context.Context, j job, start func(context.Context, *job) error) (f session.CallFinished, err error) {
	defer catch(&err)
	if err = start(ctx, &j); j.refusal != nil {
		f = *j.refusal
	} else if err == nil {
		f, err = t.execute(ctx, j)
	}
	f.Output = t.log.redactor.Load().Text(f.Output)
	return f, err
}

// Await implements [engine.Gate]. With no agent running there is nothing to keep alive, so only responders are waited for.
func (t *turn) Await(ctx context.Context) error {
	current := t.State()
	for _, request := range current.Pending() {
		if err := t.attend(ctx, request, false, func(state.State) bool { return false }); err != nil {
			return err
		}
	}
	return nil
}

// attend returns nil once an approval is settled, or is to be judged again. It puts it to the hooks and the
// responder and then, if it may linger, waits for an answer from elsewhere.
func (t *turn) attend(ctx context.Context, request session.ApprovalRequested, linger bool, again func(state.State) bool) error {
	settled := func(s state.State) bool {
		return again(s) || !slices.ContainsFunc(s.Pending(), func(r session.ApprovalRequested) bool { return r.Approval == request.Approval })
	}
	waiting, stop := context.WithTimeout(ctx, t.Patience)
	defer stop()
	if !request.Deadline.IsZero() {
		waiting, stop = context.WithDeadline(waiting, request.Deadline)
		defer stop()
	}
	go func() {
		defer stop()
		t.log.await(waiting, settled)
	}()

	var err error
	if request.Kind == "" && t.hooked(session.OnApproval, request.Tool) {
		err = t.put(waiting, request, t.askHooks)
	}
	if err == nil && t.Responder != nil && !settled(t.State()) {
		err = t.put(waiting, request, t.Responder)
	}
	if err == nil && linger {
		<-waiting.Done()
	}
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return err
	}
	if err = t.Record(state.Expire{}); err == nil && !settled(t.State()) {
		return engine.ErrUnanswered
	}
	return err
}

// put gives a responder one question at a time, and records its answer if it has one.
func (t *turn) put(ctx context.Context, request session.ApprovalRequested, responder Responder) error {
	select {
	case t.asking <- struct{}{}:
		defer func() { <-t.asking }()
	case <-ctx.Done():
		return nil
	}
	q := t.question(t.State().Seq, request)
	answer, err := guarded(ctx, 0, func() (session.Answer, error) { return responder(ctx, q) })
	if abstains := err != nil || ctx.Err() != nil; !abstains {
		if err := t.answer(q, answer); !errors.Is(err, session.ErrInvalid) && !errors.Is(err, session.ErrAnswered) {
			return err
		}
	}
	return nil
}

// Same implements [engine.Gate].
func (t *turn) Same(c state.Call, name string, input json.RawMessage) bool {
	exact, err := t.log.exactInput(t.writing, c)
	return err == nil && c.Tool == name && bytes.Equal(canonical(exact), canonical(input))
}

// canonical sorts keys and drops spaces. It keeps every digit of a number.
func canonical(input json.RawMessage) []byte {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(input))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return input
	}
	sorted, _ := json.Marshal(value) // it has just been decoded
	return sorted
}

// Readable implements [engine.Gate].
func (t *turn) Readable(path string) bool {
	input, _ := json.Marshal(map[string]string{"path": path}) // strings always encode
	r := policy.Request{Tool: "read", Input: input, ReadOnly: true, Path: path}
	return t.tighten(t.Policy.Judge(r), r).Effect == policy.Allow && !t.hooked(session.BeforeCall, r.Tool)
}
