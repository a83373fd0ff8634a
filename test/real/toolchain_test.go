//go:build real

package real_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// Each project's one test starts a server on the loopback and talks to it.
var projects = map[string]string{
	"go.mod": "module example.com/p\n\ngo 1.22\n",
	"p_test.go": `package p
import ("net"; "testing")
func TestServer(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil { t.Fatal(err) }
	if _, err := net.Dial("tcp", l.Addr().String()); err != nil { t.Fatal(err) }
}`,
	"package.json": `{"name":"p","scripts":{"test":"node --test --test-reporter=tap"}}`,
	"p.test.js": `require("node:test")("server", async () => {
	const s = require("node:http").createServer((_, res) => res.end("hi"));
	await new Promise(done => s.listen(0, "127.0.0.1", done));
	require("node:assert").equal(await (await fetch("http://127.0.0.1:" + s.address().port)).text(), "hi");
	s.closeAllConnections(); s.close();
});`,
	"test_p.py": `import socket
def test_server(tmp_path):
    (tmp_path / "scratch").write_text("x")
    with socket.create_server(("127.0.0.1", 0)) as s, socket.create_connection(s.getsockname()) as c:
        s.accept()[0].sendall(b"hi")
        assert c.recv(2) == b"hi"
`,
}

func TestToolchainsRunInTheSandboxUnasked(t *testing.T) {
	goTool, err := exec.LookPath("go")
	if err != nil {
		t.Fatal(err)
	}
	w := newWorkspace(t)
	w.env = append(w.env, "PATH="+strings.Join([]string{
		installed(t, "aimock") + "/bin", installed(t, "python") + "/bin", filepath.Dir(goTool), "/usr/bin:/bin"}, ":"))
	for name, text := range projects {
		if err := os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	w.git("config", "user.name", "Test")
	w.git("config", "user.email", "test@example.com")

	commands := []struct{ script, want string }{
		{"go test -vet=off -tags=netgo ./...", "ok  \texample.com/p"}, // its cache is empty
		{"npm test", "# pass 1"},
		{"pytest -q", "1 passed"},
		{`git add -A && git commit -m "Add tests" && git log --oneline`, "Add tests"},
	}
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.N == len(commands) {
			return modeltest.Reply{Text: "Done."}
		}
		input, _ := json.Marshal(map[string]any{"command": commands[r.N].script, "timeout": 600})
		return modeltest.Reply{Calls: []modeltest.Call{{Tool: "bash", Input: string(input)}}}
	})
	r := w.belay("run", "--json", "--sandbox", "os", "--model", "openai/m", "--base-url", model.URL, "Test and commit.").wantCode(0)
	for i, c := range commands {
		if got := r.all("call.finished")[i]; got.Status != "ok" || !strings.Contains(got.Output, c.want) {
			t.Errorf("%s: %s, want %q in:\n%s", c.script, got.Status, c.want, got.Output)
		}
	}
}
