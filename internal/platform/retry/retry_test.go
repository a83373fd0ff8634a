package retry_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/platform/retry"
)

func TestDo(t *testing.T) {
	for name, c := range map[string]struct {
		passing, calls int
		deadline, took time.Duration
	}{
		"a lasting failure":     {0, 1, time.Hour, 0},
		"one that passes":       {1, 2, time.Hour, 200 * time.Millisecond},
		"one that never passes": {99, 5, time.Hour, 3 * time.Second},
		"a context that ends":   {99, 3, time.Second, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			calls, began := 0, time.Now()
			err := retry.Do(ctx, func() (bool, error) {
				calls++
				return calls <= c.passing, io.EOF
			})
			if took := time.Since(began); !errors.Is(err, io.EOF) || calls != c.calls || took != c.took {
				t.Errorf("%s: %v after %d calls in %v", name, err, calls, took)
			}
		})
	}
}
