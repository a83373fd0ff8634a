package admit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// caller is who the log names for what a request to the API does.
const caller = "api"

// Session is a session that a request to the API may act on.
type Session struct {
	c  *Service
	id string
}

// Open refuses a session that does not exist, or that the CLI made outside the server's roots.
func (c *Service) Open(ctx context.Context, id string) (Session, error) {
	found, err := store.Find(ctx, c.local.Home.Store, id)
	if err != nil {
		return Session{}, err
	}
	if !c.serves(found.Dir) {
		return Session{}, fmt.Errorf("%w: session %s works outside the server's roots", service.ErrForbidden, id)
	}
	return Session{c, id}, nil
}

// Describe says how the session stands.
func (s Session) Describe(ctx context.Context) (out wire.Session, err error) {
	// In this order, a status that says that the turn has ended comes with its result.
	if out.Summary, err = s.c.local.Session(ctx, s.id); err != nil {
		return out, err
	}
	current, pending, err := s.c.local.Standing(ctx, s.id)
	if err != nil {
		return out, err
	}
	out = wire.Session{Summary: out.Summary, Seq: current.Seq, Turn: current.Turn.Number, Queued: len(current.Queue), Settings: current.Settings, Approvals: pending}
	if !current.Turn.Open && current.Turn.Number > 0 {
		out.Result = &current.Turn.Result
	}
	kept, err := s.c.owner.Registry.Vault.Secrets(ctx, s.id)
	out.MissingSecrets = service.Private{Secrets: kept}.Missing(current.Settings)
	return out, err
}

// Supply keeps secrets that are sent again, and carries the session on.
func (s Session) Supply(ctx context.Context, body wire.Secrets) (wire.Session, error) {
	secrets, err := s.c.conceal(ctx, s.id, body.Kit, body.Secrets)
	if err == nil {
		err = s.c.keep(ctx, s.id, secrets)
	}
	if err != nil {
		return wire.Session{}, err
	}
	s.c.follow(ctx, service.Receipt{Session: s.id})
	return s.Describe(ctx)
}

// Remove deletes the session, and cancels its turn first.
func (s Session) Remove(ctx context.Context) error {
	ctx, stop := context.WithTimeoutCause(ctx, patience, errSlowOwner)
	defer stop()
	return s.c.local.Remove(ctx, s.id, caller)
}

// Compact is [service.Commands.Compact].
func (s Session) Compact(ctx context.Context) error { return s.c.local.Compact(ctx, s.id, caller) }

// Usage is [service.Logs.Usage].
func (s Session) Usage(ctx context.Context) (service.Usage, error) { return s.c.local.Usage(ctx, s.id) }

// Watch is [service.Logs.Watch].
func (s Session) Watch(ctx context.Context, after int64) iter.Seq2[session.Update, error] {
	return s.c.local.Watch(ctx, s.id, after)
}

// Diff gives what the agent has changed, as a patch.
func (s Session) Diff(ctx context.Context, opts service.Diff) (wire.Diff, error) {
	var patch bytes.Buffer
	notes, err := s.c.local.Diff(ctx, &patch, s.id, opts)
	if !utf8.Valid(patch.Bytes()) { // A JSON string would change its bytes.
		return wire.Diff{Binary: patch.Bytes(), Notes: notes}, err
	}
	return wire.Diff{Patch: patch.String(), Notes: notes}, err
}

// Undo is [service.Workspaces.Undo].
func (s Session) Undo(ctx context.Context, u wire.Undo) (service.Undone, error) {
	return withLists(whenFree(ctx, s, func() (service.Undone, error) { return s.c.local.Undo(ctx, s.id, service.Undo(u)) }))
}

// Redo is [service.Workspaces.Redo].
func (s Session) Redo(ctx context.Context, r wire.Redo) (service.Undone, error) {
	return withLists(whenFree(ctx, s, func() (service.Undone, error) { return s.c.local.Redo(ctx, s.id, r.DryRun) }))
}

// withLists makes empty lists of those that JSON would show as null.
func withLists(r service.Undone, err error) (service.Undone, error) {
	r.Files, r.Warnings = append([]service.File{}, r.Files...), append([]string{}, r.Warnings...)
	return r, err
}

// Checkpoint is [service.Workspaces.Checkpoint].
func (s Session) Checkpoint(ctx context.Context, label string) error {
	_, err := whenFree(ctx, s, func() (any, error) { return nil, s.c.local.Checkpoint(ctx, s.id, label) })
	return err
}

// Export is [service.Workspaces.Export].
func (s Session) Export(ctx context.Context, w io.Writer, choice service.Export) (leftOut []string, _ error) {
	return whenFree(ctx, s, func() ([]string, error) { return s.c.local.Export(ctx, w, s.id, choice) })
}

// whenFree tries again while a session is owned with no turn running. An owner tidies up
// after it has recorded a turn's end, and a caller that has seen that end expects it to be free.
func whenFree[T any](ctx context.Context, s Session, try func() (T, error)) (T, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		result, err := try()
		if !errors.Is(err, session.ErrBusy) || errors.Is(err, owner.ErrDispatched) || time.Now().After(deadline) {
			return result, err
		}
		if current, stateErr := s.c.local.State(ctx, s.id); stateErr != nil || current.Turn.Open && !current.Turn.Parked {
			return result, err
		}
	}
}

// Fork starts a session from the end of a turn, and gives it this session's secrets.
func (s Session) Fork(ctx context.Context, f wire.Fork) (fork wire.Forked, err error) {
	if f.Dir != "" {
		if f.Dir, err = s.c.reach(f.Dir); err != nil {
			return fork, err
		}
	}
	if err := s.c.mayFork(ctx, s.id, f.Turn); err != nil {
		return fork, err
	}
	secrets, err := s.c.owner.Registry.Vault.Secrets(ctx, s.id)
	if err != nil {
		return fork, err
	}
	if fork.ID, fork.Lacking, err = s.c.local.Fork(ctx, s.id, service.Fork{Session: f.ID, Turn: f.Turn, Dir: f.Dir}); err != nil {
		return fork, err
	}
	return fork, s.c.keep(ctx, fork.ID, secrets)
}

// mayFork refuses a fork that would take up earlier settings which no server has admitted:
// those of a workspace outside the roots, or those that came in an import.
func (c *Service) mayFork(ctx context.Context, id string, turn *int) error {
	now, err := c.local.State(ctx, id)
	if err != nil || turn == nil && !now.Turn.Open && now.Workspace.Undoing == nil {
		return err
	}
	last := *cmp.Or(turn, new(now.Turn.Number))
	if turn == nil && now.Turn.Open {
		last--
	}
	var then state.State
	for e, err := range c.local.Log(ctx, id) {
		if shared := then.Seq == 0 || then.Turn.Number < last || then.Turn.Open; err == nil && shared {
			err = then.Apply(e)
		} else if _, imported := e.Body.(session.Imported); imported {
			err = fmt.Errorf("%w: turn %d of session %s is from before its import", service.ErrForbidden, last, id)
		}
		if err != nil {
			return err
		}
	}
	if !c.serves(then.Settings.Dir) {
		return fmt.Errorf("%w: turn %d of session %s was outside the server's roots", service.ErrForbidden, last, id)
	}
	return nil
}
