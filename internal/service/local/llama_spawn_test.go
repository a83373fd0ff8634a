package local_test

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/session"
)

func TestLlamaServersAreSharedUntilClose(t *testing.T) {
	t.Parallel()
	// A program that this process wrote could still be open in a child that it is forking.
	bin := t.TempDir()
	const script = "#!/bin/sh\ntrap 'printf x >> stops; exit' TERM\nprintf x >> starts\nsleep 600 & wait\n"
	wantEqual(t, exec.Command("sh", "-c", `printf %s "$1" > "$0" && chmod +x "$0"`, bin+"/llama-server", script).Run(), nil)
	f := setUp(t, local.Options{Env: []string{"PATH=" + bin + ":" + os.Getenv("PATH")}})
	f.write("m.gguf", "GGUF")

	for _, turn := range []struct{ id, size, starts string }{{"a", "1", "x"}, {"b", "1", "x"}, {"c", "2", "xx"}} {
		ctx, interrupt := context.WithCancel(t.Context())
		p := f.prompt("Go.")
		p.Session, p.Settings.Model, p.Settings.Sandbox, p.Settings.LlamaArgs = turn.id, "llama/m.gguf", "none", []string{"-c", turn.size}
		r, err := f.Run(ctx, p, onDelta("loading the model", interrupt))
		interrupt()
		if err != nil || r.Outcome != session.Interrupted {
			t.Fatal(r, err)
		}
		for len(f.read("starts")) < len(turn.starts) {
			runtime.Gosched()
		}
	}
	wantEqual(t, f.read("stops"), "")
	wantEqual(t, f.Close(), nil)
	wantEqual(t, f.read("starts")+" "+f.read("stops"), "xx xx")
}
