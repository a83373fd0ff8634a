package checkpoint

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A kernel with fine times never shows this from outside.
func TestAStampFromTheCurrentTickVouchesForNothing(t *testing.T) {
	for _, c := range []struct {
		nanoseconds int64
		age         time.Duration
		want        bool
	}{{1, 4 * time.Millisecond, false}, {1, time.Second, true}, {0, 2 * time.Second, false}, {0, 3 * time.Second, true}} {
		changed := time.Unix(1_000_000, c.nanoseconds)
		st := unix.Stat_t{Ino: 1, Ctim: unix.NsecToTimespec(changed.UnixNano())}
		if got := stampOf(&st, changed.Add(time.Hour)).matches(stampOf(&st, changed.Add(c.age))); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
