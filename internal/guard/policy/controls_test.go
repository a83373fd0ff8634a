package policy_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/policy"
)

// writing is a command whose call names paths in write_paths.
func (w world) writing(command string, paths ...string) policy.Request {
	r := bash(command)
	for _, path := range paths {
		r.Access.WritePaths = append(r.Access.WritePaths, w.real(path))
	}
	return r
}

func TestGitControlsCanBeAskedFor(t *testing.T) {
	w := newWorld(t)
	for _, r := range []policy.Request{
		w.writing("pre-commit install", ".git/hooks"),
		w.writing("cp script.sh .git/hooks/pre-commit", ".git/hooks"),
		w.writing("cp script.sh hooklink/pre-commit", ".git/hooks/pre-commit"),
		w.writing("git config core.hooksPath .husky", ".git/config"),
	} {
		if v := w.in(auto, "allow write(**)", "allow bash").expect(r, "ask"); !strings.Contains(v.Reason, "own git will run") {
			t.Errorf("%s: the reason hides the risk: %s", r.Command, v.Reason)
		}
		w.in(all, "allow write(**)").expect(r, "deny")
		w.in(all, "allow write(.git/hooks)", "allow write(.git/config)").expect(r, "allow")
		w.in(auto, "deny write(.git)").expect(r, "deny")
	}
	w.in(auto).expect(w.writing("echo x >> .git/config", ".git/hooks"), "deny")
	w.in(auto).expect(w.writing("echo x >> .git/config", "."), "deny")
	w.in(all).expect(bash("rm -rf .git/modules/lib"), "allow")
	w.in(auto, "allow write(.belay)").expect(w.writing("make", ".belay"), "deny")
	w.in(all, "allow write(.git/hooks)").expect(w.write(".git/hooks/pre-commit"), "deny")
}

func TestAFileToolAsksToChangeAStartupFileOfAHomeThatIsTheWorkspace(t *testing.T) {
	w := newWorld(t).in(auto)
	w.Env = []string{"HOME=" + w.Files.Dir()}
	w.expect(w.write(".bashrc"), "ask")
	w.expect(w.write(".local/bin/ls"), "ask")
	w.expect(w.write("notes"), "allow")
}
