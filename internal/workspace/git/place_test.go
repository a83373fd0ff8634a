package git_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/internal/workspace/git/gittest"
)

// family has a checkout "main" with a submodule "sub", and a linked worktree "linked" with that submodule too.
func family(t *testing.T) gittest.Folder {
	return gittest.New(t, `git init -q lib; (cd lib; commit l); git init -q main; cd main; commit d/a
		git submodule -q add ../lib sub; git commit -qm sub; git worktree add -q ../linked; cd ../linked; git submodule -q update --init`)
}

func TestFolders(t *testing.T) {
	f := family(t)
	f.Run(`mkdir planted posing link pipe main/d/.git; mkfifo pipe/.git; ln -s ../main/.git link/.git
		echo gitdir: ../main/.git >planted/.git; cp linked/.git posing`)
	for dir, want := range map[string]string{
		"main/d":   "{main main/.git main/.git true} true",
		"linked/d": "{linked main/.git/worktrees/linked main/.git true} true",
		"main/sub": "{main/sub main/.git/modules/sub main/.git/modules/sub true} true",
		"planted":  "{planted main/.git main/.git false} true",
		"link":     "{link main/.git main/.git false} true",
		"posing":   "{posing main/.git/worktrees/linked main/.git false} true",
		"pipe":     "{   false} false",
	} {
		place, found := git.Folders(f.In(dir).Dir)
		equal(t, dir, strings.ReplaceAll(fmt.Sprint(place, found), f.Dir+"/", ""), want)
	}
}

const manyRefs = `git init -q; commit a; id=$(git rev-parse HEAD); { echo '# pack-refs with: peeled fully-peeled sorted '
	seq -f "$id refs/heads/b%06g" 50000; seq -f "$id refs/tags/t%04g" 2000 | while read -r line; do echo "$line"; echo "^$id"; done; } >.git/packed-refs`

func TestHead(t *testing.T) {
	f := gittest.New(t, manyRefs)
	place, _ := git.Folders(f.Dir)
	id := f.Run("git rev-parse HEAD")
	check := func(head, branch, commit string) {
		t.Helper()
		f.Write(".git/HEAD", []byte(head+"\n"))
		equal(t, head, fmt.Sprintln(place.Head()), fmt.Sprintln(branch, commit))
	}
	check(id, "", id)
	check("ref: refs/heads/main", "refs/heads/main", id)
	check("ref: refs/heads/.invalid", "", "")
	check("ref: refs/../../secret", "", "")
	for _, name := range []string{"refs/heads/a", "refs/heads/b0100000", "refs/heads/c", "refs/z"} {
		check("ref: "+name, name, "")
	}
	for i := 1; i <= 50000; i += 641 {
		name := fmt.Sprintf("refs/heads/b%06d", i)
		check("ref: "+name, name, id)
	}
	check("ref: refs/tags/t2000", "refs/tags/t2000", id)
}

func BenchmarkHeadAmongManyPackedRefs(b *testing.B) {
	place, _ := git.Folders(gittest.New(b, manyRefs+"; git symbolic-ref HEAD refs/heads/b031234").Dir)
	for b.Loop() {
		place.Head()
	}
}

func BenchmarkHead(b *testing.B) {
	place, _ := git.Folders(gittest.New(b, "git init -q; commit a").Dir)
	for b.Loop() {
		place.Head()
	}
}

func TestCopy(t *testing.T) {
	for _, name := range []string{"main", "linked", "main/sub", "borrower"} {
		t.Run(name, func(t *testing.T) {
			f := family(t)
			f.Run("git clone -q --shared lib borrower; echo ../../../lib/.git/objects >borrower/.git/objects/info/alternates")
			source, copied := f.In(name), f.In("deep/copy")
			const report = "git status --short --branch; git log --format=%s HEAD MERGE_HEAD; git stash list; git submodule -q foreach git log --format=%s"
			want := source.Run(`commit c base; echo x >c; git stash -q; git checkout -qb side; commit c side; git checkout -q -; commit c ours
				git merge side >/dev/null || :; touch "$(git rev-parse --git-dir)/index.lock"; ` + report)
			f.Run("mkdir deep; cp -R " + name + " deep/copy; rm -rf deep/copy/.git; mkdir -p deep/copy/.git/refs/heads; echo stale >deep/copy/.git/refs/heads/stale")
			place, _ := git.Folders(source.Dir)
			for range 2 {
				must(0, git.Copy(place, copied.Dir+"/.git"))
			}
			if git.Copy(place, source.Dir+"/.git") == nil {
				t.Error("a repository was copied onto itself")
			}
			f.Run("rm -rf main linked borrower")
			copied.Want(report, want)
			copied.Want("git fsck >&2; git worktree list | grep -c .; git commit -qam merged; git rev-parse --show-toplevel", "1\n"+copied.Dir)
		})
	}
}
