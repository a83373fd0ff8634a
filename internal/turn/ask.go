package turn

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"strings"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// NewApprovalID makes up the ID of an approval.
func NewApprovalID() string { return "ap_" + randomID() }

func randomID() string { return strings.ToLower(rand.Text()[:12]) }

// ask requests a call's approval. It refuses the call instead if masks would keep a person from seeing what the call does.
func (t *turn) ask(j *job, id string) error {
	request := session.ApprovalRequested{
		Approval: id, Call: j.ID, Preview: t.describe(*j, j.preview), Reason: j.asking, Basis: strings.Join(j.preview.basis, " "),
	}
	if j.action.Ask != nil {
		request.Kind, request.Preview = j.action.Ask.Kind, j.action.Ask.Text
	}
	if !j.Masked { // A grant with a mask in it would match nothing.
		request.Grants = j.verdict.Grants
	}
	const notShown = "This call needs approval, and cannot be shown whole: "
	switch {
	case t.log.hidesGivenSecret(request):
		return t.settle(j, engine.NotAllowed.Result(j.ID, notShown+"it involves a value that you gave as a secret."))
	case t.log.hidesVariable(*j, request):
		return t.settle(j, engine.NotAllowed.Result(j.ID,
			notShown+"it spells out a secret from a .env file or the environment. Refer to that by its variable, or leave it out."))
	}
	return t.Record(request)
}

// foresee yields the open calls of a step that are not refused. Each is judged and previewed as if the calls before it had run.
func (t *turn) foresee(current state.State) iter.Seq[job] {
	return func(yield func(job) bool) {
		files := t.files()
		for _, call := range current.Turn.Calls {
			if call.Finished != nil {
				continue
			}
			j := t.judge(current, job{Call: call}, files)
			if j.stage == toRefuse {
				continue
			}
			j.preview = files.apply(j)
			if !yield(j) {
				return
			}
		}
	}
}

// askAll asks about all of a step's calls at once, so that a person who comes back to a parked turn is needed only once.
func (t *turn) askAll(ctx context.Context, current state.State) error {
	for j := range t.foresee(current) {
		if j.asking == "" {
			continue
		}
		// A hook may block a call or change it, and so change what the later calls would do.
		if err := t.advance(ctx, &j); err != nil || j.stage == toHook {
			return err
		}
	}
	return nil
}

// AskAgain requests the approvals of an imported turn, with previews made on this machine. It runs no call and no hook.
// The map gives, by call, the approval ID to use for each call that was waiting when the turn was exported.
func (o *Owner) AskAgain(ctx context.Context, parts Parts, approvals map[string]string) error {
	o.Hold(parts.Secrets)
	if turn := o.State().Turn; !turn.Parked || turn.Cancelled {
		return nil
	}
	t := o.newTurn(ctx, parts, func(error) {})
	defer t.drafts.close()
	if _, err := t.Offer(ctx); err != nil {
		return err
	}
	for j := range t.foresee(o.State()) {
		if j.Started != nil || j.asking == "" && approvals[j.ID] == "" {
			continue
		}
		if o.State().Turn.Parked {
			if err := t.Record(state.Resume{}); err != nil {
				return err
			}
		}
		j.asking = cmp.Or(j.asking, "it was waiting for approval where it came from")
		if err := t.ask(&j, cmp.Or(approvals[j.ID], NewApprovalID())); err != nil {
			return err
		}
	}
	if s := o.State(); len(s.Pending()) > 0 {
		return t.Record(state.Park{Seq: s.Seq})
	}
	return nil
}
