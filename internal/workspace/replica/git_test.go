package replica_test

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git/gittest"
	"github.com/belay/belay/internal/workspace/replica"
	"github.com/belay/belay/internal/workspace/saved"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// folderMachine is a machine whose workspace is another local folder.
type folderMachine struct {
	sandbox.Sandbox
	changes int64
	trips   int
}

func (m *folderMachine) Changes() int64 { return m.changes }

func (m *folderMachine) Exec(ctx context.Context, script string, input []byte, limit int64) ([]byte, error) {
	m.trips++
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = m.Dir(), gittest.Env(), bytes.NewReader(input), &complaint
	out, err := cmd.Output()
	if err != nil || int64(len(out)) > limit {
		return nil, fmt.Errorf("%s gave %d bytes: %w: %s", script, len(out), err, &complaint)
	}
	return out, nil
}

// pair is a workspace and its copy.
type pair struct {
	*testing.T
	here, there gittest.Folder
	machine     *folderMachine
	replica     *replica.Replica
}

func newPair(t *testing.T, script string) *pair {
	if runtime.GOOS != "linux" {
		t.Skip("a machine needs the GNU tools")
	}
	p := &pair{T: t, here: gittest.New(t, script), there: gittest.New(t, "")}
	db := must(sqlite.Open(t.TempDir()))
	host := must(local.New(local.Options{Dir: p.here.Dir}))
	p.machine = &folderMachine{Sandbox: must(local.New(local.Options{Dir: p.there.Dir}))}
	p.replica = replica.New(replica.Options{
		Local: &checkpoint.Workspace{Objects: checkpoint.NewObjects(checkpoint.Storage{Session: "s", Folder: saved.In(t.TempDir()).Scans("w"), Database: db}),
			Files: host, Excludes: func() string { return "" }, Private: func() []string { return nil }},
		Host: host, Dir: p.there.Dir, Env: gittest.Env(),
		Open: func(context.Context) (replica.Machine, error) { return p.machine, nil },
	})
	t.Cleanup(func() {
		p.replica.Close()
		db.Close()
	})
	must(p.replica.Resolve("."))
	return p
}

// step runs the agent's script there and the person's here, and syncs.
func (p *pair) step(agent, person string, refused ...string) {
	p.Helper()
	if agent != "" {
		p.there.Run(agent)
		p.machine.changes++
	}
	p.here.Run(person)
	s, err := p.replica.Sync(p.Context())
	if got := append(s.Refused, s.Large...); err != nil || !slices.Equal(got, refused) {
		p.Fatalf("after %q and %q: refused %q, want %q: %v", agent, person, got, refused, err)
	}
}

const (
	outline = "git rev-parse --symbolic-full-name HEAD; git rev-parse HEAD; git status --short; git ls-files --stage; git stash list; cat .git/MERGE_HEAD 2>/dev/null || :"
	report  = "git fsck --no-dangling --no-reflogs >&2; git for-each-ref refs/heads refs/tags; " + outline
)

func (p *pair) alike(script string) {
	p.Helper()
	p.here.Want(script, p.there.Run(script))
	p.machine.changes++
}

var gitWork = []string{
	"commit b",
	"git checkout -qb topic/x; commit a topic; git tag -am m v1; git tag light",
	"echo staged >s; git add s; echo later >s; echo >n; git add -N n",
	"git rm -qf n; git stash -q; echo >u; git stash -qu",
	"git gc -q; git tag -d light; git checkout -q main; commit a main",
	"git merge topic/x || :",
	"git commit -qa --no-edit; git branch -d topic/x; git branch topic",
	"git stash drop -q stash@{1}",
	"git stash pop -q; git checkout -q --detach; commit c",
	"git checkout -q main; git reset -q --hard HEAD^; git commit -q --amend -m amended",
}

func TestGitWorkTravels(t *testing.T) {
	setups := []string{"git init -q --object-format=sha256; git config core.splitIndex true", "git init -q"}
	if testing.Short() { // The other tests here use the usual kind of repository.
		setups = setups[:1]
	}
	for _, setup := range setups {
		t.Run("back after "+setup, func(t *testing.T) {
			p := newPair(t, setup+"; commit a")
			for _, script := range gitWork {
				p.there.Run(script)
				want := p.there.Run(report)
				p.step(":", "")
				p.here.Want(report, want)
			}
		})
		t.Run("there after "+setup, func(t *testing.T) {
			p := newPair(t, setup+"; commit a")
			p.there.Run("git config agent.set yes")
			for _, script := range gitWork {
				p.step("", script)
				p.alike(report)
			}
			p.there.Want("git config agent.set", "yes")
		})
	}
}

func TestBothSidesUseGit(t *testing.T) {
	p := newPair(t, "git init -q; commit a; git worktree add -q -b busy .git/elsewhere")
	p.step("commit agent", "git branch mine; echo >staged; git add staged")
	p.here.Want("git log --format=%s; git status --short; git reflog -1 --format=%gs", "agent\na\nA  staged\nbelay: moved in a remote sandbox")
	p.alike(report)

	p.step("commit late", "commit person", ".git/refs/heads/main")
	p.here.Want("git log --format=%s; git status --short", "person\nagent\na\nA  late\nA  staged")
	p.alike(report)

	p.step("git branch -f busy; git branch x/y", "git branch x", ".git/refs/heads/busy", ".git/refs/heads/x/y")
	p.step("git update-index --chmod=+x a", "git rm -q --cached a", ".git/index")
	p.step("git branch MINE", "git config core.ignorecase true", ".git/refs/heads/MINE")
	p.step("git checkout -qb theirs", "git checkout -qb ours", ".git/HEAD")
	p.alike(report)
}

func TestTheMachineIsNotTrustedWithGit(t *testing.T) {
	p := newPair(t, "git init -q; commit a; git branch keep; git config user.name 'Me; \"too\"'; git config remote.o.url secret")
	p.there.Want("git config user.name; grep -c secret .git/config || :", "Me; \"too\"\n0")
	const all = "cat .git/config; ls .git/hooks; git for-each-ref; git rev-parse HEAD"
	want := p.here.Run(all)
	p.step("git config core.fsmonitor x; mkdir .git/hooks; touch .git/hooks/pre-commit; git update-ref refs/replace/x HEAD", "")
	p.step("printf %040d 1 >.git/refs/heads/keep", "", ".git/refs/heads/keep")
	p.step("git rev-parse HEAD:a >.git/refs/heads/keep", "", ".git/refs/heads/keep")
	p.step("rm -rf .git", "", ".git")
	p.step("rm -rf .git; git init -q; git add .; git commit -qm anew", "", ".git")
	p.step("echo damaged >.git/index", "", ".git")
	p.step("git commit -q --allow-empty -m locked", "touch .git/index.lock", ".git/refs/heads/main")
	p.here.Want(all, want)
	p.alike(report)
}

func TestARepositoryMadeOnEitherSideTravels(t *testing.T) {
	origin := gittest.New(t, "git init -q; commit a; commit b; git tag v1").Dir
	for name, script := range map[string]string{
		"init":    "git init -q",
		"sha256":  "git init -q --object-format=sha256",
		"clone":   "git clone -q " + origin + " .",
		"shallow": "git clone -q --depth 1 file://" + origin + " .",
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, "")
			p.step(script, "")
			p.step("commit c", "")
			p.step("", "commit d")
			p.alike(report + "; git log")
			p.here.Want("git remote; test ! -e .git/hooks", "")
		})
	}
	p := newPair(t, "")
	p.step("", "git init -q; commit a")
	p.step("commit b", "")
	p.alike(report)
}

func TestCommitsComeBackToALinkedWorktree(t *testing.T) {
	main := gittest.New(t, "git init -q; commit a")
	p := newPair(t, "git -C "+main.Dir+" worktree add -q -b work $PWD")
	p.step("commit b", "")
	p.alike(report)
	main.Want("git status --short; git log --format=%s work", "b\na")
}

func TestALargeHistoryIsSentShallow(t *testing.T) {
	// The file that makes the history large is sparse, and git never reads it.
	p := newPair(t, `git init -q; commit old; git tag v0; git branch old; commit a; git tag v1
		for i in $(seq 55); do git commit -q --allow-empty -m $i; done
		echo x >a; git stash -q; echo >staged; git add staged; truncate -s 65M .git/objects/info/ballast`)
	p.there.Want("git fsck >&2; git rev-list --count HEAD; git tag; git log --format=%s refs/heads/old", "50\nold")
	p.alike(outline)
	p.step("commit b; git stash pop -q", "")
	p.step("git tag v0", "commit c", ".git/refs/tags/v0")
	p.step("", "git checkout -qfb back v1")
	p.alike(outline)
	p.there.Run("git fsck")
	p.here.Want("git fsck >&2; git rev-list --count main; git tag | xargs; test ! -e .git/shallow", "59\nv0 v1")
}

func TestCommitsComeBackToACloneThatLacksObjects(t *testing.T) {
	origin := gittest.New(t, "git init -q; git config uploadpack.allowFilter true; commit a old; commit a new").Dir
	for _, source := range []string{"--shared " + origin, "--filter=blob:none file://" + origin, "--depth 1 file://" + origin} {
		p := newPair(t, "git clone -q "+source+" .")
		p.step("commit a agent", "")
		p.step("", "commit b")
		p.alike(outline)
	}
}

func TestGitCostsNoTripWhenItHasNotChanged(t *testing.T) {
	p := newPair(t, "git init -q; commit a")
	var trips []string
	for _, agent := range []string{"", "git log", "git tag t", "git log", ""} {
		p.machine.trips = 0
		p.step(agent, "")
		trips = append(trips, fmt.Sprint(p.machine.trips))
	}
	if got := strings.Join(trips, " "); got != "0 1 2 1 0" {
		t.Errorf("the syncs took %s round trips", got)
	}
}
