// Package retry repeats a call to another machine that failed for a passing reason. The caller says which failures pass.
package retry

import (
	"context"
	"time"
)

const tries = 5

// Do calls try for as long as it asks to be called again, up to five times in
// three seconds of pauses, or until ctx ends. It gives the last error.
func Do(ctx context.Context, try func() (again bool, err error)) error {
	for n := 1; ; n++ {
		if again, err := try(); !again || n == tries || !Pause(ctx, 100*time.Millisecond<<n) {
			return err
		}
	}
}

// Pause waits, and reports false if ctx ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
