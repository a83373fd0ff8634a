package schedule

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/sqlite"
)

func TestATurnThatKeepsFailingIsTriedAtEverySweep(t *testing.T) {
	db, err := sqlite.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	q := &Local{Owner: &owner.Owner{Roster: owner.NewRoster(0)}, Chores: db}
	var tries []int
	failing := store.Work{Turns: 1, Do: func(_ context.Context, chore store.Chore) time.Time {
		tries = append(tries, chore.Tries)
		return time.Now().Add(time.Hour)
	}}
	for range 3 {
		if err := q.Push("s"); err != nil {
			t.Fatal(err)
		}
		for range 2 { // The second pass finds the chore put off.
			if _, err := q.wakeDue(t.Context(), failing); err != nil {
				t.Fatal(err)
			}
		}
	}
	if !slices.Equal(tries, []int{0, 1, 2}) {
		t.Errorf("got the tries %v", tries)
	}
}
