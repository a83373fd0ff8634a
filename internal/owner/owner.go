// Package owner claims sessions, drives their turns and releases them. It keeps the secrets that a log must not
// hold, exports traces, and drains at shutdown. It is handed the function that makes a session's parts, so it knows no
// engine, provider, tool, sandbox or database; and it does not decide when a session is to run.
package owner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/place"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Owner claims sessions for this process. It is safe for concurrent use.
type Owner struct {
	Registry  *Registry
	Roster    *Roster
	Link      store.Link
	Placement place.Placement
	Settings  Settings

	// Make makes a session's parts. It starts nothing, so they need no closing until a turn has run.
	Make func(Order) (turn.Parts, error)

	Responder turn.Responder // Private.Responder takes its place. With neither, a turn that needs a person parks.
	Env       config.Env     // The environment says where traces go.

	// Linger keeps a session whose last turn has ended, with its background commands, until the context of its run ends.
	Linger bool
}

// Settings resolves what turns run with.
type Settings interface {
	// Config reads a workspace's config, and gives the workspace's real path.
	Config(dir string) (*config.Config, string, error)

	// Create gives the settings of a session that is made with no prompt.
	Create(asked settings.Layer) (*config.Config, session.Configured, error)

	// Choose gives the settings of the turn that starts when a session gets a prompt.
	Choose(s state.State, asked settings.Layer) (*config.Config, session.Configured, error)

	// Restore gives the settings with which a session goes on with its open turn, or else with its queue.
	Restore(s state.State) (*config.Config, session.Configured, error)
}

// Order is what a session's parts are made from.
type Order struct {
	Session  string
	Config   *config.Config
	Settings session.Settings
	Private  Private
}

// These errors say why a session was not claimed.
var (
	ErrIdle       = errors.New("nothing to do")
	ErrNoSecrets  = errors.New("the session needs these secrets to be sent again")
	ErrOverloaded = errors.New("too many turns are running")
	ErrDraining   = turn.ErrSuspended
	ErrClosed     = errors.New("the runtime is closed")
	ErrDispatched = fmt.Errorf("a turn is waiting for a node%.0w", session.ErrBusy)
)

// IsIdle reports whether an error means that a session has nothing to do.
func IsIdle(err error) bool { return errors.Is(err, ErrIdle) || errors.Is(err, session.ErrNoTurn) }

// UnlessDeclined drops the errors which mean that a session needs nothing of this process now.
func UnlessDeclined(err error) error {
	for _, declined := range []error{ErrIdle, session.ErrNoTurn, session.ErrBusy, ErrNoSecrets, ErrOverloaded, ErrDraining, ErrClosed} {
		if errors.Is(err, declined) {
			return nil
		}
	}
	return err
}

// ParkedError refuses a prompt because the session's turn waits for a person.
type ParkedError struct {
	Session   string
	Approvals []session.ApprovalRequested // The list is empty if they have all been answered.
}

func (e *ParkedError) Error() string {
	if len(e.Approvals) == 0 {
		return fmt.Sprintf("session %s has a parked turn to resume or cancel first", e.Session)
	}
	return fmt.Sprintf("session %s is parked on approval %s", e.Session, e.Approvals[0].Approval)
}

// Unwrap returns [session.ErrParked].
func (e *ParkedError) Unwrap() error { return session.ErrParked }

// Begin claims a session and starts a turn in it, which the caller must [Claim.Drive].
// Nothing is recorded unless the prompt and the settings are good.
func (o *Owner) Begin(ctx context.Context, p Prompt) (*Claim, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	return o.claim(ctx, p.Session, p.Private, func(cl *Claim) error { return cl.begin(ctx, p) })
}

// Resume claims a session and takes up a parked or crashed turn, or queued input, which the caller must [Claim.Drive].
// With ask, an unanswered approval is put to the responder again. Beside [ErrIdle], the claim still has [Claim.Rest].
func (o *Owner) Resume(ctx context.Context, id string, private *Private, ask bool) (*Claim, error) {
	return o.claim(ctx, id, private, func(cl *Claim) error { return cl.resume(ctx, ask) })
}

// Fail fails a session's open turn and those that are queued.
func (o *Owner) Fail(ctx context.Context, id, why string) error {
	return o.briefly(ctx, id, nil, func(cl *Claim) error { return cl.failAll(ctx, why) })
}

// claim owns a session and calls takeUp. If that fails, it releases the session.
func (o *Owner) claim(ctx context.Context, id string, private *Private, takeUp func(*Claim) error) (*Claim, error) {
	if err := o.Roster.enter(); err != nil {
		return nil, err
	}
	cl, err := o.lock(ctx, id)
	if err != nil {
		o.Roster.leave()
		return nil, err
	}
	err = cl.prepare(ctx, private)
	if err == nil {
		err = takeUp(cl)
	}
	if err != nil {
		cl.giveUp(ctx)
		o.Roster.leave()
	}
	return cl, err
}

// briefly claims a session for work that leaves no turn running.
func (o *Owner) briefly(ctx context.Context, id string, private *Private, work func(*Claim) error) error {
	cl, err := o.claim(ctx, id, private, work)
	if err == nil {
		cl.giveUp(ctx)
		o.Roster.leave()
	}
	return err
}

// lock owns a session, and deletes the remote sandboxes that its earlier owners left.
func (o *Owner) lock(ctx context.Context, id string) (*Claim, error) {
	log, err := turn.Own(ctx, o.Registry.Store, o.Registry.Redactor, id)
	if err != nil {
		return nil, err
	}
	o.Registry.Leftovers.Reap(ctx, id, log.Log)
	found := log.State()
	return &Claim{ID: id, From: found.Seq, owner: o, log: log, foundSeq: found.Seq, foundOpen: found.Turn.Open}, nil
}

// AbandonCancelled ends a turn that has been cancelled and has no owner. It fails with [session.ErrBusy] while the turn has one.
func (o *Owner) AbandonCancelled(ctx context.Context, id string) error {
	// An owner that lingers after its turn would be waited for in vain. If the store cannot tell, the lock fails too.
	if owned, _ := o.Registry.Store.Owned(ctx, id); owned {
		return session.ErrBusy
	}
	cl, err := o.lock(ctx, id)
	if err != nil {
		return err
	}
	defer cl.giveUp(ctx) // The caller's receipt tells of input that is left to run.
	switch s := cl.log.State(); {
	case s.Seq == 0:
		return store.NotFound(id)
	case s.Turn.Cancelled:
		return cl.log.Abandon(ctx)
	}
	return nil
}

// checkOwnable refuses a session that does not exist, and a subagent, which would run outside its parent's policy, budget and undo.
func checkOwnable(id string, s state.State) error {
	switch {
	case s.Seq == 0:
		return store.NotFound(id)
	case s.Settings.Parent != "":
		return fmt.Errorf("%w session: %s is a subagent of %s; use that one, or fork this one", session.ErrInvalid, id, s.Settings.Parent)
	}
	return nil
}

// Prompt starts a turn.
type Prompt struct {
	Session  string // The session is created if it is new.
	Text     string
	Images   []model.Image
	Origin   session.Origin
	Private  *Private       // If this is nil, the turn gets the secrets that the vault has.
	Settings settings.Layer // These override the session's and the config's.
}

// check refuses a prompt that no session could take, and fits its images to what a model takes.
func (p *Prompt) check() (err error) {
	p.Images, err = FitImages(p.Images)
	return cmp.Or(store.CheckID(p.Session), state.CheckPrompt(p.Text), p.Settings.Check("setting"), err)
}

// FitImages checks images before they are stored, since an image that a provider
// refuses would be in every later request. Only their data counts.
func FitImages(images []model.Image) (fitted []model.Image, _ error) {
	const most = 20
	if len(images) > most {
		return nil, fmt.Errorf("%w prompt: it has %d images, and the limit is %d", session.ErrInvalid, len(images), most)
	}
	for i, image := range images {
		p, err := picture.Fit(image.Data)
		if err != nil {
			return nil, fmt.Errorf("%w image %d of the prompt: %w", session.ErrInvalid, i+1, err)
		}
		p.Hash = store.Hash(p.Data)
		fitted = append(fitted, p.Image)
	}
	return fitted, nil
}
