package turn

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// Responder may answer an approval while the turn waits. It abstains by
// returning no decision, or an error. Its context ends when the approval is
// settled in some other way.
type Responder func(ctx context.Context, q Question) (session.Answer, error)

// Question is an approval that is put to a [Responder].
type Question struct {
	Session string
	Seq     int64 // where the log stands, so that a front end can show it up to here first
	session.ApprovalRequested

	ForProject bool // Its grants, if it has any, can be kept for the project.
}

// await is for when no call can go on. It does one thing towards an answer:
// times approvals out, asks for those that the step needs, puts one to the
// responder, or parks the turn. The gate then looks again.
func (t *turn) await(ctx context.Context, current state.State) error {
	err := t.Record(state.Expire{})
	if err == nil {
		err = t.request(ctx, current)
	}
	if err != nil || t.State().Seq != current.Seq {
		return err
	}
	tasks, moved, err := t.log.tasksStanding(ctx)
	if moved {
		t.waiting.Clear()
	}
	if err != nil || moved || len(current.Pending())+len(tasks) == 0 { // a file may have changed since the gate looked
		return err
	}
	for _, request := range current.Pending() {
		q := t.question(current.Seq, request)
		if request.Kind == "" && t.hooked(session.OnApproval, request.Tool) && !t.abstained["hook "+q.Approval] {
			return t.respond(ctx, q, t.askHooks, "hook "+q.Approval)
		}
	}
	for _, request := range current.Pending() {
		if t.Responder != nil && !t.abstained[request.Approval] {
			return t.respond(ctx, t.question(current.Seq, request), t.Responder, request.Approval)
		}
	}
	return t.park(current, tasks)
}

// park returns nil if the log has moved on since the state, which may be the answer.
func (t *turn) park(current state.State, tasks []session.ApprovalRequested) error {
	if err := t.Record(state.Park{Seq: current.Seq, Tasks: tasks}); err != nil || !t.State().Turn.Parked {
		return err
	}
	return parked(append(current.Pending(), tasks...))
}

// request asks about all of a step's calls at once, so that a person who comes
// back to a parked turn is needed only once.
func (t *turn) request(ctx context.Context, current state.State) error {
	files := overlay{}
	for _, call := range current.Turn.Calls {
		if call.Finished != nil {
			continue
		}
		j := t.judge(current, call, files)
		if j.refusal != nil {
			continue
		}
		p := t.foresee(j, files)
		var err error
		switch {
		case j.asking == "":
		case j.unhooked: // nobody is asked about what a hook may yet block or change
			_, err := t.runHooks(ctx, j.hookInput(session.BeforeCall))
			return err
		case !call.Undecided():
			err = t.ask(j, p, "")
		case j.covered():
			err = t.Record(session.Answer{Approval: call.Request.Approval, Decision: session.Allow, By: "policy"})
		}
		if err != nil && !errors.Is(err, session.ErrAnswered) {
			return err
		}
	}
	return nil
}

// covered reports whether a grant or a rule has come to allow a call that waits. A stale one is for a person even so.
func (j job) covered() bool {
	return j.verdict.Effect == policy.Allow && j.Request.Reason != reasonStale && j.Request.Kind == ""
}

// NewApprovalID makes up an ID.
func NewApprovalID() string { return "ap_" + strings.ToLower(rand.Text()[:12]) }

// These say why a call that needs approval is refused.
const (
	notShown      = "tool_not_allowed: This call needs approval, and cannot be shown whole: "
	hidesGiven    = notShown + "it involves a value that you gave as a secret."
	hidesVariable = notShown + "it spells out a secret from a .env file or the environment. Refer to that by its variable, or leave it out."
)

func (t *turn) ask(j job, p preview, id string) error {
	request := session.ApprovalRequested{
		Approval: cmp.Or(id, NewApprovalID()),
		Call:     j.ID, Preview: t.describe(j, p), Reason: j.asking, Basis: strings.Join(p.basis, " "),
	}
	if j.action.Ask != nil {
		request.Kind, request.Preview = j.action.Ask.Kind, j.action.Ask.Text
	}
	if !j.Masked { // a grant with a mask in it would match nothing
		request.Grants = j.verdict.Grants
	}
	switch {
	case t.log.hides(request):
		return t.Record(session.CallFinished{Call: j.ID, Status: session.Denied, Output: hidesGiven})
	case t.log.hidesVariable(j, request):
		return t.Record(session.CallFinished{Call: j.ID, Status: session.Denied, Output: hidesVariable})
	}
	return t.Record(request)
}

// respond waits until the responder answers or abstains, the deadline passes,
// or someone else's answer settles the question or lets another call go on.
// An abstention is noted under the key.
func (t *turn) respond(ctx context.Context, q Question, responder Responder, key string) error {
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	if !q.Deadline.IsZero() {
		ctx, withdraw = context.WithDeadline(ctx, q.Deadline)
		defer withdraw()
	}
	answers := make(chan session.Answer, 1)
	go func() {
		answer, err := guarded(ctx, 0, func() (session.Answer, error) { return responder(ctx, q) })
		if err != nil {
			answer = session.Answer{}
		}
		answers <- answer
	}()
	for t.blockedOn(q.Approval) {
		select {
		case <-t.changed:
		case answer := <-answers:
			if ctx.Err() != nil {
				return nil // the gate's loop reports why
			}
			switch err := t.answer(q, answer); {
			case errors.Is(err, session.ErrInvalid):
				t.abstained[key] = true
			case !errors.Is(err, session.ErrAnswered):
				return err
			}
			return nil
		}
	}
	return nil
}

func (t *turn) blockedOn(approval string) bool {
	current := t.State()
	return slices.ContainsFunc(current.Pending(), func(r session.ApprovalRequested) bool { return r.Approval == approval }) &&
		len(t.ready(current)) == 0
}
