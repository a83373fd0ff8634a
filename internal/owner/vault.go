package owner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/session"
)

// Private is what a request gives a session's turns, and the log must not hold.
type Private struct {
	Secrets   map[string]string // The keys are the names in the session's kit.
	Trace     Trace
	Responder turn.Responder
	Editor    *Editor
}

// Editor is the program in which a person on this machine follows a turn.
type Editor struct {
	// Buffers holds the text that the person sees. It is nil if the editor does not share that.
	Buffers interface {
		Read(path string) (text string, err error)
		Write(path, text string) error
	}

	// Mode gives the approve mode that the editor shows now. Where that is stricter than the turn's, it holds at once.
	Mode func() string
}

// Missing lists the secrets that a session's kit needs and has not been given.
func (p Private) Missing(s session.Settings) []string {
	k, _ := kit.Parse(s.Kit) // A damaged kit is reported when the parts are made.
	return slices.DeleteFunc(k.Secrets, func(name string) bool { _, given := p.Secrets[name]; return given })
}

// Lacks refuses a request if any secret is missing.
func (p Private) Lacks(s session.Settings) error {
	if names := p.Missing(s); len(names) > 0 {
		return fmt.Errorf("%w request: %w", session.ErrInvalid, noSecrets(names))
	}
	return nil
}

func noSecrets(names []string) error {
	return fmt.Errorf("%w: %s", ErrNoSecrets, strings.Join(names, ", "))
}

// padded has a value for each secret that is missing, so that the rest of some settings can be checked.
func (p Private) padded(s session.Settings) Private {
	all := map[string]string{}
	maps.Copy(all, p.Secrets)
	for _, name := range p.Missing(s) {
		all[name] = "unknown"
	}
	return Private{Secrets: all}
}

// Vault keeps sessions' secrets for their later turns: in memory, unless a cluster's database seals them.
type Vault struct {
	Roster *Roster

	// Sealed is set in a cluster that has a key, where every node can read the secrets.
	Sealed interface {
		KeepSecrets(ctx context.Context, id string, secrets map[string]string) error
		Secrets(ctx context.Context, id string) (map[string]string, error)
	}

	// Node is set in a cluster that has no key, where a session must run on the node that has its secrets.
	Node interface {
		Prefer(ctx context.Context, id string) error
		Elsewhere(ctx context.Context, id string) (bool, error)
	}

	memory sync.Map
}

// Keep replaces a session's secrets. A turn that is running here masks them at once, and the next turn uses them.
func (v *Vault) Keep(ctx context.Context, id string, secrets map[string]string) error {
	defer func() {
		if log := v.Roster.Driven(id); log != nil {
			log.Hold(kit.Masked(secrets))
		}
	}()
	if v.Sealed != nil {
		return v.Sealed.KeepSecrets(ctx, id, secrets)
	}
	v.memory.Store(id, secrets)
	if v.Node != nil {
		return v.Node.Prefer(ctx, id)
	}
	return nil
}

// Secrets gives what is kept for a session, or nil. The caller must not change it.
func (v *Vault) Secrets(ctx context.Context, id string) (map[string]string, error) {
	if v.Sealed != nil {
		return v.Sealed.Secrets(ctx, id)
	}
	found, _ := v.memory.Load(id)
	secrets, _ := found.(map[string]string)
	return secrets, nil
}

// mayBeElsewhere reports whether a session's secrets may be in the memory of another node.
func (v *Vault) mayBeElsewhere(ctx context.Context, id string) (bool, error) {
	if v.Node == nil {
		return false, nil
	}
	return v.Node.Elsewhere(ctx, id)
}

// renewed gives what a claim's next turn should have, and reports whether its secrets differ from the last turn's.
func (cl *Claim) renewed(ctx context.Context) (p Private, differs bool) {
	p = cl.private
	// A store that fails now will also fail the turn's start.
	if kept, _ := cl.owner.Registry.Vault.Secrets(context.WithoutCancel(ctx), cl.ID); kept != nil {
		p.Secrets = kept
	}
	return p, !maps.Equal(p.Secrets, cl.private.Secrets)
}
