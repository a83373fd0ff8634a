package acp

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

// shell runs commands on this machine, with only one folder in their PATH.
type shell struct {
	sandbox.Sandbox
	path string
}

type child struct {
	cmd  *exec.Cmd
	wait func() error
}

func (c child) Wait() (sandbox.Exit, error) {
	_ = c.wait() // The state of the process says how it ended.
	return sandbox.Exit{Code: c.cmd.ProcessState.ExitCode()}, nil
}

func (c child) Stop() {
	_ = c.cmd.Process.Kill()
	_ = c.wait()
}

func (s shell) Start(_ context.Context, command sandbox.Command) (sandbox.Process, error) {
	cmd := exec.Command("/bin/sh", "-c", command.Script)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + s.path}, command.Output, command.Errors
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	go func() { _, _ = io.Copy(stdin, command.Input) }()
	return child{cmd, sync.OnceValue(cmd.Wait)}, cmd.Start()
}

func remoteGuest(t *testing.T, path string) *guest {
	g := &guest{Engine: &Engine{Sandbox: shell{path: path}}, fail: func(error) {}}
	t.Cleanup(func() { _ = g.stopAgent(nil) })
	return g
}

func TestATunnelCarriesARequestAndItsResponse(t *testing.T) {
	node, err := exec.LookPath("node")
	if err != nil {
		t.Skip("the tunnel needs Node.js")
	}
	want := strings.Repeat("pong", 100_000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, want) }))
	defer server.Close()
	port, err := remoteGuest(t, filepath.Dir(node)).openTunnel(t.Context(), server.Listener.Addr().(*net.TCPAddr).Port)
	if err != nil {
		t.Fatal(err)
	}
	response, err := server.Client().Get(fmt.Sprint("http://127.0.0.1:", port))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got, err := io.ReadAll(response.Body); string(got) != want {
		t.Errorf("got %d bytes of %d: %v", len(got), len(want), err)
	}
}

func TestATunnelSaysThatItNeedsNode(t *testing.T) {
	_, err := remoteGuest(t, t.TempDir()).openTunnel(t.Context(), 0)
	if err == nil || !strings.Contains(err.Error(), "needs Node.js to reach it: ") || !strings.Contains(err.Error(), "not found") {
		t.Errorf("got %v", err)
	}
}
