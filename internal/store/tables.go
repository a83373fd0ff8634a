package store

import (
	"context"
	"embed"
	"io/fs"
	"time"
)

// Tables reads and writes the tables that the SQL stores lay out alike. It implements [Index].
// Its statements number their parameters from $1, and take times as they are.
type Tables struct {
	Dialect
	DB Database
}

// Dialect is the SQL in which the stores differ.
type Dialect struct {
	// Shelf gives the name under which the bulk of a session is stored, from its ID.
	Shelf func(id string) string

	// Hint follows a table's name, and makes a query use an index that the planner would pass over.
	Hint func(index string) string

	Checksum      string // This is the CRC-32 of the data in "events e", or NULL if the database checks its own pages.
	SpendingTable string // This table takes the new rows of "spending".

	// These are the places in lists of a session that is updated at $6, and of an approval that is requested at $4.
	SessionPlace, ApprovalPlace string

	// These are conditions on "sessions s".
	Unowned  string // Unowned may also be true of a session that has an owner.
	InDir    string // The session's folder is $2.
	HasWords string // The session has each of the Patterns in $4.

	Patterns func(words []string) any
}

// Database runs the queries of [Tables].
type Database interface {
	// Query has read take the rows of a statement. After a failure, it may call read again with all the rows.
	Query(ctx context.Context, query string, args []any, read func(Rows) error) error

	// Damaged gives the error for a fault in a stored event.
	Damaged(id string, seq int64, what string) error
}

// Rows is the result of a query.
type Rows interface {
	Next() bool
	Scan(into ...any) error
}

// List reads all the rows of a query. The function columns says which field of a T each column goes to.
func List[T any](ctx context.Context, db Database, columns func(*T) []any, query string, args ...any) (list []T, _ error) {
	var row T
	into := columns(&row)
	err := db.Query(ctx, query, args, func(rows Rows) error {
		for list = nil; rows.Next(); list = append(list, row) {
			if err := rows.Scan(into...); err != nil {
				return err
			}
		}
		return nil
	})
	return list, err
}

// Values is [List] for a query with one column.
func Values[T any](ctx context.Context, db Database, query string, args ...any) ([]T, error) {
	return List(ctx, db, func(value *T) []any { return []any{value} }, query, args...)
}

// Value gives the first of the [Values], or the zero value if there is none.
func Value[T any](ctx context.Context, db Database, query string, args ...any) (value T, _ error) {
	values, err := Values[T](ctx, db, query, args...)
	if len(values) > 0 {
		value = values[0]
	}
	return value, err
}

// UTC scans a time, which a column holds as such or as microseconds since 1970.
type UTC time.Time

// Scan implements [database/sql.Scanner].
func (t *UTC) Scan(column any) error {
	at, _ := column.(time.Time)
	if micros, ok := column.(int64); ok {
		at = time.UnixMicro(micros)
	}
	*t = UTC(at.UTC())
	return nil
}

// Migrations returns the scripts in an embedded folder called "migrations", in the order of their names.
func Migrations(files embed.FS) []string {
	names, _ := fs.Glob(files, "migrations/*.sql") // The pattern is valid.
	scripts := make([]string, len(names))
	for i, name := range names {
		data, _ := files.ReadFile(name) // Glob has just found the file.
		scripts[i] = string(data)
	}
	return scripts
}
