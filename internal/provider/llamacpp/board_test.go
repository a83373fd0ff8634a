package llamacpp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/model"
)

// Each pin opens the files for itself, so pins exclude each other as processes do.
func request(t *testing.T, b board, session string) *pin {
	t.Helper()
	p := &pin{board: b}
	if err := p.begin(t.Context(), session, func(model.Progress) {}); err != nil {
		t.Error(err)
	}
	return p
}

func visit(t *testing.T, b board, session string) int {
	p := request(t, b, session)
	time.Sleep(time.Second)
	p.end(session, true)
	p.release()
	return p.number
}

func TestASessionReturnsToItsSlotAndANewOneTakesTheStalest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := board{t.TempDir(), 3}
		var got []int
		for _, session := range []string{"a", "b", "b", "c", "a", "d", "c", "b"} {
			got = append(got, visit(t, b, session))
		}
		if want := []int{0, 1, 1, 2, 0, 1, 2, 0}; !slices.Equal(got, want) {
			t.Errorf("slots %v, want %v", got, want)
		}
	})
}

func TestASlotIsKeptThroughRequestsAndShortCallsOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := board{t.TempDir(), 1}
		holder, served := request(t, b, "holder"), make(chan struct{}, 1)
		go func() {
			visit(t, b, "other")
			served <- struct{}{}
		}()
		for range 3 {
			time.Sleep(time.Minute)
			holder.end("holder", true)
			time.Sleep(holdIdle - time.Second)
			if err := holder.begin(t.Context(), "holder", nil); err != nil || len(served) > 0 {
				t.Fatalf("the slot was taken from a session at work: %v", err)
			}
		}
		holder.end("holder", true)
		<-served
	})
}

func TestSessionsQueueInOrderUpToALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := board{t.TempDir(), 1}
		holder, served := request(t, b, "holder"), make(chan int, maxWaiting)
		if err := os.WriteFile(filepath.Join(b.queue(), "0-of-a-killed-process"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		ctx, leave := context.WithCancel(t.Context())
		for i := range maxWaiting {
			go func() {
				if slot, _, err := b.take(ctx, fmt.Sprint(i), func(model.Progress) {}); err == nil {
					served <- i
					unlock(slot)
				}
			}()
			time.Sleep(time.Microsecond)
		}
		_, _, err := b.take(ctx, "late", nil)
		if e, ok := errors.AsType[*model.Error](err); !ok || e.Class != model.RateLimit {
			t.Errorf("past the limit: %v", err)
		}
		holder.release()
		for want := range 5 {
			if got := <-served; got != want {
				t.Errorf("session %d was served in place of %d", got, want)
			}
		}
		leave()
		synctest.Wait()
		if left, _ := os.ReadDir(b.queue()); len(left) > 0 {
			t.Errorf("%d tickets are left", len(left))
		}
	})
}
