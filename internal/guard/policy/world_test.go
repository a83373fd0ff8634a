package policy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

// world is a workspace, a home and a folder outside both, under one root.
type world struct {
	policy.Policy
	t    testing.TB
	root string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newWorld(t testing.TB) world {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range []string{
		"ws/README.md", "ws/data.json", "ws/script.sh", "ws/with space.txt", "ws/build/app.o",
		"ws/src/main.go", "ws/src/tokenizer.go", "ws/src/secrets.go",
		"ws/.env", "ws/.env.example", "ws/id_rsa.pub", "ws/config/shared", "ws/.git/config", "ws/.git/hooks/sample",
		"ws/flags/-oout", "ws/flags/.belay/config.toml",
		"outside/notes.txt", "home/.ssh/id_rsa", "home/.aws/credentials", "home/.belay-home/token",
	} {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte("# one\n# two\n"), 0o644))
	}
	for name, target := range map[string]string{
		"inlink": "src", "outlink": "../outside", "innocent": ".env", "hooklink": ".git/hooks",
		"privatelink": "../home/.belay-home", "config/.env.production": "shared",
	} {
		must(t, os.Symlink(target, filepath.Join(root, "ws", name)))
	}
	home := root + "/home"
	box, err := local.New(local.Options{Dir: root + "/ws", Env: []string{"HOME=" + home}})
	must(t, err)
	t.Cleanup(func() { _ = box.Close() })
	return world{policy.Policy{Mode: policy.ModeAsk, Confined: true, Files: withScratch{box}, Env: []string{"HOME=" + home}, Private: []string{home + "/.belay-home"}}, t, root}
}

// withScratch stands for a sandbox whose temporary space is what is called /tmp/belay-*.
type withScratch struct{ sandbox.Files }

func (withScratch) Scratch(real string) bool {
	real = strings.TrimPrefix(real, "/private")
	return real == "/tmp" || strings.HasPrefix(real, "/tmp/belay-") || strings.HasPrefix(real, "/tmp/tmp.X") || real == "/tmp/src"
}

// watched returns the world with each write of a command watched, and held to its rules.
func (w world) watched() world {
	w.Watched = func() bool { return true }
	w.Enforcer = policy.NewEnforcer(w.Policy, func() bool { return true }, func(message string) { w.t.Error(message) })
	return w
}

// in returns the world in a mode, with rules such as "deny bash(rm)".
func (w world) in(mode policy.Mode, rules ...string) world {
	w.t.Helper()
	w.Mode, w.Rules = mode, nil
	for _, line := range rules {
		effect, text, _ := strings.Cut(line, " ")
		rule, err := policy.ParseRule(map[string]policy.Effect{"ask": policy.Ask, "deny": policy.Deny}[effect], text, "config.toml:3")
		must(w.t, err)
		w.Rules = append(w.Rules, rule)
	}
	return w
}

func (w world) unconfined() world {
	w.Confined = false
	return w
}

func (w world) real(path string) string {
	w.t.Helper()
	real, err := w.Files.Resolve(path)
	must(w.t, err)
	return real
}

func (w world) read(path string) policy.Request {
	return policy.Request{Tool: "read", ReadOnly: true, Path: w.real(path)}
}

func (w world) write(path string) policy.Request {
	return policy.Request{Tool: "write", Path: w.real(path)}
}

func bash(command string) policy.Request { return policy.Request{Tool: "bash", Command: command} }

// expect checks a request's effect, and that the grants it is offered would let it run.
func (w world) expect(r policy.Request, want string) policy.Verdict {
	w.t.Helper()
	v := w.Judge(r)
	if v.Effect.String() != want || v.Reason == "" {
		w.t.Errorf("%s %q%s in mode %s, confined %t: %s (%s), want %s", r.Tool, r.Command, r.Path, w.Mode, w.Confined, v.Effect, v.Reason, want)
	}
	if r.Grants = append(r.Grants, v.Grants...); len(v.Grants) > 0 {
		if again := w.Judge(r); again.Effect != policy.Allow {
			w.t.Errorf("%q%s with grants %q: %s (%s)", r.Command, r.Path, v.Grants, again.Effect, again.Reason)
		}
	}
	return v
}
