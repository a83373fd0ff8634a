package checkpoint_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git/gittest"
	"github.com/belay/belay/internal/workspace/saved"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type site struct {
	db     *sqlite.Store
	dir    string
	folder *saved.Folder
}

func newSite(t testing.TB, dir string) site {
	db := must(sqlite.Open(t.TempDir()))
	t.Cleanup(func() { db.Close() })
	return site{db, must(filepath.EvalSymlinks(dir)), saved.In(t.TempDir()).Scans(dir)}
}

// open is a new process's view.
func (s site) open() *checkpoint.Workspace {
	return &checkpoint.Workspace{
		Objects: checkpoint.NewObjects(checkpoint.Storage{Session: "s", Folder: s.folder, Database: s.db}), Files: must(local.New(local.Options{Dir: s.dir})),
		Excludes: func() string { return "" }, Private: func() []string { return nil },
	}
}

func (s site) write(path, content string) {
	path = filepath.Join(s.dir, path)
	must(0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
}

func TestAFileInTheSharedPartOfAnIndexIsTracked(t *testing.T) {
	f := gittest.New(t, "git init -q; commit build/kept; echo build >.gitignore; touch build/made; git update-index --split-index")
	rules := checkpoint.Rules{Files: must(local.New(local.Options{Dir: f.Dir})), Excludes: func() string { return "" }}
	if !rules.Tracks("build", true) || rules.Ignored(checkpoint.Change{Path: "build/kept"}) || !rules.Ignored(checkpoint.Change{Path: "build/made"}) {
		t.Error("build and build/kept must count as tracked, and only build/made as ignored")
	}
}

// With no pause, many of these rewrites fall in one tick of a coarse clock.
func TestASameSizeRewriteIsSeen(t *testing.T) {
	s := newSite(t, t.TempDir())
	w, then := s.open(), time.Now().Add(-time.Hour)
	for i := range 200 {
		content := fmt.Sprintf("%03d", i)
		s.write("f", content)
		must(0, os.Chtimes(filepath.Join(s.dir, "f"), then, then))
		e := must(w.Find(t.Context(), must(w.Scan(t.Context(), "")), "f"))
		if got := must(w.Content(t.Context(), "f", e)); string(got) != content {
			t.Fatalf("got %s, want %s", got, content)
		}
	}
}

func TestACacheOutlivesNeitherItsObjectsNorDamage(t *testing.T) {
	s := newSite(t, t.TempDir())
	s.write("d/f", "content")
	w := s.open()
	tree := must(w.Scan(t.Context(), ""))
	if s.folder.RemoveIfIdle() {
		t.Fatal("the scans were removed while they were in use")
	}
	if w.Close(); !s.folder.RemoveIfIdle() {
		t.Fatal("the scans stayed")
	}
	for range 2 {
		w = s.open()
		if got := must(w.Scan(t.Context(), "")); got != tree {
			t.Fatalf("got tree %s, want %s", got, tree)
		}
		must(w.Content(t.Context(), "d/f", must(w.Find(t.Context(), tree, "d/f"))))
		w.Close()
		must(0, os.Truncate(s.folder.Stamps(), 40))
	}
}

func TestLimitsAndLargeIgnoredFolders(t *testing.T) {
	s := newSite(t, t.TempDir())
	for i := range 1001 {
		s.write(fmt.Sprint("data/", i), "12")
	}
	for want, limits := range map[string]checkpoint.Limits{"1000 files": {Entries: 1000, Bytes: 1 << 20}, "MiB": {Entries: 2000, Bytes: 2000}} {
		w := s.open()
		w.Limits = limits
		if _, err := w.Scan(t.Context(), ""); !errors.Is(err, checkpoint.ErrUncovered) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
	s.write(".gitignore", "data\n")
	w := s.open()
	if must(w.Scan(t.Context(), "")); fmt.Sprint(w.LeftOut()) != "[data/]" || w.Covers(s.dir+"/data/1") || !w.Covers(s.dir+"/new/file") {
		t.Errorf("left out: %v", w.LeftOut())
	}
}

// BenchmarkScan has files of 4 KB of text, 20 to a folder.
func BenchmarkScan(b *testing.B) {
	for _, files := range []int{1000, 10_000, 90_000} {
		dir := b.TempDir()
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			s := newSite(b, dir)
			for i := range files {
				var text strings.Builder
				for line := 0; text.Len() < 4096; line++ {
					fmt.Fprintf(&text, "\tresult%d := compute(%x, options)\n", line, (i+1)*(line+7)*2654435761)
				}
				s.write(fmt.Sprintf("%d/%d/%d.go", i/400, i/20, i), text.String())
			}
			time.Sleep(100 * time.Millisecond) // or the last would be too new to trust
			w := s.open()
			must(w.Scan(b.Context(), ""))
			w.Close()
			for _, c := range []struct {
				name    string
				prepare func(n int) *checkpoint.Workspace
			}{
				{"first", func(int) *checkpoint.Workspace { return newSite(b, dir).open() }},
				{"unchanged", func(int) *checkpoint.Workspace { return w }},
				{"unchanged in a new process", func(int) *checkpoint.Workspace { return s.open() }},
				{"one change", func(n int) *checkpoint.Workspace { s.write("0/0/0.go", fmt.Sprint(n)); return w }},
			} {
				b.Run(c.name, func(b *testing.B) {
					for n := 0; b.Loop(); n++ {
						must(c.prepare(n).Scan(b.Context(), ""))
					}
				})
			}
		})
	}
}
