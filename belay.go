// Package belay runs coding-agent turns that survive a crash, a redeploy or a
// three-day wait for approval.
//
// A [Runtime] keeps each session as a log in a home folder, which it shares with
// the belay command and with any other process. [Runtime.Run] runs a turn and
// waits for it; [Runtime.Submit] and [Runtime.Watch] do the two apart.
package belay

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Runtime runs sessions. It is safe for concurrent use.
type Runtime struct {
	service  *local.Service
	settings settings.Layer
}

// Open opens a home folder, creating it if need be.
func Open(opts Options) (*Runtime, error) {
	asked := opts.settings()
	if err := asked.Check("setting"); err != nil {
		return nil, err
	}
	inner, err := opts.forService(asked.Settings)
	if err != nil {
		return nil, err
	}
	c, err := local.Open(inner)
	if err != nil {
		return nil, err
	}
	return &Runtime{c, asked}, nil
}

// Close interrupts the turns that this runtime is running, and waits until that
// is recorded. Parked turns stay parked.
func (r *Runtime) Close() error { return r.service.Close() }

// Prompt is a message that starts a turn.
type Prompt struct {
	// Session is created if it is new. If it is empty, an ID is made up.
	Session string
	Text    string

	// Images holds up to 20 PNG, JPEG, GIF, WebP or BMP files. Large ones are shrunk.
	Images [][]byte

	// OutputSchema is a JSON Schema that the answer must fit. A prompt that has
	// one is refused, and not queued, while a turn is open.
	OutputSchema string

	// Delivery says what [Runtime.Submit] does if a turn is open; by default
	// it queues the text as the next turn.
	Delivery session.Delivery

	// Traceparent is the span under which the turn is traced, in the form of the
	// W3C header. By default it is the variable TRACEPARENT.
	Traceparent string
}

// Result is where a session came to rest: at a turn's end, or parked.
type Result struct {
	Session string

	// These say how the turn ended, unless it is parked. If queued turns ran
	// too, they are of the first that did not complete, or else of the last.
	Outcome session.Outcome
	Reason  session.Reason
	Error   string // Error tells a person why the turn failed, if it did.
	Output  string // Output is the text of the last reply.
	Usage   model.Usage

	SessionUsage model.Usage // SessionUsage covers that turn and all before it.

	// Parked reports that the turn waits for answers to Approvals.
	Parked    bool
	Approvals []session.ApprovalRequested
}

// Run runs a turn and returns when it has ended or parked. If ctx ends, the turn
// is interrupted. A turn that fails is a Result: an error means that none began
// ([session.ErrBusy], [session.ErrParked], [session.ErrInvalid]) or that the log
// could not be written.
func (r *Runtime) Run(ctx context.Context, p Prompt) (Result, error) {
	return result(r.service.Run(ctx, r.prompt(p), func(session.Update) {}))
}

// Resume carries on a parked or crashed turn, or queued input, as Run would.
// If there is nothing to do, it returns where the session stands.
func (r *Runtime) Resume(ctx context.Context, sessionID string) (Result, error) {
	return result(r.service.Resume(ctx, sessionID, func(session.Update) {}))
}

// Submit returns as soon as the prompt is on disk, and the turn runs in the
// background, whatever becomes of ctx.
func (r *Runtime) Submit(ctx context.Context, p Prompt) (sessionID string, err error) {
	return r.service.Submit(ctx, r.prompt(p), cmp.Or(p.Delivery, session.NextTurn))
}

// Watch yields a session's events after a seq, each once and in order, and then
// follows it until ctx ends or the runtime closes. Between the events of turns
// that this runtime runs come deltas. A slow loop loses deltas, never events,
// and does not slow the turn.
func (r *Runtime) Watch(ctx context.Context, sessionID string, after int64) iter.Seq2[session.Update, error] {
	return r.service.Watch(ctx, sessionID, after)
}

// Cancel ends a session's open turn, whichever process runs it, and returns
// once it has ended. The turn's steering is dropped, and queued turns go on.
// Between turns it drops the queue, or fails with [session.ErrNoTurn].
func (r *Runtime) Cancel(ctx context.Context, sessionID string) error {
	receipt, err := r.service.Cancel(ctx, sessionID, "library")
	if receipt.Runnable && !receipt.Live {
		r.service.CarryOn(receipt.Session)
	}
	return err
}

// Compact has a session's context compacted before its model is next asked.
func (r *Runtime) Compact(ctx context.Context, sessionID string) error {
	return r.service.Compact(ctx, sessionID, "library")
}

// Summary describes a session.
type Summary struct {
	ID string

	// Status is "new", "running", "waiting", "parked", "crashed" or the last
	// turn's outcome. Later versions may add others.
	Status string

	Title   string // Title is the start of the first prompt.
	Dir     string
	Parent  string    // Parent is the session that this one was forked from, or is a subagent of.
	Updated time.Time // Updated is when the status last changed.
}

// Sessions lists the home's sessions, most recently active first. After a
// restart, a program can resume those that have crashed.
func (r *Runtime) Sessions(ctx context.Context) ([]Summary, error) {
	found, err := r.service.Sessions(ctx, 0)
	var list []Summary
	for _, s := range found {
		list = append(list, Summary{s.ID, s.Status, s.Title, s.Dir, s.Parent, s.Updated})
	}
	return list, err
}

// Log yields a session's events so far.
func (r *Runtime) Log(ctx context.Context, sessionID string) iter.Seq2[session.Event, error] {
	return r.service.Log(ctx, sessionID)
}

// Delete removes a session for good. It fails with [session.ErrBusy] while a
// turn is running.
func (r *Runtime) Delete(ctx context.Context, sessionID string) error {
	return r.service.Delete(ctx, sessionID)
}

func (r *Runtime) prompt(p Prompt) service.Prompt {
	inner := service.Prompt{Session: p.Session, Text: p.Text, Settings: r.settings}
	inner.Settings.OutputSchema, inner.Origin.Traceparent = p.OutputSchema, p.Traceparent
	for _, data := range p.Images {
		inner.Images = append(inner.Images, model.Image{Data: bytes.Clone(data)})
	}
	return inner
}

func result(r service.Result, err error) (Result, error) {
	if r.Parked {
		return Result{Session: r.Session, Parked: true, Approvals: r.Approvals}, err
	}
	return Result{Session: r.Session, Outcome: r.Outcome, Reason: r.Reason, Error: r.Error, Output: r.Output, Usage: r.Usage, SessionUsage: r.SessionUsage}, err
}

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
