package local_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

func TestAFailedWebhookIsTriedAgainAfterPausesThatDouble(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, local.Options{Model: belaytest.Script(belaytest.Say("Done."))})
		var tries []time.Time
		f.Worker.Announce = func(_ context.Context, e session.Event, _ time.Time) error {
			tries = append(tries, time.Now())
			if e.Body.Type() != "turn.finished" || len(tries) < 4 {
				return errors.New("the receiver is away")
			}
			return nil
		}
		wantEqual(t, f.submitServed("s", "Go.", session.Settings{}), nil)
		f.serveFor(time.Minute)
		wantEqual(t, len(tries), 4)
		for i, least := range []time.Duration{time.Second / 2, time.Second, 2 * time.Second} {
			const poll = 200 * time.Millisecond
			if pause := tries[i+1].Sub(tries[i]); pause < least || pause > 2*least+poll {
				t.Errorf("pause %d lasted %v", i+1, pause)
			}
		}
	})
}

func TestOneMachineKeepsATurnThatCannotBeSetUpUntilItCan(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		work := belaytest.Call("work", args{})
		f := setUp(t, local.Options{Tools: []tool.Tool{lasting("work", time.Second)}, Model: family(map[string][]belaytest.Reply{"top": {work, work}})})
		wantEqual(t, f.submitServed("s", "top", session.Settings{}), nil)
		synctest.Wait()
		f.Worker.Owner.Roster.Drain(t.Context())

		var mu sync.Mutex
		var warnings []string
		noModel := *f
		noModel.opts.Model = nil
		noModel.opts.Warn = func(message string) {
			mu.Lock()
			defer mu.Unlock()
			warnings = append(warnings, message)
		}
		noModel.another().serveFor(40 * time.Second)
		wantAll(t, strings.Join(warnings, "\n"), "session s cannot go on", "session s cannot go on")
		wantEqual(t, f.child("top").Status, "parked")

		f.another().serveFor(30 * time.Second)
		wantEqual(t, f.statuses(), "work:ok work:ok")
	})
}
