package belay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/session"
)

// Hook is a function that runs at a point of every turn. Its outcome is logged,
// so a turn that is resumed does not run it again for the same thing. If it
// fails or is late, a call or a compaction that it comes before is blocked.
type Hook struct {
	Name    string // Name identifies the hook in the log.
	On      session.HookPoint
	Tools   string        // Tools is a glob of tools' names. If it is empty, it matches all.
	Timeout time.Duration // Timeout is 30 seconds by default.

	// Func may be called from several goroutines at once.
	Func func(context.Context, session.HookInput) (session.HookOutcome, error)
}

func unwrapHooks(hooks []Hook) (inner []hook.Hook, _ error) {
	for _, h := range hooks {
		unwrapped := hook.Hook{Name: cmp.Or(h.Name, "func"), On: h.On, Tools: h.Tools, Timeout: h.Timeout, Run: h.Func}
		err := hook.Check(h.On, h.Tools)
		if h.Func == nil {
			err = errors.New("it has no Func")
		}
		if err != nil {
			return nil, fmt.Errorf("%w hook %q: %w", session.ErrInvalid, h.Name, err)
		}
		inner = append(inner, unwrapped)
	}
	return inner, nil
}
