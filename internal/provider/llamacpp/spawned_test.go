package llamacpp

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/sandbox"
)

func TestAServerStopsOnlyAfterItHasLongBeenUnused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		life, stop := context.WithCancel(t.Context())
		s := &spawned{slots: t.TempDir(), process: &process{box: closer{stop: stop}, life: life}}
		first, second := s.use(), s.use()
		first()
		time.Sleep(2 * keepWarm)
		second()
		time.Sleep(keepWarm - time.Second)
		third := s.use()
		time.Sleep(2 * keepWarm)
		if life.Err() != nil {
			t.Fatal("it was stopped while in use")
		}
		third()
		<-life.Done()
	})
}

type closer struct {
	sandbox.Sandbox
	stop func()
}

func (c closer) Close() error {
	c.stop()
	return nil
}
