package sqlite

import (
	"database/sql"
	"regexp"
	"strings"
	"testing"
)

func TestTheSchemaIsWhatTheMigrationsMake(t *testing.T) {
	layout := regexp.MustCompile(`--.*|\s`)
	made := func(scripts ...string) (definitions string) {
		db, err := sql.Open("sqlite", ":memory:")
		must(t, err)
		defer db.Close()
		db.SetMaxOpenConns(1)
		_, err = db.Exec(strings.Join(scripts, "\n"))
		must(t, err)
		must(t, db.QueryRow("SELECT group_concat(sql, ';' ORDER BY name) FROM sqlite_schema").Scan(&definitions))
		return layout.ReplaceAllString(definitions, "")
	}
	if got, want := made(schema), made(migrations()[:schemaVersion]...); got != want {
		t.Errorf("the schema makes\n%s\nand the migrations\n%s", got, want)
	}
}

func BenchmarkOpenAFreshHome(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		home := b.TempDir()
		b.StartTimer()
		s, err := Open(home)
		must(b, err)
		b.StopTimer()
		must(b, s.Close())
		b.StartTimer()
	}
}
