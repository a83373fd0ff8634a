package shell_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/output"
	"github.com/belay/belay/internal/tool/shell"
)

type args = map[string]any

// session is one owner's tools and sandbox.
type session struct {
	t     *testing.T
	box   *local.Sandbox
	tools map[string]tool.Tool
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSession(t *testing.T, env ...string) *session {
	t.Helper()
	dir := t.TempDir()
	box, err := local.New(local.Options{Dir: dir, Env: append(env, "PATH="+os.Getenv("PATH"), "HOME="+dir)})
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	s := &session{t: t, box: box, tools: map[string]tool.Tool{}}
	for _, each := range shell.Tools() {
		s.tools[each.Name] = each
	}
	return s
}

// prepare checks the arguments against the schema first, as the gate does.
func (s *session) prepare(name string, in args) (tool.Action, error) {
	var schema jsonschema.Schema
	must(s.t, json.Unmarshal(s.tools[name].Schema, &schema))
	resolved, err := schema.Resolve(nil)
	must(s.t, err)
	if err := resolved.Validate(in); err != nil {
		return tool.Action{}, err
	}
	input, err := json.Marshal(in)
	must(s.t, err)
	return s.tools[name].Prepare(input)
}

func collect() tool.Collector {
	return output.NewCollector(nil, func(...string) *redact.Redactor { return redact.New() })
}

func (s *session) run(ctx context.Context, name string, in args, output io.Writer) (tool.Result, error) {
	action, err := s.prepare(name, in)
	if err != nil {
		return tool.Result{}, err
	}
	return action.Run(ctx, tool.Call{ID: "call_0", Sandbox: s.box, Output: output, Collect: collect})
}

// want makes a call, and matches all that the model would read against a pattern.
func (s *session) want(name string, in args, pattern string) tool.Result {
	s.t.Helper()
	var text strings.Builder
	result, err := s.run(s.t.Context(), name, in, &text)
	text.WriteString(result.Text)
	if err != nil {
		fmt.Fprintf(&text, "ERROR %v", err)
	}
	if !regexp.MustCompile(`(?s)^` + pattern + `$`).MatchString(text.String()) {
		s.t.Fatalf("%s %v\n got %.500q\nwant %q", name, in, text.String(), pattern)
	}
	return result
}

func (s *session) bash(command, pattern string) tool.Result {
	s.t.Helper()
	return s.want("bash", args{"command": command}, pattern)
}

func (s *session) background(command string) (id string) {
	s.t.Helper()
	result := s.want("bash", args{"command": command, "background": true}, `Started job-\w+\. .*`)
	if !result.Background {
		s.t.Error("Background is not set")
	}
	return regexp.MustCompile(`job-\w+`).FindString(result.Text)
}

func await(file string) string { return "until [ -e " + file + " ]; do sleep 0.01; done" }

const childIsGone = `ps -o stat= -p $(cat pid) | grep -v Z; test -s pid`

func TestEndings(t *testing.T) {
	s := newSession(t)
	if s.bash("echo a; echo b >&2; echo c", "a\nb\nc\n").Background {
		t.Error("Background is set")
	}
	s.bash("echo partial; exit 3", "partial\nERROR exit code 3")
	s.bash("kill -KILL $$", `ERROR exit code 137 \(SIGKILL\)`)
	s.bash("echo 'open", ".*unexpected EOF.*ERROR exit code 2")
	s.bash("cat; echo no input", "no input\n")
	s.want("bash", args{"command": "echo milliseconds", "timeout": 1e300}, "milliseconds\n")
}

func TestBadArguments(t *testing.T) {
	s := newSession(t)
	s.bash(" \n", "ERROR command is empty")
	s.bash("echo \x00", "ERROR .*NUL.*")
	s.want("bash", args{"command": "true", "timeout": -1}, "ERROR timeout is negative")
	s.want("bash", args{"command": "true", "cwd": "/"}, "ERROR .*cwd.*")
	s.want("job", args{"id": "x", "action": "kill"}, "ERROR .*enum.*")
	s.want("job", args{"id": "x", "action": "read", "wait": -1}, "ERROR wait is negative")
}

func TestWhatTheGateIsTold(t *testing.T) {
	s := newSession(t)
	for _, background := range []bool{false, true} {
		action, err := s.prepare("bash", args{"command": "make", "background": background})
		if err != nil || action.Command != "make" || action.Need != tool.ByPolicy || s.tools["bash"].ReadOnly {
			t.Errorf("bash: %+v, %v", action, err)
		}
	}
	action, err := s.prepare("job", args{"id": "x", "action": "stop"})
	if err != nil || action.Need != tool.Never || s.tools["job"].ReadOnly {
		t.Errorf("job: %+v, %v", action, err)
	}
}

func TestAChildThatHoldsThePipeIsLeftRunning(t *testing.T) {
	s := newSession(t)
	if !s.bash("sleep 300 & echo $! >pid; echo ok", `ok\n\[Processes were left running.*`).Background {
		t.Error("Background is not set")
	}
	s.bash("kill $(cat pid)", "")
	if !s.bash("sleep 300 & exit 1", `\[Processes were left running.*ERROR exit code 1`).Background {
		t.Error("Background is not set beside an error")
	}
}

func TestTimeoutIsAnErrorHoweverTheShellExits(t *testing.T) {
	newSession(t).want("bash", args{"command": "trap 'exit 0' TERM; sleep 300 & wait", "timeout": 0.2},
		`ERROR timed out after 0.2 seconds and was stopped; .*3600.*background`)
}

// cancelOnWrite ends a call as soon as it has printed something.
type cancelOnWrite struct {
	strings.Builder
	cancel context.CancelFunc
}

func (w *cancelOnWrite) Write(p []byte) (int, error) {
	defer w.cancel()
	return w.Builder.Write(p)
}

func TestCancelStopsTheCommandAndKeepsItsOutput(t *testing.T) {
	s := newSession(t)
	ctx, cancel := context.WithCancel(t.Context())
	output := &cancelOnWrite{cancel: cancel}
	result, err := s.run(ctx, "bash", args{"command": "sleep 300 & echo $! >pid; trap 'echo late; exit' TERM; echo early; wait"}, output)
	if !errors.Is(err, context.Canceled) || result.Background || output.String() != "early\nlate\n" {
		t.Errorf("got %q, %+v, %v", output, result, err)
	}
	s.bash(childIsGone, "")
}

func TestGitNeverWaitsForAPerson(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	const person = "touch $HOME/asked; false"
	s := newSession(t, "EDITOR="+person, "GIT_EDITOR="+person, "PAGER="+person)
	s.bash(`set -e; exec >/dev/null 2>&1
		printf '#!/bin/sh\n`+person+`' >ask; chmod +x ask
		for key in core.editor sequence.editor core.pager core.askPass; do git config --global $key $HOME/ask; done
		git config --global user.name t; git config --global user.email t@example.com
		git init -b main; echo 1 >f; git add f; git commit -m base
		git checkout -b topic; echo 2 >f; git commit -am topic
		git checkout main; echo 3 >f; git commit -am main
		git checkout topic; git rebase -i main || true; echo 4 >f; git add f`, "")
	s.bash("git rebase --continue", ".*Successfully rebased.*")
	s.bash("git log --format=%s; git var GIT_PAGER", "topic\nmain\nbase\ncat\n")
	s.bash("git commit --allow-empty", ".*empty commit message.*ERROR exit code 1")
	s.bash(`printf 'protocol=https\nhost=example.invalid\n' | git credential fill`, ".*terminal prompts disabled.*")
	s.bash("test ! -e asked", "")
}

func TestJobIsReadInPieces(t *testing.T) {
	s := newSession(t)
	id := s.background("echo one; " + await("go") + "; printf two; exit 4")
	read := args{"id": id, "action": "read", "wait": 0.01}
	for {
		result := s.want("job", read, `(one\n\[`+id+` is running, \w+ so far\]|.*is running, \w+ so far; no new output\])`)
		if !result.Background {
			t.Error("Background is not set")
		}
		if strings.HasPrefix(result.Text, "one") {
			break
		}
	}
	s.want("job", read, `\[`+id+` is running, \w+ so far; no new output\]`)
	s.bash(": >go", "")
	read["wait"] = 60
	if s.want("job", read, `two\n\[`+id+` ended: exit code 4\]`).Background {
		t.Error("Background is set")
	}
	s.want("job", args{"id": id, "action": "stop"}, `\[`+id+` ended: exit code 4; no new output\]`)
}

func TestJobKeepsItsNewestOutput(t *testing.T) {
	s := newSession(t)
	id := s.background("seq 1000000")
	result := s.want("job", args{"id": id, "action": "read", "wait": 60}, `1\n2\n.*bytes omitted.*\n1000000\n\[.*exit code 0\]`)
	if len(result.Text) > tool.MaxText {
		t.Errorf("%d bytes", len(result.Text))
	}
}

func TestJobStop(t *testing.T) {
	s := newSession(t)
	id := s.background("sleep 300 & echo $! >pid; trap 'echo bye; exit' TERM; : >ready; wait")
	s.bash(await("ready"), "")
	s.want("job", args{"id": id, "action": "stop"}, `bye\n\[`+id+` was stopped\]`)
	s.bash(childIsGone, "")
}

func TestJobStopReachesWhatItsShellLeft(t *testing.T) {
	s := newSession(t)
	id := s.background("sleep 300 & echo $! >pid")
	s.want("job", args{"id": id, "action": "read", "wait": 60}, `.*exit code 0; it left processes running.*`)
	s.want("job", args{"id": id, "action": "stop"}, `.*that it left were stopped.*`)
	s.bash(childIsGone, "")
}

func TestJobTimeout(t *testing.T) {
	s := newSession(t)
	started := s.want("bash", args{"command": "sleep 300", "background": true, "timeout": 0.05}, "Started.*")
	id := regexp.MustCompile(`job-\w+`).FindString(started.Text)
	s.want("job", args{"id": id, "action": "read", "wait": 60}, `.*ended: timed out after 0.05 seconds.*`)
}

func TestJobOutlivesCancelledCalls(t *testing.T) {
	s := newSession(t)
	ctx, cancel := context.WithCancel(t.Context())
	started, err := s.run(ctx, "bash", args{"command": "echo kept; " + await("go"), "background": true}, io.Discard)
	must(t, err)
	cancel()
	read := args{"id": regexp.MustCompile(`job-\w+`).FindString(started.Text), "action": "read", "wait": 3600}
	if _, err := s.run(ctx, "job", read, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled read: %v", err)
	}
	s.bash(": >go", "")
	s.want("job", read, `kept\n.*exit code 0\]`)
}

func TestAnEarlierOwnersJobIsUnknown(t *testing.T) {
	old := newSession(t).background("true")
	s := newSession(t)
	current := s.background("true")
	s.want("job", args{"id": old, "action": "stop"}, "ERROR no job .*end when a session parks or restarts.*"+current)
}
