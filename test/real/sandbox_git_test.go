//go:build real

package real_test

import (
	"os/exec"
	"testing"
)

// repositoryState prints the branch, the refs, the history and all that is not committed.
const repositoryState = "git fsck --no-dangling --no-progress && git for-each-ref && git log --format=%s && git status --short --branch && ls"

func (f *far) repository() string {
	f.t.Helper()
	cmd := exec.Command("sh", "-c", repositoryState)
	cmd.Dir, cmd.Env = f.dir, f.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestSandboxCommitIsTakenBackOnceConfirmed(t *testing.T) {
	f := newDaemonFar(t)
	f.git("config", "user.name", "Person")
	f.git("config", "user.email", "person@example.com")
	f.put(notesFile, "not committed")
	before := f.repository()
	there := f.turn(shell("git checkout -qb fix && echo fixed >fix && git add fix && git commit -qm Fix && " + repositoryState))[0]
	committed := f.repository()
	mentions(t, committed, "refs/heads/fix", "Fix\nAdd notes\n## fix\n M notes.txt\n")
	same(t, "the repository here", committed, there)

	mentions(t, string(f.belay("undo", "s").wantCode(1).stdout), "inferred", "--yes")
	same(t, "after an undo that was not confirmed", f.repository(), committed)

	f.belay("undo", "s", "--yes").wantCode(0)
	same(t, "after the undo", f.repository(), before)
	f.belay("redo", "s").wantCode(0)
	same(t, "after the redo", f.repository(), committed)
	f.belay("undo", "s", "--yes").wantCode(0)
	same(t, "in the next turn's sandbox", f.turn(shell(repositoryState))[0], before)
	same(t, "after that turn", f.repository(), before)
}
