package git_test

import (
	"bytes"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/internal/workspace/git/gittest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func sharedIn(f gittest.Folder) func(string) []byte {
	return func(name string) []byte { return f.Read(".git/" + name) }
}

// undoIndex runs the agent's script and then the person's, and takes the agent's change out of the index.
func undoIndex(f gittest.Folder, agent, person string) (conflicts []string) {
	f.T.Helper()
	before := f.Read(".git/index")
	f.Run(agent)
	was, is, err := git.IndexDelta(before, f.Read(".git/index"), sharedIn(f))
	if err != nil {
		f.T.Fatal(err)
	}
	f.Run(person)
	modified := must(os.Stat(f.Dir + "/.git/index")).ModTime()
	merged, conflicts, err := git.RevertIndex(f.Read(".git/index"), was, is, modified, sharedIn(f))
	if err != nil {
		f.T.Fatal(err)
	}
	f.Write(".git/index", merged)
	return conflicts
}

const listIndex = "git ls-files --stage -v"

func TestRevertIndexInEveryFormat(t *testing.T) {
	for name, setup := range map[string]string{
		"version 2": "git init -q",
		"version 4": "git init -q; git config index.version 4",
		"sha256":    "git init -q --object-format=sha256",
		"split":     "git init -q; git config core.splitIndex true; git config splitIndex.maxPercentChange 100",
		"caches":    "git init -q; git config core.untrackedCache true; git config index.threads 2; git config index.recordOffsetTable true",
	} {
		t.Run(name, func(t *testing.T) {
			f := gittest.New(t, setup+`; mkdir d; for i in $(seq 200); do echo $i >d/$i; done; long=$(printf %0200d 1); echo >$long
				git add .; git commit -qm many; commit c base; git checkout -qb side; commit c side; git checkout -q main; commit c main
				git update-index --add --cacheinfo "100644,$(git rev-parse HEAD:c),$(printf z%05000d 1)"; git commit -qm long
				git update-index --skip-worktree $(printf z%05000d 1)
				if git config core.splitIndex; then git update-index --split-index; fi`)
			want := f.Run("echo mine >d/7; git add d/7; " + listIndex + "; git checkout -q HEAD d/7")
			conflicts := undoIndex(f, `git merge side || :; echo x | tee d/1 new later; git add d/1 new; git add -N later; git rm -q d/2 d/150
				git update-index --chmod=+x d/3; git update-index --assume-unchanged d/4; git update-index --skip-worktree d/5`,
				"echo mine >d/7; git add d/7")
			equal(t, "conflicts", conflicts, nil)
			f.Want(listIndex, want)
			equal(t, "paths", strings.Join(indexPaths(f.Read(".git/index")), "\n"), f.Run("git ls-files"))
			f.Run("git fsck; git write-tree")
		})
	}
}

func TestRevertIndexBringsBackAConflict(t *testing.T) {
	f := gittest.New(t, "git init -q; commit c; git checkout -qb side; commit c side; git checkout -q main; commit c main; git merge side || :")
	want := f.Run(listIndex)
	undoIndex(f, "git add c", "")
	f.Want(listIndex, want)
}

func TestRevertIndexKeepsThePersonsEntries(t *testing.T) {
	f := gittest.New(t, "git init -q; commit both; commit file; commit dir/a; commit back")
	conflicts := undoIndex(f, "echo agent | tee both back; git add .; git rm -q file dir/a",
		"echo mine >both; mkdir file; echo >file/a; echo >dir; echo back >back; git add .")
	equal(t, "conflicts", conflicts, []string{"both", "dir/a", "file"})
	f.Want("git ls-files; git show :both", "back\nboth\ndir\nfile/a\nmine")
}

func TestRevertSparseIndex(t *testing.T) {
	f := gittest.New(t, "git init -q; commit in/a; commit out/a; commit out/b; git sparse-checkout set --sparse-index in")
	want := f.Run(listIndex + " --sparse")
	equal(t, "conflicts", undoIndex(f, "git sparse-checkout add out", ""), nil)
	f.Want("rm -r out; "+listIndex+" --sparse", want)

	conflicts := undoIndex(f, "git sparse-checkout set in out", "echo mine >out/a; git add out/a")
	equal(t, "conflicts", conflicts, []string{"out/", "out/a"})
	f.Want("git ls-files", "in/a\nout/a\nout/b")
}

func TestARacyEntryStaysDirty(t *testing.T) {
	f := gittest.New(t, "git init -q; git config core.trustctime false; echo 1 >racy; touch -t 202001010000 racy; git add racy")
	undoIndex(f, "echo >other; git add other", "echo 2 >racy; touch -t 202001010000 racy .git/index")
	f.Want("git diff --name-only", "racy")
}

func TestIndexDeltaIgnoresStatData(t *testing.T) {
	for format, hashSize := range map[string]int{"sha1": 20, "sha256": 32} {
		f := gittest.New(t, "git init -q --object-format="+format+"; commit a")
		before := f.Read(".git/index")
		f.Run("touch -t 202001010000 a; git status")
		after := f.Read(".git/index")
		clear(after[len(after)-hashSize:]) // This is what index.skipHash writes.
		was, is, err := git.IndexDelta(before, after, nil)
		if was != nil || is != nil || err != nil {
			t.Errorf("%s: got %q, %q, %v", format, was, is, err)
		}
		_, first, _ := git.IndexDelta(nil, before, nil)
		_, second, _ := git.IndexDelta(nil, after, nil)
		equal(t, "the deltas", first, second)
		same, _, _ := git.RevertIndex(before, first, nil, time.Now(), nil)
		equal(t, "an index with nothing to revert", same, before)

		before[20] ^= 1
		if _, _, err := git.IndexDelta(before, nil, nil); err == nil {
			t.Error("a wrong checksum was accepted")
		}
		equal(t, "the paths of a damaged index", indexPaths(before), []string{"a"})
	}
}

func TestRevertIndexRefusesPathsThatGitWould(t *testing.T) {
	index := gittest.New(t, "git init -q; commit abcd/e").Read(".git/index")
	clear(index[len(index)-20:])
	for _, name := range []string{".git/e", ".GiT/e", "../a/e", "/bcd/e"} {
		merged, conflicts, err := git.RevertIndex(nil, bytes.Replace(index, []byte("abcd/e"), []byte(name), 1), nil, time.Now(), nil)
		if merged != nil || err != nil || !slices.Equal(conflicts, []string{name}) {
			t.Errorf("%s: got %q, %q, %v", name, merged, conflicts, err)
		}
	}
}

func FuzzIndex(f *testing.F) {
	repo := gittest.New(f, "git init -q; commit a/b; commit a/c; commit d")
	var previous []byte
	for _, script := range []string{"", "echo >e; git add -N e", "git update-index --index-version 4", "git update-index --split-index; git rm -q d"} {
		repo.Run(script)
		index := repo.Read(".git/index")
		clear(index[len(index)-20:]) // With no checksum, a mutation gets past the trailer.
		f.Add(previous, index)
		previous = index
	}
	base := repo.Read(repo.Run("ls .git/sharedindex.* | head -1"))
	shared := func(string) []byte { return base }
	f.Fuzz(func(t *testing.T, before, after []byte) {
		indexPaths(after)
		was, is, err := git.IndexDelta(before, after, shared)
		if err != nil {
			return
		}
		merged, conflicts, err := git.RevertIndex(after, was, is, time.Now(), shared)
		if err != nil {
			return
		}
		left, _, err := git.IndexDelta(before, merged, shared)
		if err != nil || left != nil && len(conflicts) == 0 {
			t.Errorf("reverting left %q, %v", left, err)
		}
	})
}

func indexPaths(index []byte) (paths []string) {
	for _, p := range git.Tracked(index, nil) {
		paths = append(paths, p.Name)
	}
	return paths
}
