package test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// BenchmarkTUIOpen runs from the start of the process until the terminal has been sent the last line of 5,000 events.
func BenchmarkTUIOpen(b *testing.B) {
	const steps, last = 1000, "That was the last step."
	server := modeltest.New(b, func(r modeltest.Request) reply {
		if r.N == steps {
			return say(last)
		}
		return reply{
			Text:  fmt.Sprintf("Step **%d** looks at `main.go`:\n\n- one thing\n- and another", r.N),
			Calls: []call{bash(fmt.Sprint("seq ", r.N, " ", r.N+9)), use("glob", args{"pattern": fmt.Sprint("*.", r.N)})},
		}
	})
	home, dir := b.TempDir(), b.TempDir()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TERM=xterm-256color"}
		return cmd
	}
	log, err := command(run("all", "--json", "--no-checkpoints", "--model", "openai/m", "--base-url", server.URL, "go")...).Output()
	if events := bytes.Count(log, []byte(`"seq":`)); err != nil || events < 5000 {
		b.Fatal(events, "events:", err)
	}
	for b.Loop() {
		cmd := command("attach", "s")
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 100, Rows: 40})
		if err != nil {
			b.Fatal(err)
		}
		_, _ = terminal.WriteString("\x1b]11;rgb:0000/0000/0000\a") // A terminal gives this answer.
		for lines := bufio.NewScanner(terminal); !strings.Contains(lines.Text(), last); {
			if !lines.Scan() {
				b.Fatal("the last line never came")
			}
		}
		b.StopTimer()
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close()
		b.StartTimer()
	}
}
