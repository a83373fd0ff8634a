package git_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/internal/workspace/git/gittest"
)

func repoIn(f gittest.Folder) git.Repo { return git.Find(f.Dir, gittest.Env()) }

func ids(f gittest.Folder, names string) []string {
	return strings.Fields(f.Run("git rev-parse " + names))
}

func pack(t *testing.T, f gittest.Folder, tips, without []string) *bytes.Buffer {
	var data bytes.Buffer
	must(0, repoIn(f).Pack(t.Context(), &data, tips, without, nil))
	return &data
}

func TestCommitsTravel(t *testing.T) {
	for format, length := range map[string]int{"sha1": 40, "sha256": 64} {
		from := gittest.New(t, "git init -q --object-format="+format+`; commit a "$(seq 999)"; commit a "$(seq 1000)"`)
		to := gittest.New(t, "")
		repo, first, second := repoIn(to), ids(from, "HEAD^"), ids(from, "HEAD")
		must(0, repo.Init(t.Context(), length))
		thin := pack(t, from, second, append(first, strings.Repeat("1", length))).Bytes()
		for what, err := range map[string]error{
			"a pack without its base": repo.Unpack(t.Context(), bytes.NewReader(thin), second),
			"a pack without its tip":  repo.Unpack(t.Context(), pack(t, from, first, nil), second),
			"no pack":                 repo.Unpack(t.Context(), strings.NewReader("PACK"), nil),
			"an option for a tip":     repo.Unpack(t.Context(), pack(t, from, first, nil), []string{"--all"}),
		} {
			if err == nil {
				t.Errorf("%s was accepted", what)
			}
		}
		must(0, repo.Unpack(t.Context(), pack(t, from, nil, nil), nil))
		to.Want("find .git/objects -type f; test ! -e .git/hooks", "")
		equal(t, "has it before", repo.Has(t.Context(), first[0]), false)
		must(0, repo.Unpack(t.Context(), pack(t, from, first, nil), first))
		must(0, repo.Unpack(t.Context(), bytes.NewReader(thin), second))
		equal(t, "has it after", repo.Has(t.Context(), second[0]), true)
		to.Want("git fsck >&2; git for-each-ref; git rev-list --count "+second[0], "2")
	}
}

func TestCommitsTravelBetweenShallowClones(t *testing.T) {
	f := gittest.New(t, `git init -q all; (cd all; commit a; commit b); for c in from to; do git clone -q --depth 1 file://$PWD/all $c; done; cd from; commit c`)
	from, to := f.In("from"), f.In("to")
	tips := ids(from, "HEAD")
	must(0, repoIn(to).Unpack(t.Context(), pack(t, from, tips, nil), tips))
	to.Want("git log --format=%s "+tips[0], "c\nb")
}

func TestUnpackRefusesATreeWithDotGit(t *testing.T) {
	from := gittest.New(t, `git init -q; commit a; git tag bad $(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a) | git mktree)`)
	to := gittest.New(t, "git init -q; git config fsck.hasDotgit ignore")
	if repoIn(to).Unpack(t.Context(), pack(t, from, ids(from, "bad"), nil), nil) == nil {
		t.Error("it was accepted")
	}
}

func TestHeadAndRefs(t *testing.T) {
	for _, option := range []string{"", "--ref-format=reftable"} {
		t.Run(option, func(t *testing.T) {
			f := gittest.New(t, "git init -q "+option+" || :")
			if f.Read(".git/HEAD") == nil {
				t.Skip("this git has no reftables")
			}
			head := func(f gittest.Folder) string { return fmt.Sprintln(repoIn(f).Head(t.Context())) }
			equal(t, "unborn", head(f), "refs/heads/main  <nil>\n")
			id := f.Run(`commit a; git tag t; git pack-refs --all; git update-ref refs/remotes/o/a HEAD; git update-ref refs/notes/n HEAD
				git symbolic-ref refs/remotes/o/HEAD refs/remotes/o/a; git worktree add -q --detach w; git rev-parse HEAD`)
			equal(t, "on a branch", head(f), "refs/heads/main "+id+" <nil>\n")
			equal(t, "detached", head(f.In("w")), " "+id+" <nil>\n")
			equal(t, "refs", must(repoIn(f.In("w")).Refs(t.Context())), map[string]string{"refs/heads/main": id, "refs/tags/t": id, "refs/remotes/o/a": id})
		})
	}
}

func TestTouchedAndDiffering(t *testing.T) {
	f := gittest.New(t, `git init -q; commit a; git checkout -qb theirs; commit theirs; git checkout -q main; commit .env; git rm -q .env; git mv a 'é b'
		git commit -qm moved; git merge -q --no-commit --no-ff theirs; echo >evil; git add evil; git commit -qm merge`)
	repo, id := repoIn(f), ids(f, "HEAD refs/heads/theirs")
	equal(t, "touched", must(repo.Touched(t.Context(), id[:1], id[1:])), []string{".env", "a", "evil", "é b"})
	equal(t, "touched by all", must(repo.Touched(t.Context(), id[1:], nil)), []string{"a", "theirs"})
	equal(t, "differing", must(repo.Differing(t.Context(), id[1], id[0])), []string{"a", "evil", "é b"})
	equal(t, "differing from nothing", must(repo.Differing(t.Context(), "", id[1])), []string{"a", "theirs"})
}

func TestTreeDeltaIsTheIndexDelta(t *testing.T) {
	f := gittest.New(t, "git init -q; commit a; commit a.b; commit d/e; commit same")
	before := f.Read(".git/index")
	f.Run("git rm -qr a d; ln -s x d; chmod +x a.b; git add .; git commit -qm swap; commit a/b")
	id := ids(f, "HEAD~2 HEAD")
	was, is, err := repoIn(f).TreeDelta(t.Context(), id[0], id[1])
	wantWas, wantIs, _ := git.IndexDelta(before, f.Read(".git/index"), nil)
	equal(t, "the delta", []any{was, is, err}, []any{wantWas, wantIs, nil})
	merged, _, _ := git.RevertIndex(before, is, was, time.Now(), nil)
	f.Write(".git/index", merged)
	f.Want("git status --short", "")
}

func TestClean(t *testing.T) {
	f := gittest.New(t, `git init -q; touch same edited staged gone mode; ln -s same link; git add .; git commit -qm all
		echo | tee edited staged untracked; git add staged; : >staged; rm gone; chmod +x mode; mkfifo pipe`)
	want := map[string]bool{"same": true, "link": true, "absent": true, "same/below": true}
	paths := strings.Fields("same link absent same/below edited staged gone mode untracked pipe ../outside")
	for name, clean := range must(repoIn(f).Clean(t.Context(), paths)) {
		equal(t, name, clean, want[name])
	}
}

func TestTheRepositoryCannotMakeGitRunAnything(t *testing.T) {
	f := gittest.New(t, `git init -q; commit a; commit b; git replace HEAD HEAD^; echo '* filter=x diff=x' >.git/info/attributes
		mkdir bin; printf '#!/bin/sh\ntouch %s/ran\n' $PWD >bin/git; chmod +x bin/git; cp bin/git .git/hooks/reference-transaction
		for key in core.fsmonitor core.pager filter.x.clean diff.x.textconv diff.external remote.o.uploadpack core.alternateRefsCommand; do git config $key $PWD/bin/git; done
		git config remote.o.url .; git config remote.o.promisor true; git config extensions.partialClone o`)
	tips := ids(f, "HEAD")
	if os.Getuid() == 0 {
		f.Run("chown -R 12345 .")
	}
	repo := git.Find(f.Dir, []string{"PATH=" + f.Dir + "/bin:" + os.Getenv("PATH"), "GIT_DIR=/none"})
	equal(t, "a missing object", repo.Has(t.Context(), strings.Repeat("1", 40)), false)
	equal(t, "touched", must(repo.Touched(t.Context(), tips, nil)), []string{"a", "b"})
	equal(t, "clean", must(repo.Clean(t.Context(), []string{"b"})), map[string]bool{"b": true})
	must(0, repo.Unpack(t.Context(), pack(t, f, tips, nil), tips))
	repo.Identity(t.Context())
	f.Run("test ! -e ran")
}
