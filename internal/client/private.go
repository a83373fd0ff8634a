package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/session"
)

// Private is what a request gives a session's turns, and the log must not hold.
type Private struct {
	Secrets   map[string]string // by the names in its kit
	Trace     Trace
	Responder turn.Responder // in place of the client's
	Editor    *Editor
}

// Trace says where a run's spans go. The zero value leaves that to the environment.
type Trace struct {
	Endpoint  string // the whole URL
	Headers   map[string]string
	NoContent bool
	Agent     string // its name; by default belay
	Session   string // the caller's name for it; by default its ID
}

func (p Private) values() []string { return kit.Masked(p.Secrets) }

// missing lists the secrets that a session's kit needs and has not been given.
func (p Private) missing(s session.Settings) []string {
	k, _ := kit.Parse(s.Kit) // wiring reports a kit that is damaged
	return slices.DeleteFunc(k.Secrets, func(name string) bool { _, given := p.Secrets[name]; return given })
}

// lacks is missing as a refusal.
func (p Private) lacks(s session.Settings) error {
	if names := p.missing(s); len(names) > 0 {
		return fmt.Errorf("%w request: %w: %s", session.ErrInvalid, ErrNoSecrets, strings.Join(names, ", "))
	}
	return nil
}

// padded has a value for each secret that is missing, so that the rest of some settings can be checked.
func (p Private) padded(s session.Settings) Private {
	all := map[string]string{}
	maps.Copy(all, p.Secrets)
	for _, name := range p.missing(s) {
		all[name] = "unknown"
	}
	return Private{Secrets: all}
}

// sealed reports whether the store keeps secrets, so that every node has them.
func (c *Client) sealed() bool { return c.node != nil && c.node.Seals() }

// Supply keeps secrets for a session's later turns, in place of the last, until it is deleted or, unless they are
// sealed, the process ends. A turn that is running here masks them at once, and the next one uses them.
func (c *Client) Supply(ctx context.Context, id string, p Private) (err error) {
	if c.sealed() {
		err = c.node.KeepSecrets(ctx, id, p.Secrets)
	} else if c.vault.Store(id, p); c.node != nil {
		err = c.node.Prefer(ctx, id) // no other node has them
	}
	if owner, running := c.owned.Load(id); running {
		owner.(*turn.Owner).Hold(p.values())
	}
	return err
}

// Supplied gives what is kept for a session, which the caller must not change.
func (c *Client) Supplied(ctx context.Context, id string) (Private, error) {
	return c.suppliedOr(ctx, id, Private{})
}

func (c *Client) suppliedOr(ctx context.Context, id string, otherwise Private) (Private, error) {
	if found, ok := c.vault.Load(id); ok {
		return found.(Private), nil
	} else if !c.sealed() {
		return otherwise, nil
	}
	secrets, err := c.node.Secrets(ctx, id)
	if secrets == nil {
		return otherwise, err
	}
	return Private{Secrets: secrets}, err
}

// renewed gives what a claim's next turn should have, and reports whether that differs from what its last had.
func (c *Client) renewed(ctx context.Context, cl *claim) (p Private, differs bool) {
	p, _ = c.suppliedOr(context.WithoutCancel(ctx), cl.id, cl.private) // a store that fails will fail the turn's start
	return p, !maps.Equal(p.Secrets, cl.private.Secrets)
}
