//go:build real

package real_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func newDaytonaFar(t *testing.T, table string) (*far, *daytonaMock) {
	f, m := newFar(t, "daytona", table), newDaytonaMock(t)
	f.env = append(f.env, "DAYTONA_API_KEY="+daytonaKey, "DAYTONA_API_URL="+m.URL+"/api")
	return f, m
}

func TestDaytonaTurn(t *testing.T) {
	f, m := newDaytonaFar(t, "snapshot = \"mine\"\ntarget = \"eu\"")
	f.turn()
	m.has(0, 0)

	m.with(func() { m.conflict = 1 })
	f.put("key", daytonaKey)
	r := f.belay(f.expect(shell("printf made >file; env; cat key"))...).wantCode(0)
	m.has(1, 0)
	f.holds("file", "made")
	mentions(t, m.created(), `"snapshot":"mine"`, `"target":"eu"`, "!networkBlockAll", "!"+apiKey)
	mentions(t, string(r.stdout), `"id":"`+m.machines[0].name+`"`, "sandbox.closed", "!"+daytonaKey, "!DAYTONA_", "!BELAY_DAEMON_TOKEN", "!"+previewToken)
	f.belay("undo", "s", "--yes").wantCode(0)
	f.holds("file", absent)

	f.configure(`ask = ["bash(ls)"]` + "\n" + `deny = ["network"]`)
	approval := f.belay(f.expect(shell("ls"))...).wantCode(3).one("approval.requested").Approval
	m.has(2, 0)
	mentions(t, m.created(), `"networkBlockAll":true`)
	f.belay("approve", approval).wantCode(0)
	mentions(t, f.belay("resume", "--json", "s").wantCode(0).one("call.finished").Output, notesFile)
	m.has(3, 0)
}

func TestDaytonaCallsAreThoseOfItsOwnClient(t *testing.T) {
	python := filepath.Join(installed(t, "daytona"), "bin", "python")
	for table, want := range map[string]string{"": "pi-acp@", `image = "example.com/mine:1"`: `FROM example.com/mine:1\n"`, `snapshot = "s"` + "\n" + `target = "us"`: `"snapshot"`} {
		f, m := newDaytonaFar(t, table)
		f.configure(`deny = ["network"]`)
		f.turn(shell("true"))
		mentions(t, m.created(), want, "!claude-", "!@anthropic")

		var ours []daytonaCall
		m.with(func() { ours, m.calls = m.calls, nil })
		input, _ := json.Marshal(ours)
		cmd := exec.Command(python, "daytona_driver.py", m.URL+"/api", daytonaKey)
		cmd.Env, cmd.Stdin = cleanEnv(t), bytes.NewReader(input)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		if theirs := plainCalls(m.calls); !slices.Equal(plainCalls(ours), theirs) {
			t.Errorf("belay sent %q\nthe client %q", plainCalls(ours), theirs)
		}
	}
}

func plainCalls(calls []daytonaCall) (plain []string) {
	for _, c := range calls {
		var body any
		_ = json.Unmarshal(c.Body, &body)
		sorted, _ := json.Marshal(body)
		plain = append(plain, c.Route+" "+string(sorted))
	}
	return plain
}

func TestDaytonaIsDeletedAfterAFailure(t *testing.T) {
	for want, spoil := range map[string]func(*daytonaMock){
		"no room":              func(m *daytonaMock) { m.becomes = "build_failed" },
		"has no sandbox-agent": func(m *daytonaMock) { m.noDaemon = true },
		"504":                  func(m *daytonaMock) { m.loseAck = true },
	} {
		f, m := newDaytonaFar(t, "")
		m.with(func() { spoil(m) })
		mentions(t, f.belay(f.expect(shell("true"))...).wantCode(1).one("turn.finished").Error, want)
		m.has(1, 0)
	}
}

func TestDaytonaIsDeletedAfterCancellation(t *testing.T) {
	f, m := newDaytonaFar(t, "")
	cmd, pid := f.begin()
	f.belay("cancel", "s").wantCode(0)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 || living(pid) {
		t.Errorf("belay: %v; its command lives: %v", cmd.ProcessState, living(pid))
	}
	m.has(1, 0)

	m.with(func() { m.becomes = "pulling_snapshot" })
	cmd = exec.CommandContext(t.Context(), binary, f.expect(shell("true"))...)
	cmd.Dir, cmd.Env = f.dir, f.env
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	soon(t, "a machine is on its way", func() bool { _, left := m.count(); return left == 1 })
	f.belay("cancel", "s").wantCode(0)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("belay: %v", cmd.ProcessState)
	}
	m.has(2, 0)
}

func TestDaytonaIsDeletedAfterACrash(t *testing.T) {
	for _, next := range []string{"resume s", "cancel s", "delete s", "serve --listen 127.0.0.1:0"} {
		t.Run(next, func(t *testing.T) {
			f, m := newDaytonaFar(t, "")
			pid := f.crash()
			// The mock's machine is no container, so deleting it does not end this.
			defer exec.Command("kill", strings.TrimSpace(pid)).Run() //nolint:errcheck // it may have gone
			m.has(1, 1)
			cmd := exec.Command(binary, strings.Fields(next)...)
			cmd.Dir, cmd.Env = f.dir, f.env
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			soon(t, "the machine is deleted", func() bool { _, left := m.count(); return left == 0 })
			if strings.HasPrefix(next, "serve") {
				_ = cmd.Process.Signal(os.Interrupt)
			}
			_ = cmd.Wait()
			m.has(1, 0)
		})
	}
}

// A fork's log ends with its turn, and so before the sandbox of that turn was closed.
func TestDaytonaIsNotDeletedByAFork(t *testing.T) {
	f, m := newDaytonaFar(t, "")
	f.turn(shell("touch file"))
	m.with(func() { m.calls = nil })
	f.belay("fork", "s", "--turn", "1", "--session", "copy").wantCode(0)
	f.belay(append(f.expect(), "--session", "copy")...).wantCode(0)
	f.belay("log", "--json", "copy").one("sandbox.closed")
	m.with(func() {
		if len(m.calls) > 0 {
			t.Errorf("the fork called %q", plainCalls(m.calls))
		}
	})
}

func TestDaytonaForARunRequest(t *testing.T) {
	f, m := newDaytonaFar(t, "")
	f.expect(shell("pwd; env"), calling("where", map[string]any{}))
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"runner"}, f.flags...)...)
	cmd.Dir, cmd.Env = f.dir, append(f.env, "BELAY_SANDBOX=")
	cmd.Stdin = strings.NewReader(`{"backend":"pi","sandbox":"daytona","prompt":"Go.","tools":["bash"],"customTools":[
		{"name":"where","kind":"code","env":{"TOOL_KEY":"dummy-key-of-a-tool"},"code":"import os\ndef main(): return 'in ' + os.getcwd()"}]}`)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	mentions(t, f.told(), "PWD="+f.root, "in "+f.home, "!TOOL_KEY")
	m.has(1, 0)
}
