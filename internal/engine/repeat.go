package engine

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

const (
	maxRepeats = 5 // leaves room to poll something a few times
	maxCycle   = 3 // steps
)

// Looping fails a turn whose work ends in a short cycle of steps that has
// made the same calls, with the same results, maxRepeats times.
func Looping(s state.State) error {
	work := s.Turn.Work
	for cycle := 1; cycle <= maxCycle && cycle*maxRepeats <= len(work); cycle++ {
		tail := work[len(work)-cycle*maxRepeats:]
		if slices.Equal(tail[cycle:], tail[:len(tail)-cycle]) {
			return Fail(session.ReasonLoop, fmt.Errorf("the model repeated the same calls %d times with the same results", maxRepeats))
		}
	}
	return nil
}
