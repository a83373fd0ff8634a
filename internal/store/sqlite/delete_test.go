package sqlite

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const largeEvents = 100

// addLarge stores a session of about 8 MB in events, texts, images and objects, all of which hold a word.
func addLarge(t *testing.T, s *Store, id, word string) {
	var objects []store.Object
	tree := store.Object{Hash: sha256.Sum256([]byte(word)), Data: []byte(word)}
	for i := range int64(largeEvents) {
		text := strings.Repeat(fmt.Sprint(word, i, " "), 20_000/(len(word)+3))
		image := model.Image{Hash: store.Hash([]byte(text)), Data: []byte(text)}
		must(t, add(t, s, id, i+1, session.TurnStarted{Prompt: "title\n" + text, Images: []model.Image{image}}))
		objects = append(objects, store.Object{Hash: sha256.Sum256([]byte(text)), Data: []byte(text)})
		tree.Children = append(tree.Children, objects[i].Hash)
	}
	must(t, s.PutObjects(t.Context(), id, append(objects, tree), [][32]byte{tree.Hash}))
}

func holds(t *testing.T, s *Store, word string) bool {
	return bytes.Contains(append(file(t, s, ""), file(t, s, "-wal")...), []byte(word))
}

// file reads one of the database's files. It leaves it open, since closing it would drop this process's locks on it.
func file(t *testing.T, s *Store, suffix string) []byte {
	f, err := os.Open(s.path() + suffix)
	must(t, err)
	t.Cleanup(func() { f.Close() })
	var data bytes.Buffer
	_, err = data.ReadFrom(f)
	must(t, err)
	return data.Bytes()
}

func wantEmpty(t *testing.T, s *Store) {
	t.Helper()
	for table := range strings.FieldsSeq("events texts blobs blob_uses objects object_data roots forks remains shelves sessions") {
		if n := count(t, s, table); n > 0 {
			t.Errorf("%s has %d rows", table, n)
		}
	}
	if size := len(file(t, s, "")) + len(file(t, s, "-wal")); size > 256<<10 {
		t.Errorf("the files still take %d bytes", size)
	}
}

func wantLength(t *testing.T, s *Store, id string, want int) {
	t.Helper()
	if events, err := all(t, s, id); len(events) != want || err != nil {
		t.Errorf("%s has %d events and %v, want %d", id, len(events), err, want)
	}
}

func TestALargeDeleteErasesAllAndLetsOthersWrite(t *testing.T) {
	home := t.TempDir()
	s, other := open(t, home), open(t, home)
	addLarge(t, s, "large", "private")
	deleted := make(chan error, 1)
	go func() { deleted <- s.Delete(t.Context(), "large") }()
	seq := int64(0)
	for len(deleted) == 0 && seq < 500 {
		seq++
		must(t, add(t, []*Store{s, other}[seq%2], "other", seq, session.InputQueued{}))
	}
	must(t, <-deleted)
	wantLength(t, other, "other", int(seq))
	must(t, s.Delete(t.Context(), "other"))
	if wantEmpty(t, s); holds(t, s, "private") {
		t.Error("the files hold deleted text")
	}
}

func TestDeleteDoesNotWaitForABackup(t *testing.T) {
	home := t.TempDir()
	s, other := open(t, home), open(t, home)
	addLarge(t, s, "large", "private")
	_, err := s.emptyWAL()
	must(t, err)
	db, err := sql.Open("sqlite", s.path())
	must(t, err)
	defer db.Close()
	backup, err := db.BeginTx(t.Context(), nil)
	must(t, err)
	must(t, backup.QueryRow("SELECT count(*) FROM events").Scan(new(int)))

	// The other process has far less patience than a delete that waited for the backup would need.
	must(t, other.setPatience(lockPatience/3))
	gone := make(chan bool, 1)
	defer s.Hub.Subscribe("large", func(store.Notice) { gone <- true })()
	deleted := make(chan error)
	go func() { deleted <- s.Delete(t.Context(), "large") }()
	<-gone
	must(t, add(t, other, "other", 1, session.InputQueued{}))
	must(t, add(t, s, "other", 2, session.InputQueued{}))
	must(t, <-deleted)
	wantLength(t, other, "large", 0)
	if size := len(file(t, s, "-wal")); size > 1<<20 {
		t.Errorf("the WAL has grown to %d bytes", size)
	}

	must(t, backup.Rollback())
	must(t, other.Delete(t.Context(), "other"))
	if wantEmpty(t, s); holds(t, s, "private") {
		t.Error("the files hold deleted text")
	}
}

func TestADeleteThatIsCutShortIsFinishedByTheNext(t *testing.T) {
	home := t.TempDir()
	s := open(t, home)
	addLarge(t, s, "s", "private")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Delete(cancelled, "s"); !errors.Is(err, store.ErrNotErased) {
		t.Fatalf("the delete gave %v", err)
	}

	s = open(t, home)
	wantLength(t, s, "s", 0)
	addLarge(t, s, "s", "public")
	must(t, s.Delete(t.Context(), "another"))
	wantLength(t, s, "s", largeEvents)
	if holds(t, s, "private") {
		t.Error("the files hold deleted text")
	}
	must(t, s.Delete(t.Context(), "s"))
	wantEmpty(t, s)
}

func TestDeletedLendersKeepOnlyWhatIsBorrowed(t *testing.T) {
	s := open(t, t.TempDir())
	for i, word := range []string{"<one>", "<two>", "<three>"} {
		must(t, add(t, s, "a", int64(i+1), session.TurnStarted{Prompt: "title\n" + word}))
	}
	must(t, add(t, s, "b", 3, session.Forked{From: "a"}))
	must(t, add(t, s, "c", 2, session.Forked{From: "b"}))
	for _, step := range [][2]string{{"a", "<one><two>"}, {"b", "<one>"}, {"c", ""}} {
		wantLength(t, s, "c", 2)
		must(t, s.Delete(t.Context(), step[0]))
		left := ""
		for _, word := range []string{"<one>", "<two>", "<three>"} {
			if holds(t, s, word) {
				left += word
			}
		}
		if left != step[1] {
			t.Errorf("after deleting %s, the files hold %q, want %q", step[0], left, step[1])
		}
	}
	wantEmpty(t, s)
}

func TestADeleteThatSQLiteRollsBackChangesNothing(t *testing.T) {
	s := open(t, t.TempDir())
	addLarge(t, s, "s", "private")
	rollBackOn(t, s, "DELETE ON sessions")
	if err := s.Delete(t.Context(), "s"); err == nil || errors.Is(err, store.ErrNotErased) {
		t.Fatalf("the delete gave %v", err)
	}
	wantLength(t, s, "s", largeEvents)
	if objects, remains := count(t, s, "objects"), count(t, s, "remains"); objects != largeEvents+1 || remains != 0 {
		t.Errorf("there are %d objects and %d remains", objects, remains)
	}
}
