package turn

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/guard/policy/grants"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Responder may answer an approval while the turn waits. It abstains by returning no decision, or an error.
// Its context ends when the approval is decided in some other way.
type Responder func(ctx context.Context, q Question) (session.Answer, error)

// Question is an approval that is put to a [Responder].
type Question struct {
	Session string
	Seq     int64 // Seq is where the log ends, so that a front end can show all of that before the question.
	session.ApprovalRequested

	ForProject bool // ForProject reports that the approval's grants can be kept for the project.
}

// Patience says how long a turn waits for the answer to an approval before it parks.
type Patience struct {
	Limit   time.Duration
	Lingers bool // Lingers has the wait go on after the responder has abstained, since an answer may come from elsewhere.
}

// whileAsking is the patience of belay's own loop, which loses nothing by parking as soon as there is nobody left to ask.
var whileAsking = Patience{Limit: math.MaxInt64}

// wait is the one wait for approval. It puts some requests to the hooks and then to the responder, and then may linger.
// It returns nil as soon as the calls should be judged again: a request has its decision, or unblocked reports true.
// Otherwise it returns [engine.ErrUnanswered], and the turn should park.
func (t *turn) wait(ctx context.Context, requests []session.ApprovalRequested, p Patience, unblocked func(state.State) bool) error {
	waiting, stop := context.WithTimeout(ctx, p.Limit)
	defer stop()
	for _, a := range t.attempts(requests, p) {
		isOver := func(s state.State) bool {
			return !isPending(s, a.request) || state.Expired(a.request, time.Now()) || unblocked(s)
		}
		if err := t.try(waiting, a, isOver); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
		if isOver(t.State()) {
			break
		}
	}
	if err := t.Record(state.Expire{}); err != nil {
		return err
	}
	current := t.State()
	isDecided := func(r session.ApprovalRequested) bool { return !isPending(current, r) }
	if slices.ContainsFunc(requests, isDecided) || unblocked(current) {
		return nil
	}
	return engine.ErrUnanswered
}

// attempt is one way to get the answer to one request. An attempt with no responder only waits for an answer from elsewhere.
type attempt struct {
	request   session.ApprovalRequested
	responder Responder
	name      string // An answer that names nobody is recorded as given by this name.
}

// attempts lists the ways to get some requests answered, in the order in which they are tried.
func (t *turn) attempts(requests []session.ApprovalRequested, p Patience) []attempt {
	var hooks, responder, elsewhere []attempt
	for _, r := range requests {
		if r.Kind == "" && t.Hooks.has(r.Tool, session.OnApproval) {
			hooks = append(hooks, attempt{r, t.askHooks, "hook"})
		}
		if t.Responder != nil {
			responder = append(responder, attempt{r, t.Responder, "responder"})
		}
		if p.Lingers {
			elsewhere = append(elsewhere, attempt{request: r})
		}
	}
	return slices.Concat(hooks, responder, elsewhere)
}

// try returns when the responder has had its say, the request's deadline has passed, or the log shows that the wait is over.
func (t *turn) try(ctx context.Context, a attempt, isOver func(state.State) bool) error {
	ctx, stop := untilDeadline(ctx, a.request)
	var asking errgroup.Group
	if a.responder != nil && ctx.Err() == nil && !isOver(t.State()) {
		asking.Go(func() error {
			defer stop()
			return t.put(ctx, a)
		})
	}
	t.log.await(ctx, isOver)
	stop()
	return asking.Wait()
}

// untilDeadline returns a context that ends when the first of some requests times out.
func untilDeadline(ctx context.Context, requests ...session.ApprovalRequested) (context.Context, context.CancelFunc) {
	limit := time.Duration(math.MaxInt64)
	for _, request := range requests {
		if !request.Deadline.IsZero() {
			limit = min(limit, time.Until(request.Deadline))
		}
	}
	return context.WithTimeout(ctx, limit)
}

func isPending(s state.State, request session.ApprovalRequested) bool {
	return slices.ContainsFunc(s.Pending(), func(r session.ApprovalRequested) bool { return r.Approval == request.Approval })
}

// put asks a responder, and records its answer. Questions are put one at a time, and no responder is asked again once it has abstained.
func (t *turn) put(ctx context.Context, a attempt) error {
	select {
	case t.asking <- struct{}{}:
		defer func() { <-t.asking }()
	case <-ctx.Done():
		return nil
	}
	key, current := a.name+" "+a.request.Approval, t.State()
	if t.abstained[key] || !isPending(current, a.request) {
		return nil
	}
	q := Question{Session: t.log.id, Seq: current.Seq, ApprovalRequested: a.request, ForProject: t.Project != nil}
	answer, err := guarded(ctx, 0, func() (session.Answer, error) { return a.responder(ctx, q) })
	if ctx.Err() != nil {
		return nil
	}
	t.abstained[key] = true
	if err != nil {
		return nil
	}
	answer.Approval, answer.By = q.Approval, cmp.Or(answer.By, a.name)
	if err := t.answer(answer); !errors.Is(err, session.ErrInvalid) && !errors.Is(err, session.ErrAnswered) {
		return err
	}
	return nil
}

// answer records a responder's answer. A grant that cannot be kept for the project holds for the session.
func (t *turn) answer(a session.Answer) error {
	err := t.Project.Answer(t.State(), a, t.Record)
	if !errors.Is(err, grants.ErrNotKept) {
		return err
	}
	if err := t.Record(session.Warned{Topic: a.Approval, Message: err.Error() + "; it holds for this session"}); err != nil {
		return err
	}
	a.Decision = session.AllowSession
	return t.Record(a)
}

// Await implements [engine.Gate]. It does not linger, since there is no agent to keep alive yet.
func (t *turn) Await(ctx context.Context) error {
	for current := t.State(); len(current.Pending()) > 0; current = t.State() {
		if err := t.wait(ctx, current.Pending()[:1], Patience{Limit: t.Patience.Limit}, func(state.State) bool { return false }); err != nil {
			return err
		}
	}
	return nil
}

// unblock is for a step in which no call is ready. It requests the approvals that the step needs, waits for an
// answer, or parks the turn. It returns nil as soon as anything has changed, so that the calls are judged again.
func (t *turn) unblock(ctx context.Context, current state.State) error {
	if err := t.Record(state.Expire{}); err != nil {
		return err
	}
	if err := t.askAll(ctx, current); err != nil || t.State().Seq != current.Seq {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	subagentCanGoOn, err := t.followSubagents(ctx, current.Turn.Calls...)
	if err != nil {
		return err
	}
	someCallIsReady := func(s state.State) bool {
		if subagentCanGoOn() {
			t.parkedTasks.Clear()
		}
		return len(t.ready(s)) > 0
	}
	if err := t.wait(ctx, current.Pending(), whileAsking, someCallIsReady); !errors.Is(err, engine.ErrUnanswered) {
		return err
	}
	return t.park(current)
}

// parked is the error that stops the engine of a turn that has parked on these approvals.
type parked []session.ApprovalRequested

func (parked) Error() string { return "parked" }

// park parks a turn that was found blocked in a state. It returns nil if the turn
// may be able to go on after all, because its log or a subagent's has grown since.
func (t *turn) park(blocked state.State) error {
	family, err := t.log.descendants(t.writing, blocked.Turn.Calls...)
	tasks, woken := subagentsStanding(family)
	approvals := append(blocked.Pending(), tasks...)
	if err != nil || woken || len(approvals) == 0 { // A file may have changed, so that no call needs approval any more.
		return err
	}
	if err := t.Record(state.Park{Seq: blocked.Seq, Tasks: tasks}); err != nil || !t.State().Turn.Parked {
		return err
	}
	return parked(approvals)
}

// ask requests a call's approval. It refuses the call instead if masks would keep a person from seeing what the call does.
func (t *turn) ask(j *job, id string) error {
	request := session.ApprovalRequested{
		Approval: id, Call: j.ID, Preview: t.checker.files().describe(*j, j.preview), Reason: j.asking, Basis: strings.Join(j.preview.basis, " "),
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
func (c *checker) foresee(current state.State) iter.Seq[job] {
	return func(yield func(job) bool) {
		files := c.files()
		for _, call := range current.Turn.Calls {
			if call.Finished != nil {
				continue
			}
			j := c.judge(current, job{Call: call}, files)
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
	for j := range t.checker.foresee(current) {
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
func (o *OwnedLog) AskAgain(ctx context.Context, parts Parts, approvals map[string]string) error {
	o.Hold(parts.Secrets)
	if turn := o.State().Turn; !turn.Parked || turn.Cancelled {
		return nil
	}
	t := o.newTurn(ctx, parts, func(error) {})
	defer t.drafts.close()
	if _, err := t.Offer(ctx); err != nil {
		return err
	}
	for j := range t.checker.foresee(o.State()) {
		if j.Started != nil || j.asking == "" && approvals[j.ID] == "" {
			continue
		}
		if o.State().Turn.Parked {
			if err := t.Record(state.Resume{}); err != nil {
				return err
			}
		}
		j.asking = cmp.Or(j.asking, "it was waiting for approval where it came from")
		if err := t.ask(&j, cmp.Or(approvals[j.ID], store.NewApprovalID())); err != nil {
			return err
		}
	}
	if s := o.State(); len(s.Pending()) > 0 {
		return t.Record(state.Park{Seq: s.Seq})
	}
	return nil
}
