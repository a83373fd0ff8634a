//go:build real

package real_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// far is a workspace whose commands run in a remote sandbox, with a model that makes the calls it is told to.
type far struct {
	workspace
	home   string // belay's
	root   string // under which the remote folders are made
	flags  []string
	config string

	mu    sync.Mutex
	steps []step
	last  modeltest.Request
}

// step gives the model's next call. It runs while the turn waits for the model.
type step func() modeltest.Call

func calling(tool string, input map[string]any) step {
	text, _ := json.Marshal(input)
	return func() modeltest.Call { return modeltest.Call{Tool: tool, Input: string(text)} }
}

func shell(command string) step { return calling("bash", map[string]any{"command": command}) }

// after has something happen just before a step.
func (s step) after(happen func()) step {
	return func() modeltest.Call {
		happen()
		return s()
	}
}

// newFar takes the name of a sandbox and the lines of its table.
func newFar(t *testing.T, name, table string) *far {
	f := &far{workspace: newWorkspace(t), home: t.TempDir(), root: t.TempDir()}
	f.env = append(f.env, "BELAY_HOME="+f.home, "ONLY_HERE=a value of this machine")
	f.config = fmt.Sprintf("[sandboxes.%s]\ndir = %q\n%s\n", name, f.root, table)
	f.configure("")
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.last = r; len(f.steps) == 0 {
			return modeltest.Reply{Text: "Done."}
		}
		next := f.steps[0]
		f.steps = f.steps[1:]
		return modeltest.Reply{Calls: []modeltest.Call{next()}}
	})
	f.flags = []string{"--model", "openai/m", "--base-url", model.URL}
	f.env = append(f.env, "BELAY_SANDBOX="+name)
	return f
}

func newDaemonFar(t *testing.T) *far {
	f := newFar(t, "box", fmt.Sprintf("url = %q\ntoken = \"${BOX_TOKEN}\"\nisolated = true", startDaemon(t)))
	f.env = append(f.env, "BOX_TOKEN="+daemonToken)
	return f
}

// configure puts lines above the sandbox's table.
func (f *far) configure(lines string) {
	f.put(filepath.Join(f.home, "config.toml"), lines+"\n"+f.config)
}

func (f *far) put(name, text string) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(f.dir, name)
	}
	_ = os.MkdirAll(filepath.Dir(name), 0o755)
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		f.t.Error(err)
	}
}

const absent = "(absent)"

// holds takes names and contents in turn.
func (f *far) holds(pairs ...string) {
	f.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		data, err := os.ReadFile(filepath.Join(f.dir, pair[0]))
		if os.IsNotExist(err) {
			data = []byte(absent)
		}
		if string(data) != pair[1] {
			f.t.Errorf("%q holds %.200q, want %q", pair[0], data, pair[1])
		}
	}
}

func (f *far) expect(steps ...step) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.steps = steps
	return slices.Concat([]string{"run", "--json", "--session", "s"}, f.flags, []string{"Go."})
}

// turn runs one to its end, and gives the calls' outputs.
func (f *far) turn(steps ...step) (outputs []string) {
	f.t.Helper()
	for _, e := range f.belay(f.expect(steps...)...).wantCode(0).all("call.finished") {
		outputs = append(outputs, e.Output)
	}
	return outputs
}

// told gives all that the model was last sent.
func (f *far) told() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var all strings.Builder
	for _, m := range f.last.Messages {
		all.WriteString(m.Content + "\n")
	}
	return all.String()
}

func (f *far) remoteFolders() []string {
	found, _ := filepath.Glob(filepath.Join(f.root, "*"))
	return found
}

// begin starts a turn, and returns once it has run some steps and is in a command that will not end. It gives that command's PID.
func (f *far) begin(steps ...step) (*exec.Cmd, string) {
	file := filepath.Join(f.t.TempDir(), "pid")
	cmd := exec.CommandContext(f.t.Context(), binary, append(f.expect(append(steps, shell("echo $$ >"+file+"; exec sleep 600"))...), "--approve", "all")...)
	cmd.Dir, cmd.Env = f.dir, f.env
	if err := cmd.Start(); err != nil {
		f.t.Fatal(err)
	}
	var pid []byte
	soon(f.t, "the command runs", func() bool {
		pid, _ = os.ReadFile(file)
		return len(pid) > 0
	})
	return cmd, string(pid)
}

// crash kills belay in the middle of a command.
func (f *far) crash(steps ...step) (pid string) {
	cmd, pid := f.begin(steps...)
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	return pid
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if want, lacks := strings.CutPrefix(part, "!"); strings.Contains(text, want) == lacks {
			t.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}

func TestSandboxTurnDiffAndUndo(t *testing.T) {
	f := newDaemonFar(t)
	const odd = "é \xff'\n-x"
	f.put("AGENTS.md", "Use tabs.")
	f.put("old/gone", "old")
	f.put(odd, "odd")
	f.git("remote", "add", "origin", "https://user:password-in-a-remote@example.com/r.git")
	out := f.turn(
		shell("pwd; env; git log --format=%s; cat .git/config ./é*"),
		calling("read", map[string]any{"path": filepath.Join(f.dir, notesFile)}),
		calling("edit", map[string]any{"path": notesFile, "old_text": "blue", "new_text": "red"}),
		calling("write", map[string]any{"path": "new/file", "content": "written"}),
		shell("rm old/gone; rmdir old; echo file >old; ln -s notes.txt link; echo made >run; chmod +x run; printf ! | tee -a ./é*"),
		shell("echo node_modules >.gitignore; mkdir -p node_modules/p build; echo dependency | tee node_modules/p/i.js build/kept"),
		calling("grep", map[string]any{"pattern": "red|dependency"}),
		calling("grep", map[string]any{"pattern": "dependency", "path": "node_modules"}),
		calling("glob", map[string]any{"pattern": "**/*e*"}),
	)
	folder, _, _ := strings.Cut(out[0], "\n")
	mentions(t, out[0], f.root, "Add notes", "odd", "!ONLY_HERE", "!OPENAI", "!BOX_TOKEN", "!password-in-a-remote")
	mentions(t, out[6], "notes.txt:1:", "build/kept:1:", "!i.js")
	mentions(t, out[7]+out[8], "node_modules/p/i.js:1:", "new/file")
	mentions(t, f.told(), "Workspace: "+folder, "Use tabs.", "!"+f.dir)
	changed := strings.Replace(notesText, "blue", "red", 1) + "\n"
	f.holds(notesFile, changed, "link", changed, "new/file", "written", "old", "file\n", odd, "odd!", "build/kept", "dependency\n", "node_modules", absent)
	if info, err := os.Stat(filepath.Join(f.dir, "run")); err != nil || info.Mode()&0o100 == 0 || len(f.remoteFolders()) > 0 {
		t.Errorf("run is %v (%v), and %q is left", info, err, f.remoteFolders())
	}
	mentions(t, string(f.belay("diff", "s").wantCode(0).stdout), "+written", "-old")

	f.belay("undo", "s", "--yes").wantCode(0)
	f.holds(notesFile, notesText+"\n", "new", absent, "old/gone", "old", "link", absent, odd, "odd")
	mentions(t, f.turn(shell("pwd; cat notes.txt old/gone; ls"))[0], folder, "blue", "!node_modules")
}

func TestSandboxKeepsThePersonsWork(t *testing.T) {
	f := newDaemonFar(t)
	f.put("both", "base")
	f.put("d/f", "base")
	// The daemon is on this machine, so a command can stand in for a person who saves while it runs.
	person := fmt.Sprintf("(cd %s; printf mine >both; printf mine >during; printf mine >d/new)", f.dir)
	f.flags = append(f.flags, "--approve", "all")
	out := f.turn(
		shell("printf agent >one"),
		calling("read", map[string]any{"path": "between"}).after(func() { f.put("between", "from the person") }),
		shell("printf agent | tee both two; rm -r d; "+person),
		shell(`printf 'mkdir .belay .GIT; echo x | tee .belay/config.toml .GIT/x .git/x; truncate -s 17M big' | sh`),
		shell("cat both during d/*; ls -A"),
	)
	mentions(t, out[1], "from the person")
	mentions(t, out[4], "minemine"+"mine", "big", "!.belay", "!.GIT")
	mentions(t, f.told(), `taken back, because the user changed them meanwhile or they are protected: ["both"]`, `go with the sandbox: ["big"]`)
	f.holds("both", "mine", "two", "agent", "d/f", absent, ".belay", absent, ".GIT", absent, ".git/x", absent, "big", absent)
	mentions(t, string(f.belay("diff", "s").wantCode(0).stdout), "+agent", "!mine", "!from the person")
	f.belay("undo", "s", "--yes").wantCode(0)
	f.holds("one", absent, "two", absent, "d/f", "base", "both", "mine", "during", "mine", "d/new", "mine", "between", "from the person")
}

func TestSandboxCommitsAndStashesComeBack(t *testing.T) {
	f := newDaemonFar(t)
	f.git("config", "user.name", "Person")
	f.git("config", "user.email", "person@example.com")
	f.put(notesFile, "not committed")
	out := f.turn(
		shell("git stash"),
		shell("git checkout -b fix && echo fixed >fix && git add fix && git commit -m Fix"),
		shell("git log --format='%s by %an'; touch seen").after(func() { f.git("commit", "--allow-empty", "-m", "Mine") }),
	)
	mentions(t, out[2], "Mine by Person\nFix by Person\nAdd notes")
	f.holds(notesFile, notesText+"\n", "fix", "fixed\n", ".git/HEAD", "ref: refs/heads/fix\n")
	f.git("diff", "--exit-code", "HEAD")
	f.git("fsck")

	// The next turn has a new machine.
	mentions(t, f.turn(shell("git log --format=%s; git stash pop"))[0], "Mine\nFix\n")
	f.holds(notesFile, "not committed", ".git/refs/stash", absent)
	mentions(t, f.told(), "!taken back")
}

func TestSandboxSaysWhatCannotComeBack(t *testing.T) {
	f := newDaemonFar(t)
	f.put("big", strings.Repeat("x", 17<<20))
	// The name that checkpoints keep for themselves stands for one that this file system cannot hold.
	out := f.turn(shell("mkdir d; echo made | tee big d/.belay-restoring.tmp d/kept"), shell("ls -A d"))
	mentions(t, out[1], "kept", "!restoring")
	mentions(t, f.told(), `protected: ["d/.belay-restoring.tmp"]`, `go with the sandbox: ["big"]`)
	f.holds("d/kept", "made\n")
}

func TestSandboxGoesWhileParked(t *testing.T) {
	f := newDaemonFar(t)
	f.configure(`ask = ["bash(cat)"]`)
	writer := calling("bash", map[string]any{"command": "while sleep 0.01; do date >>log; done", "background": true})
	parked := f.belay(f.expect(writer, shell("printf one >file"), shell("cat file; printf two >>file"))...).wantCode(3)
	if f.holds("file", "one"); len(f.remoteFolders()) > 0 || len(parked.all("sandbox.closed")) != 1 {
		t.Errorf("%q is left", f.remoteFolders())
	}
	f.belay("approve", parked.one("approval.requested").Approval).wantCode(0)
	f.belay("resume", "s").wantCode(0)
	f.holds("file", "onetwo")
	mentions(t, f.told(), "is rebuilt from the workspace's files")
}

func TestSandboxIsSharedWithSubagents(t *testing.T) {
	f := newDaemonFar(t)
	r := f.belay(f.expect(calling("task", map[string]any{"prompt": "Write it."}), shell("pwd >where"))...).wantCode(0)
	r.one("sandbox.opened")
	where, _ := os.ReadFile(filepath.Join(f.dir, "where"))
	mentions(t, string(where), f.root)
	f.belay("undo", "s", "--yes").wantCode(0)
	f.holds("where", absent)
}

func TestSandboxThroughTheAPI(t *testing.T) {
	f, address := newDaemonFar(t), "127.0.0.1:"+unusedPort(t)
	f.env = append(f.env, "BELAY_SANDBOX=", "BELAY_TOKEN=dummy-token-of-the-server-0123456789")
	server := exec.CommandContext(t.Context(), binary, append([]string{"serve", "--listen", address, "--dir", f.dir, "--approve", "all"}, f.flags...)...)
	server.Env = f.env
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	soon(t, "the server listens", func() bool { return f.belay("--server", "http://"+address, "sessions").code == 0 })
	f.flags = []string{"--server", "http://" + address, "--sandbox", "box", "--dir", f.dir}
	mentions(t, f.turn(shell("pwd; printf made >file"))[0], f.root)
	f.holds("file", "made")
	soon(t, "the sandbox has gone", func() bool { return len(f.remoteFolders()) == 0 })
}

func TestSandboxAfterACrash(t *testing.T) {
	f := newDaemonFar(t)
	pid := f.crash(shell("printf kept >file"))
	f.holds("file", "kept")
	f.expect()
	f.config = strings.Replace(f.config, f.root, t.TempDir(), 1) // the log says where the old one is
	f.configure("")
	mentions(t, string(f.belay("resume", "--json", "s").wantCode(0).stdout), `"status":"unknown"`)
	if living(pid) || len(f.remoteFolders()) > 0 {
		t.Errorf("process %s or %q is left", pid, f.remoteFolders())
	}
	mentions(t, f.told(), "is rebuilt from the workspace's files")
	f.belay("undo", "s", "--yes").wantCode(0)
	f.holds("file", absent)
}

func TestSandboxHooksSkillsAndRules(t *testing.T) {
	f := newDaemonFar(t)
	f.configure(fmt.Sprintf("deny = [%q]\nhooks = [{on = \"after_call\", tools = \"write\", command = \"tr a-z A-Z <file >loud\"}]", "read("+f.dir+"/hidden)"))
	f.put("hidden", "not for the model")
	f.put(filepath.Join(f.home, "skills/mine/SKILL.md"), "---\nname: mine\ndescription: Mine.\n---\nRun go.sh.")
	f.put(filepath.Join(f.home, "skills/mine/go.sh"), "echo from the skill")
	out := f.turn(
		calling("write", map[string]any{"path": "file", "content": "quiet"}),
		calling("skill", map[string]any{"name": "mine"}),
		shell("cat loud"),
		calling("read", map[string]any{"path": "hidden"}),
		calling("grep", map[string]any{"pattern": "model"}),
	)
	mentions(t, out[1], f.root)
	mentions(t, out[2], "QUIET")
	mentions(t, out[3]+out[4], "tool_not_allowed", "!not for the model")
	f.belay("undo", "s", "--yes").wantCode(0)
	f.holds("file", absent, "loud", absent)

	f.flags = append(f.flags, "--approve", "all", "--skill", "mine")
	mentions(t, f.turn(shell("sh ../carried/*/go.sh"))[0], "from the skill")
}

func TestSandboxSearchesWithFewRequests(t *testing.T) {
	var mu sync.Mutex
	requests := 0
	url := between(t, startDaemon(t), func(w http.ResponseWriter, r *http.Request, daemon http.Handler) {
		mu.Lock()
		requests++
		mu.Unlock()
		daemon.ServeHTTP(w, r)
	})
	f := newFar(t, "box", fmt.Sprintf("url = %q\ntoken = %q\nisolated = true", url, daemonToken))
	f.put(".gitignore", "node_modules\n")
	for i := range 10_000 {
		f.put(fmt.Sprintf("src/%d/%d.txt", i%500, i), fmt.Sprintln("line", i))
	}
	out := f.turn(
		calling("grep", map[string]any{"pattern": "line 9999$"}),
		calling("glob", map[string]any{"pattern": "**/9999.txt"}),
		shell("cp -r src node_modules"),
		calling("grep", map[string]any{"pattern": "line 9999$", "path": "node_modules"}),
	)
	mentions(t, strings.Join(out, "\n"), "src/499/9999.txt:1:", "src/499/9999.txt\n", "node_modules/499/9999.txt:1:")
	mu.Lock()
	defer mu.Unlock()
	if t.Log(requests, "requests"); requests > 200 {
		t.Error("that is too many")
	}
}

func TestSandboxThatCannotBeMadeFailsTheTurn(t *testing.T) {
	f := newDaemonFar(t)
	f.env = append(f.env, "BOX_TOKEN=another-token-than-the-daemon's")
	f.turn() // which needs no sandbox
	f.belay(append(f.expect(), "--deny", "network")...).wantCode(2)
	f.belay(append(f.expect(), "--no-checkpoints")...).wantCode(2)
	mentions(t, f.belay(f.expect(shell("true"))...).wantCode(1).one("turn.finished").Error, "could not be made", "401")
}
