package sqlite

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// rollBackOn has SQLite end the transaction by itself at some statement, as it does when the disk is full.
func rollBackOn(t *testing.T, s *Store, statement string) {
	must(t, s.exec("CREATE TEMP TRIGGER fault BEFORE "+statement+" BEGIN SELECT RAISE(ROLLBACK, 'the fault'); END"))
}

func count(t *testing.T, s *Store, from string) (n int) {
	t.Helper()
	must(t, s.read("SELECT count(*) FROM "+from, nil, []any{&n}, nil))
	return n
}

func TestAnAppendThatSQLiteRollsBackLeavesNothing(t *testing.T) {
	s := open(t, t.TempDir())
	rollBackOn(t, s, "INSERT ON sessions")
	if err := add(t, s, "s", 1, session.TurnStarted{Prompt: "words"}); err == nil {
		t.Fatal("the append passed")
	}
	if n := count(t, s, "events") + count(t, s, "texts"); n != 0 {
		t.Errorf("%d rows are left", n)
	}
}

func TestNoStatementRunsAfterARollback(t *testing.T) {
	// Each is what a write might return after one of its statements has failed.
	for name, outcome := range map[string]error{"success": nil, "a conflict": store.ErrConflict} {
		t.Run(name, func(t *testing.T) {
			s := open(t, t.TempDir())
			rollBackOn(t, s, "INSERT ON marks WHEN new.name = 'bad'")
			mark := func(in *tx, id, name string) error {
				in.Exec("INSERT INTO marks VALUES (?, ?, 1)", id, name)
				return nil
			}
			careful := func(id string) *write {
				return &write{committed: func() {}, run: func(in *tx) error { return mark(in, id, "good") }}
			}
			careless := &write{committed: func() { t.Error("the failed write was announced") }, run: func(in *tx) error {
				_ = mark(in, "careless", "bad")
				_ = mark(in, "careless", "good")
				return outcome
			}}
			before, after := careful("before"), careful("after")
			s.commitGroup([]*write{before, careless, after})

			must(t, before.err)
			must(t, after.err)
			if careless.err == nil || !strings.Contains(careless.err.Error(), "the fault") {
				t.Errorf("the failed write gave %v", careless.err)
			}
			if all, own := count(t, s, "marks"), count(t, s, "marks WHERE session = 'careless'"); all != 2 || own != 0 {
				t.Errorf("there are %d rows, and %d are the failed write's; want 2 and 0", all, own)
			}
		})
	}
}
