package runner

import (
	"testing"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/testkit/spendtest"
)

// A run may pause after any event, even while a subagent is at work. The next run must not count the same tokens again.
func TestTwoRunsCountWhatAFamilySpent(t *testing.T) {
	for seed := range uint64(spendtest.Seeds) {
		family := spendtest.New(seed, time.Unix(0, 0))
		log := family.Log(family.Top)
		for pause := 2; pause < len(log); pause++ {
			first, second := newRecorder(false), newRecorder(false)
			var s state.State
			for _, e := range log[:pause] {
				first.see(e)
				if err := s.Apply(e); err != nil {
					t.Fatal(err)
				}
			}
			second.resume(log[1], s.Turn)
			for _, e := range log[pause:] {
				second.see(e)
			}
			u := family.Total
			tokens, cost := first.usage.Total+second.usage.Total, first.usage.Cost+second.usage.Cost
			if tokens != u.Input+u.Output+u.CacheRead+u.CacheWrite || u.Cost != nil && cost != *u.Cost {
				t.Fatalf("seed %d, paused after %d events: got %d tokens for $%v, want %+v", seed, pause, tokens, cost, u)
			}
		}
	}
}
