package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/store"
)

// The table "format" counts the files that have been applied. A file never changes once it has been released,
// and must leave the tables fit for the release before, whose nodes are still running during an upgrade.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrating is the key of an advisory lock. It spells "belay".
const migrating = 0x62656c6179_00

// migrate lets one node at a time change the tables. A node that finds them up to date takes no lock.
func (s *Store) migrate(ctx context.Context) error {
	scripts := store.Migrations(migrationFiles)
	queues, err := rivermigrate.New(riverpgxv5.New(s.pool), &rivermigrate.Config{Schema: schema, Logger: s.riverLog()})
	if err != nil {
		return err
	}
	// The lock belongs to this connection, so closing the connection frees it.
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if encoding := conn.PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" {
		return fmt.Errorf("its encoding is %s, and belay needs UTF8", encoding)
	}
	for locked := false; ; {
		version, err := formatOf(ctx, conn)
		if err != nil {
			return err
		}
		if version > len(scripts) {
			return fmt.Errorf("format %d was %w", version, store.ErrNewer)
		}
		if version == len(scripts) {
			if queued, err := queues.Validate(ctx, nil); err != nil || queued.OK {
				return err
			}
		}
		if locked {
			if err := apply(ctx, conn, scripts, version); err != nil {
				return err
			}
			_, err = queues.Migrate(ctx, rivermigrate.DirectionUp, nil)
			return err
		}
		// The node polls for the lock, because building an index concurrently would wait for a statement that waits for it.
		if err := conn.QueryRow(ctx, "SELECT pg_try_advisory_lock($1)", migrating).Scan(&locked); err != nil {
			return err
		}
		if !locked && !retry.Pause(ctx, 100*time.Millisecond) {
			return errors.New("another node is still migrating it")
		}
	}
}

func formatOf(ctx context.Context, conn *pgx.Conn) (version int, err error) {
	const undefinedTable = "42P01"
	err = conn.QueryRow(ctx, "SELECT version FROM "+schema+".format").Scan(&version)
	if code(err) == undefinedTable {
		return 0, nil
	}
	return version, err
}

func apply(ctx context.Context, conn *pgx.Conn, scripts []string, version int) error {
	steps := scripts[version:]
	if version == 0 {
		// IF NOT EXISTS would need the right to create a schema, even where an administrator has made it.
		const create = "DO $$ BEGIN IF to_regnamespace('" + schema + "') IS NULL THEN CREATE SCHEMA " + schema + "; END IF; END $$"
		steps = append([]string{create, "CREATE TABLE format AS SELECT 0 AS version"}, steps...)
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		for _, script := range steps {
			if _, err := tx.Exec(ctx, script); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, "UPDATE format SET version = $1", len(scripts))
		return err
	})
}
