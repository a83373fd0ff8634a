package shell

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox"
)

const (
	// maxRefusals bounds the lines that are added to one result.
	maxRefusals = 6

	// maxAlike bounds those with one remedy, so that a flood of one kind cannot hide another.
	maxAlike = 2
)

// refusals collects what the sandbox has kept a command from doing.
type refusals struct {
	mu      sync.Mutex
	untold  []sandbox.Refusal
	dropped bool
}

func (r *refusals) add(refusal sandbox.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	alike := 0
	for _, other := range r.untold {
		if other.Remedy == refusal.Remedy {
			alike++
		}
	}
	switch {
	case slices.Contains(r.untold, refusal):
	case len(r.untold) == maxRefusals, alike == maxAlike:
		r.dropped = true
	default:
		r.untold = append(r.untold, refusal)
	}
}

// take gives a line for each refusal since it was last called.
func (r *refusals) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
	for _, refusal := range r.untold {
		lines = append(lines, fmt.Sprintf("[Sandbox: %s. %s.]", refusal.What, refusal.Remedy))
	}
	if r.dropped {
		lines = append(lines, "[Sandbox: more was refused than is listed here.]")
	}
	r.untold, r.dropped = nil, false
	return strings.Join(lines, "\n")
}
