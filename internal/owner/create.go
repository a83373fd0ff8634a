package owner

import (
	"context"
	"errors"
	"regexp"

	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/session"
)

// Create makes a session with no turn yet. Its settings are checked as for a turn, but for secrets that are missing.
func (o *Owner) Create(ctx context.Context, id string, asked settings.Layer) error {
	folders := o.Registry.Folders
	write := func() error {
		cfg, first, err := o.Settings.Create(asked)
		if err != nil {
			return err
		}
		if _, err := o.Make(Order{id, cfg, first.Settings, Private{}.padded(first.Settings)}); err != nil {
			return err
		}
		if err := store.Start(ctx, o.Registry.Store, id, 1, first); err != nil || folders.Own(first.Dir) != "" {
			return err
		}
		return o.Placement.Prefer(ctx, id) // The folder may be on this machine only.
	}
	return o.Registry.Create(ctx, id, func() error { return folders.Make(asked.Dir, write) })
}

// AskAgain puts the questions of an imported turn again, and runs nothing. Gate makes the parts that judge its calls.
// An approval keeps its ID if that is free, so that an ID from a CI log can be used here.
func (o *Owner) AskAgain(ctx context.Context, id string, cfg *config.Config, before state.State, gate func(Order) (turn.Parts, error)) ([]session.ApprovalRequested, error) {
	ids, taken := map[string]string{}, map[string]bool{}
	wellFormed := regexp.MustCompile(`^ap_[a-z0-9]{12}$`)
	for _, call := range before.Turn.Calls {
		if call.Request == nil {
			continue
		}
		approval := call.Request.Approval
		_, err := o.Registry.Store.Approval(ctx, approval)
		if isFree := errors.Is(err, session.ErrNotFound) && !taken[approval]; !isFree || !wellFormed.MatchString(approval) {
			approval = turn.NewApprovalID()
		}
		ids[call.ID], taken[approval] = approval, true
	}
	log, err := turn.Own(ctx, o.Registry.Store, o.Registry.Redactor, id)
	if err != nil {
		return nil, err
	}
	parts, err := gate(Order{Session: id, Config: cfg, Settings: log.State().Settings})
	if err == nil {
		err = errors.Join(log.AskAgain(ctx, parts, ids), parts.Close())
	}
	_, _ = log.Release(ctx) // With no turn running, nobody counts on this owner.
	s := log.State()
	return append([]session.ApprovalRequested{}, s.Pending()...), err
}
