package belay

import (
	"cmp"
	"context"

	"github.com/belay/belay/session"
)

// Approval is a request that waits for an answer.
type Approval struct {
	Session string
	Request session.ApprovalRequested
}

// Approvals lists the unanswered approvals of all sessions, oldest first.
func (r *Runtime) Approvals(ctx context.Context) ([]Approval, error) {
	events, err := r.service.Approvals(ctx)
	var approvals []Approval
	for _, e := range events {
		request, _ := e.Body.(session.ApprovalRequested)
		approvals = append(approvals, Approval{e.Session, request})
	}
	return approvals, err
}

// Answer records a decision; [Runtime.Resume] then carries a parked turn on.
// The first answer wins, and a second fails with [session.ErrAnswered].
func (r *Runtime) Answer(ctx context.Context, a session.Answer) error {
	a.By = cmp.Or(a.By, "library")
	_, err := r.service.Answer(ctx, a)
	return err
}

// Grants lists what answers of [session.AllowSession] let a session run.
func (r *Runtime) Grants(ctx context.Context, sessionID string) ([]session.Grant, error) {
	return r.service.Grants(ctx, sessionID)
}

// ProjectGrants lists what answers of [session.AllowProject] let every session in a workspace run.
func (r *Runtime) ProjectGrants(dir string) ([]session.Grant, error) {
	kept, err := r.service.Machine.Grants.In(dir)
	var grants []session.Grant
	for _, g := range kept {
		grants = append(grants, g.Grant)
	}
	return grants, err
}

// Revoke takes back a session's or a project's grant, by the ID of the approval that gave it.
func (r *Runtime) Revoke(ctx context.Context, approval string) error {
	return r.service.Revoke(ctx, approval, "library")
}
