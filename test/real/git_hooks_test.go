//go:build real

package real_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/testkit/modeltest"
)

// hookStep is a command of the model's, with words that its result must hold.
// Only a step that names a write path may ask, and only one that wants a refusal may meet one.
type hookStep struct{ command, writePath, want string }

// hookedWorkspace has pre-commit, husky and git-lfs on its PATH, and what the person's script has set up.
func hookedWorkspace(t *testing.T, script string) workspace {
	dir := installed(t, "git-hooks")
	w := newWorkspace(t)
	w.env = append(w.env, "PATH="+dir+"/lfs/bin:"+dir+"/node/bin:"+dir+"/bin:/usr/bin:/bin")
	w.asPerson("git config user.name Test; git config user.email test@example.com; " + script)
	return w
}

func (w workspace) asPerson(script string) {
	w.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = w.dir, w.env
	if out, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (w workspace) takeHookSteps(steps ...hookStep) {
	w.t.Helper()
	model := modeltest.New(w.t, func(r modeltest.Request) modeltest.Reply {
		if r.N == len(steps) {
			return modeltest.Reply{Text: "Done."}
		}
		arguments := map[string]any{"command": steps[r.N].command}
		if path := steps[r.N].writePath; path != "" {
			arguments["write_paths"] = []string{path}
		}
		input, _ := json.Marshal(arguments)
		return modeltest.Reply{Calls: []modeltest.Call{{Tool: "bash", Input: string(input)}}}
	})
	r := w.belay("run", "--json", "--session", "s", "--sandbox", "os", "--model", "openai/m", "--base-url", model.URL, "Go.")
	results := r.all("call.finished")
	for _, step := range steps {
		if step.writePath != "" {
			w.belay("approve", r.wantCode(3).one("approval.requested").Approval).wantCode(0)
			r = w.belay("resume", "--json", "s")
			results = append(results, r.all("call.finished")...)
		}
	}
	r.wantCode(0)
	for i, step := range steps {
		got := results[i]
		isRefused, wantsRefusal := strings.Contains(got.Output, "[Sandbox:"), strings.Contains(step.want, "write_paths")
		if !strings.Contains(got.Output, step.want) || isRefused != wantsRefusal || got.Status != "ok" && !wantsRefusal {
			w.t.Errorf("%s: %s, want %q in:\n%s", step.command, got.Status, step.want, got.Output)
		}
	}
}

const askForHooks = `write_paths: [".git/hooks"]`

func TestPreCommitAsksOnceAndRunsWithUnstagedFiles(t *testing.T) {
	w := hookedWorkspace(t, `echo 'repos: [{repo: local, hooks: [{id: a, name: project check, entry: "true", language: system}]}]' >.pre-commit-config.yaml
		git add .; git commit -qm config`)
	w.takeHookSteps(
		hookStep{command: "pre-commit install", want: askForHooks},
		hookStep{command: "pre-commit install", writePath: ".git/hooks", want: "installed"},
		hookStep{command: "pre-commit install", want: "installed"},
		hookStep{command: "echo a >a; git add a; echo unstaged >>notes.txt; git commit -m a", want: "project check"},
	)
	w.asPerson("grep unstaged notes.txt; git show HEAD:a")
}

func TestHuskyAsksOnceAndItsHookRuns(t *testing.T) {
	w := hookedWorkspace(t, `echo '{"name":"p","scripts":{"prepare":"husky"}}' >package.json
		mkdir .husky; echo 'echo project check' >.husky/pre-commit; git add .; git commit -qm husky`)
	const install = "npm install --no-audit --no-fund"
	w.takeHookSteps(
		hookStep{command: install, want: askForHooks},
		hookStep{command: install, writePath: ".git/hooks"},
		hookStep{command: install},
		hookStep{command: "git add . && git commit -m a", want: "project check"},
		hookStep{command: `node -e 'fs.writeFileSync(".husky/pre-commit", "echo other")'`, want: askForHooks},
		hookStep{command: `node -e 'fs.writeFileSync(".husky/_/h", "echo other")'`, want: askForHooks},
	)
	w.asPerson("git commit --allow-empty -m b 2>&1 | grep 'project check'; test -e .husky/_/husky.sh")
}

func TestWithNoWatcherHuskyAndLFSSayWhatToAskFor(t *testing.T) {
	w := hookedWorkspace(t, `git lfs install --skip-repo; echo 'watch = false' >"$BELAY_HOME/config.toml"
		echo '{"name":"p","scripts":{"prepare":"husky"}}' >package.json; mkdir .husky; echo 'echo project check' >.husky/pre-commit`)
	if local.Available() != nil || !local.HasNamespaces() {
		t.Skip("without namespaces, writes are always heard")
	}
	const install = "npm install --no-audit --no-fund"
	w.takeHookSteps(
		hookStep{command: "git lfs track '*.bin'", want: askForHooks},
		hookStep{command: "git lfs update", writePath: ".git/hooks", want: "Updated"},
		hookStep{command: install, want: ".git/config or .git/hooks in write_paths"},
		hookStep{command: install, writePath: ".git/config"},
		hookStep{command: "git add . && git commit -m a", want: "project check"},
	)
}

func TestLFSUploadsUnasked(t *testing.T) {
	for name, c := range map[string]struct{ person, install string }{
		"set up by the person": {"git lfs install --skip-repo", ""},
		"set up by the model":  {"", "git lfs install --local && "},
	} {
		t.Run(name, func(t *testing.T) {
			w := hookedWorkspace(t, `git init -q --bare .git/remote; git remote add origin "file://$PWD/.git/remote"
				echo 'git push -u origin HEAD' >push.sh; `+c.person)
			w.takeHookSteps(
				hookStep{command: c.install + "git lfs track '*.bin' && echo big >a.bin && git add . && git commit -m a && sh push.sh"},
				hookStep{command: "git lfs update"},
			)
			w.asPerson("grep -rx big .git/remote/lfs/objects; git rev-parse @{upstream}; test -x .git/hooks/post-merge")
		})
	}
}
