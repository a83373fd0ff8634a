package owner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/place"
	"github.com/belay/belay/session"
)

// Registry creates, loads and deletes sessions, with all that is kept beside their logs.
type Registry struct {
	Store     store.Store
	Redactor  *redact.Redactor
	Vault     *Vault
	Folders   place.Folders
	Leftovers Leftovers
	Warn      func(message string)
}

// Leftovers removes what a session's parts leave outside belay's home. The caller owns the session.
type Leftovers interface {
	// Reap deletes the remote sandboxes that earlier owners left. It loads the log if none is given.
	Reap(ctx context.Context, id string, log *turn.Log)

	// Forget removes the state that hosted agents kept for a session which has been deleted.
	Forget(id string) error
}

// Load replays a session that must exist, without claiming it. What is appended to the log has the session's secrets masked.
func (r *Registry) Load(ctx context.Context, id string) (*turn.Log, error) {
	secrets, secretsErr := r.Vault.Secrets(ctx, id)
	log, err := turn.Load(ctx, r.Store, r.Redactor.With(kit.Masked(secrets)...), id)
	if err = cmp.Or(err, secretsErr); err == nil && log.State().Seq == 0 {
		err = store.NotFound(id)
	}
	return log, err
}

// ErrExists refuses to make a session whose ID is taken.
var ErrExists = errors.New("is taken; choose another")

// Create owns an unused ID while write makes its session, and leaves nothing of the session if that fails.
func (r *Registry) Create(ctx context.Context, id string, write func() error) error {
	if err := store.CheckID(id); err != nil {
		return err
	}
	release, err := turn.Lock(ctx, r.Store, id)
	if err != nil {
		return err
	}
	defer release()
	if _, err := store.Find(ctx, r.Store, id); !errors.Is(err, session.ErrNotFound) {
		return cmp.Or(err, fmt.Errorf("%w session ID: %s %w", session.ErrInvalid, id, ErrExists))
	}
	if err = write(); err == nil {
		return nil
	}
	// A full disk fails the clean-up too, and is reported once.
	if left := r.erase(context.WithoutCancel(ctx), id); left != nil && !strings.Contains(err.Error(), left.Error()) {
		return errors.Join(err, left)
	}
	return err
}

// Delete removes a session that has no owner, and all that only it needed. It does not replay the log, so the log may be damaged.
func (r *Registry) Delete(ctx context.Context, id string) error {
	root, err := store.Root(ctx, r.Store, id)
	if root.ID != id { // Its parent would start it again.
		return fmt.Errorf("%w session: %s is a subagent, and is deleted with %s", session.ErrInvalid, id, root.ID)
	} else if err != nil && !errors.Is(err, session.ErrNotFound) { // A session that is being made has only its lock.
		return err
	}
	return r.deleteIf(ctx, id, always)
}

func always(store.Summary) bool { return true }

func (r *Registry) deleteIf(ctx context.Context, id string, due func(store.Summary) bool) error {
	release, err := turn.Lock(ctx, r.Store, id)
	if err != nil {
		return err
	}
	defer release()
	found, err := store.Find(ctx, r.Store, id)
	if err != nil || !due(found) {
		return err
	}
	r.Leftovers.Reap(ctx, id, nil)
	tasks, err := r.Store.Sessions(ctx, store.Filter{TasksOf: id})
	if err != nil {
		return err
	}
	for _, task := range tasks {
		if err := r.deleteIf(ctx, task.ID, always); err != nil {
			return err
		}
	}
	if err = r.erase(ctx, id); err != nil && !errors.Is(err, store.ErrNotErased) {
		return err
	}
	r.Vault.memory.Delete(id)
	if found.Task {
		return err
	}
	return errors.Join(err, r.leaveFolder(ctx, found.Dir))
}

// erase removes a session from the store and then, if it is gone from there, its saved bytes.
func (r *Registry) erase(ctx context.Context, id string) error {
	err := r.Store.Delete(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotErased) {
		return err
	}
	return errors.Join(err, r.Folders.Archive.Folder(id).Remove(), r.Leftovers.Forget(id))
}

// leaveFolder removes what was kept of a deleted session's workspace. The scans hold its files as they once
// were, so they go unless a turn may need them. A workspace that belay has made goes with its last session.
func (r *Registry) leaveFolder(ctx context.Context, dir string) error {
	const recent = 100
	others, err := r.Store.Sessions(ctx, store.Filter{Dir: dir, Limit: recent})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(others, func(s store.Summary) bool { return s.Status == store.Running }) {
		r.Folders.Archive.ScansFolder(dir).RemoveIfIdle()
	}
	if len(others) == 0 && r.Folders.Made(dir) {
		return place.RemoveAll(dir)
	}
	return nil
}

// Prune deletes some of the sessions that have been at rest for longer than the retention setting, and reports whether more may be due.
func (r *Registry) Prune(ctx context.Context, retention time.Duration, except string) (more bool) {
	const most = 100
	if retention == 0 {
		return false
	}
	isPassed := func(err error) bool {
		return err == nil || errors.Is(err, session.ErrBusy) || errors.Is(err, session.ErrNotFound)
	}
	old, err := r.Store.Sessions(ctx, store.Filter{Before: time.Now().Add(-retention), Limit: most})
	for _, s := range old {
		if s.ID != except && isPassed(err) {
			err = r.deleteIf(ctx, s.ID, func(now store.Summary) bool { return now.Updated.Equal(s.Updated) })
		}
	}
	if !isPassed(err) && ctx.Err() == nil {
		r.Warn(fmt.Sprint("old sessions could not be deleted: ", err))
	}
	return err == nil && len(old) == most
}
