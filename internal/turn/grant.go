package turn

import (
	"cmp"
	"errors"

	"github.com/belay/belay/internal/guard/policy/grants"
	"github.com/belay/belay/session"
)

// grants gives all that has been granted to a turn's session, to those above it, and to its project.
// The project's are looked up each time, since another process may give or revoke one.
func (t *turn) grants() []string { return t.owner.grants(t.Parts) }

func (o *Owner) grants(parts Parts) (covers []string) {
	for _, grant := range o.State().Grants {
		covers = append(covers, grant.Covers...)
	}
	if o.parent != nil {
		return append(covers, o.parent.grants()...)
	}
	kept, _ := parts.Project.List() // A damaged grant allows nothing, and "belay grants" names it.
	for _, grant := range kept {
		covers = append(covers, grant.Covers...)
	}
	return covers
}

// question makes what a responder is asked.
func (t *turn) question(seq int64, request session.ApprovalRequested) Question {
	return Question{Session: t.log.id, Seq: seq, ApprovalRequested: request, ForProject: t.top().Project != nil}
}

// answer records what a responder has said about a question.
func (t *turn) answer(q Question, a session.Answer) error {
	a.Approval, a.By = q.Approval, cmp.Or(a.By, "responder")
	err := t.top().Project.Answer(t.State(), a, t.Record)
	if !errors.Is(err, grants.ErrNotKept) {
		return err
	}
	if err := t.Record(session.Warned{Topic: q.Approval, Message: err.Error() + "; it holds for this session"}); err != nil {
		return err
	}
	a.Decision = session.AllowSession
	return t.Record(a)
}
