package local

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

func TestNetWgetIsToldOfTheAuthority(t *testing.T) {
	allowed := sandbox.Access{Hosts: []string{"far.invalid"}, Logins: true}
	newLoggedInBox(t).want(allowed, `head -1 "$(sed -n 's/^ca_certificate = //p' "$WGETRC")"`, "BEGIN CERTIFICATE")
}

func TestNetAProjectsTokenHasAStandInOffline(t *testing.T) {
	b := newLoggedInBox(t)
	b.user.Env = append(b.user.Env, "NPM_TOKEN=tango")
	b.must(os.WriteFile(filepath.Join(b.dir, ".npmrc"), []byte("//far.invalid/:_authToken=${NPM_TOKEN}\n"), 0o600))
	b.want(sandbox.Access{}, `sh -c 'echo "token: $NPM_TOKEN"'`, "token: belay-login")
}

func TestNetARemoteAddedLaterIsNotTheUsers(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	dir, user := t.TempDir(), User{Remotes: filepath.Join(t.TempDir(), "session/remotes")}
	for _, script := range []string{"git init -q && git remote add a https://first.invalid/a", "git remote add b https://later.invalid/b"} {
		cmd := exec.Command("sh", "-c", script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		owner := &Sandbox{dir: dir, user: user}
		if got := owner.readFirstRemotes(); len(got) != 1 || got[0].Origin != "https://first.invalid:443" {
			t.Errorf("after %s, the remotes are %v", script, got)
		}
	}
}
