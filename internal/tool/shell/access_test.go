package shell_test

import (
	"context"
	"io"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/shell"
)

// newConfinedSession has the tools of a confined session, over a sandbox that confines nothing.
func newConfinedSession(t *testing.T) *session {
	s := newSession(t)
	for _, each := range shell.ConfinedTools() {
		s.tools[each.Name] = each
	}
	return s
}

// recorder notes the access of the latest command.
type recorder struct {
	sandbox.Sandbox
	access sandbox.Access
}

func (r *recorder) Start(ctx context.Context, cmd sandbox.Command) (sandbox.Process, error) {
	r.access, cmd.Access = cmd.Access, sandbox.Access{}
	return r.Sandbox.Start(ctx, cmd)
}

func TestCommandsGetTheAccessThatWasJudged(t *testing.T) {
	s := newConfinedSession(t)
	asked := sandbox.Access{Network: true, HostPorts: []int{80, 5432}, PublishPorts: []int{3000}, ReadPaths: []string{"~/.aws"}, WritePaths: []string{"../x"}}
	judged := sandbox.Access{Network: true, WritePaths: []string{"/real/x"}}
	for _, background := range []bool{false, true} {
		action, err := s.prepare("bash", args{
			"command": "true", "background": background, "network": true, "host_ports": []any{5432, 80, 80},
			"publish_ports": []any{3000}, "read_paths": []any{"~/.aws"}, "write_paths": []any{"../x"},
		})
		must(t, err)
		box := &recorder{Sandbox: s.box}
		_, err = action.Run(t.Context(), tool.Call{Collect: collect, Sandbox: box, Access: judged, Output: io.Discard})
		must(t, err)
		if !reflect.DeepEqual(action.Access, asked) || !reflect.DeepEqual(box.access, judged) {
			t.Errorf("background %v: asked for %+v and ran with %+v", background, action.Access, box.access)
		}
	}
}

func TestBadAccess(t *testing.T) {
	var many []any
	for port := range 17 {
		many = append(many, port+1)
	}
	s := newConfinedSession(t)
	for want, in := range map[string]args{
		"host_ports: 0 is not":        {"host_ports": []any{0}},
		"publish_ports: 65536 is not": {"publish_ports": []any{65536}},
		"more than 16":                {"host_ports": many},
		"in both":                     {"host_ports": []any{80}, "publish_ports": []any{80}},
		"read_paths: a path is empty": {"read_paths": []any{""}},
		"control character":           {"write_paths": []any{"a\nb"}},
		"longer than":                 {"write_paths": []any{strings.Repeat("a", 5000)}},
	} {
		in["command"] = "true"
		s.want("bash", in, "ERROR .*"+want+".*")
	}
	newSession(t).want("bash", args{"command": "true", "network": true}, "ERROR .*network.*")
}

func TestHints(t *testing.T) {
	s := newConfinedSession(t)
	for output, argument := range map[string]string{
		"touch: x: Read-only file system":                  "write_paths",
		"curl: (6) Could not resolve host: a.invalid":      "hosts",
		"connect ECONNREFUSED 127.0.0.1:5432":              "host_ports",
		"cat: /tmp/notes: No such file or directory":       "read_paths",
		"bash: svc/.git/hooks/x: Read-only file system":    ".git/hooks in write_paths",
		"rm: .belay/config.toml: Read-only file system":    "Only the user can change .belay.*",
		"mv: .git/config: Device or resource busy":         ".git/config or .*",
		"touch: /r/.git/index.lock: Read-only file system": "write_paths",
	} {
		echo, shown := "echo '"+output+"'", regexp.QuoteMeta(output)+"\n"
		hint := `\[Sandbox: [^\n]*` + argument + `\.\]`
		s.bash(echo+"; false", shown+hint+"ERROR exit code 1")
		s.bash(echo, shown)
		s.want("job", args{"id": s.background(echo + "; false"), "action": "read", "wait": 60}, shown+hint+`\n\[job-\w+ ended: exit code 1\]`)
		newSession(t).bash(echo+"; false", shown+"ERROR exit code 1")
	}
	s.bash("echo Could not resolve dependency; false", "Could not resolve dependency\nERROR exit code 1")
}

func TestAHintForGitThatHalfSucceeds(t *testing.T) {
	const output = "error: could not write config file .git/config: Device or resource busy"
	s := newConfinedSession(t)
	s.bash("echo "+output, output+`\n\[Sandbox: .*half done.*write_paths.*\]`)
	s.bash("echo "+output+"; false", output+`\n\[Sandbox: .*half done.*write_paths.*\]ERROR exit code 1`)
}

func TestNoHintForOtherMissingFiles(t *testing.T) {
	s := newConfinedSession(t)
	for _, path := range []string{"/var/tmp/x", "tmp/x", s.box.Dir() + "/x"} {
		s.bash("echo /tmp/log; echo '"+path+": No such file'; false", "/tmp/log\n[^\n]*\nERROR exit code 1")
	}
}

func TestConfinementAddsLittleToARequest(t *testing.T) {
	plain, confined := shell.Tools()[0], shell.ConfinedTools()[0]
	added := len(confined.Description) + len(confined.Schema) - len(plain.Description) - len(plain.Schema)
	if added >= 960 {
		t.Errorf("it adds %d bytes", added)
	}
	t.Logf("it adds %d bytes", added)
}
