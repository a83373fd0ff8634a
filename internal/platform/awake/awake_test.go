package awake

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestTimeSpentStoppedDoesNotCount(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct{ stopAt, stopFor, want time.Duration }{
		"never stopped":             {want: time.Second},
		"stopped past the end":      {stopAt: 150 * ms, stopFor: 5000 * ms, want: 5950 * ms},
		"stopped in the last slice": {stopAt: 950 * ms, stopFor: 5000 * ms, want: 6200 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, fired := time.Now(), make(chan time.Time)
			timer := AfterFunc(time.Second, func() { fired <- time.Now() })
			if c.stopFor > 0 { // A stopped process's timer fires when it goes on.
				time.Sleep(c.stopAt)
				timer.mu.Lock()
				timer.timer.Reset(c.stopFor)
				timer.mu.Unlock()
			}
			if got := (<-fired).Sub(began).Round(ms); got != c.want {
				t.Errorf("%s: fired after %v, want %v", name, got, c.want)
			}
			if timer.Stop() {
				t.Errorf("%s: Stop claims to have been in time", name)
			}
		})
	}
}

func TestResetStartsAgainAndStopPrevents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fired := make(chan time.Time, 1)
		timer := AfterFunc(time.Minute, func() { fired <- time.Now() })
		time.Sleep(50 * time.Second)
		reset := time.Now()
		timer.Reset(time.Minute)
		if got := (<-fired).Sub(reset); got != time.Minute {
			t.Errorf("fired %v after Reset", got)
		}
		timer.Reset(time.Minute)
		inTime := timer.Stop()
		time.Sleep(time.Hour)
		if !inTime || len(fired) > 0 {
			t.Errorf("Stop gave %v, and the timer fired %d times", inTime, len(fired))
		}
	})
}

func TestAContextEndsWithItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := errors.New("late")
		ctx, cancel := WithTimeoutCause(t.Context(), time.Second, late)
		defer cancel()
		if <-ctx.Done(); !errors.Is(context.Cause(ctx), late) {
			t.Errorf("the cause is %v", context.Cause(ctx))
		}
	})
}
