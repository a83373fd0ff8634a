package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/storetest"
)

// The index that appends build and the one that the migration builds from their events must be the same.
func TestSpendingAndSearchAreMigrated(t *testing.T) {
	s := open(t, t.TempDir())
	check := storetest.Spend(t, s)
	scripts := migrations()
	i := slices.IndexFunc(scripts, func(script string) bool { return strings.Contains(script, "CREATE TABLE spending") })
	_, err := s.conn.ExecContext(t.Context(), `DROP TABLE spending; DROP TABLE texts;
		ALTER TABLE sessions DROP COLUMN tokens; ALTER TABLE sessions DROP COLUMN cost;
		INSERT INTO events VALUES ('top', 99, 0, 'step.finished', 1, 0, '{damaged');`+scripts[i])
	must(t, err)
	check("as migrated")
}

func TestMigrationSeparatesPricedAndUnpricedTokens(t *testing.T) {
	const released = 6 // The last release has this many migrations.
	source, home, at := t.TempDir(), t.TempDir(), time.Now().Truncate(store.Period)
	check := storetest.SpendMixed(t, open(t, source), at)

	db, err := sql.Open("sqlite", Path(home))
	must(t, err)
	_, err = db.Exec(strings.Join(migrations()[:released], "\n") + fmt.Sprintf(`PRAGMA user_version = %d; ATTACH '%s' AS source;
		INSERT INTO events SELECT * FROM source.events;
		INSERT INTO events VALUES ('short', 99, 0, 'step.finished', 1, 0, '{damaged');
		INSERT INTO forks SELECT * FROM source.forks;
		INSERT INTO sessions SELECT id, status, title, dir, model, created, updated, parent, task, served, tokens, cost FROM source.sessions;`,
		released, Path(source)) + fmt.Sprintf(storetest.MixedRows, fmt.Sprint(at.UnixMicro())))
	must(t, errors.Join(err, db.Close()))
	check(open(t, home))
}
