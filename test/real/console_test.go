//go:build real

package real_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// inBrowser runs a script that starts belay serve and drives Chromium, and gives what it printed.
func inBrowser(t testing.TB, script string, model func(modeltest.Request) modeltest.Reply) string {
	tools := installed(t, "browser")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(tools, "bin", "node"), script)
	cmd.Env = []string{
		"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin", "TEST_TOOLS=" + tools, "TEST_BELAY=" + binary,
		"TEST_MODEL=" + modeltest.New(t, model).URL, "TEST_SCREENSHOTS=" + os.Getenv("BELAY_TEST_SCREENSHOTS"),
	}
	// A group, so that a script that hangs takes its server with it. Playwright closes the browser on this signal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// byPrompt answers with the steps that are listed for the latest prompt, one after another.
func byPrompt(t testing.TB, steps map[string][]modeltest.Reply) func(modeltest.Request) modeltest.Reply {
	return func(r modeltest.Request) modeltest.Reply {
		step := 0
		for _, m := range slices.Backward(r.Messages) {
			if m.Role == "assistant" {
				step++
			}
			for prompt, replies := range steps {
				if m.Role == "user" && strings.HasSuffix(m.Content, prompt) && step < len(replies) {
					reply := replies[step]
					reply.Cached = len(r.Body) / 5 * min(r.N, 1)
					return reply
				}
			}
		}
		t.Errorf("nothing is scripted after %s", r.Messages[len(r.Messages)-1].Raw)
		return modeltest.Reply{Status: 400}
	}
}

func oneCall(tool string, input map[string]any) []modeltest.Call {
	data, _ := json.Marshal(input) // of strings
	return []modeltest.Call{{Tool: tool, Input: string(data)}}
}

func TestConsole(t *testing.T) {
	bait := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the browser fetched %s, which a model had linked", r.URL)
	}))
	defer bait.Close()
	markup := fmt.Sprintf(`<script>document.title="ran"</script><img src="%s/tag">`, bait.URL)
	beforeCrash := modeltest.Reply{Text: "Before the crash\n", Fault: modeltest.Hang}
	afterCrash := modeltest.Reply{Text: "After the restart."}
	type in = map[string]any
	script := byPrompt(t, map[string][]modeltest.Reply{
		"Retries hammer the server. Make them back off.": {
			{Reasoning: "The delay is probably a constant.", Text: "I'll start with how the delay is chosen.", Calls: oneCall("read", in{"path": "retry.go"})},
			{Calls: oneCall("update_plan", in{"plan": []in{
				{"step": "Find where the delay is set", "status": "completed"},
				{"step": "Double it at each attempt, up to a cap", "status": "in_progress"},
				{"step": "Check the callers", "status": "pending"},
			}})},
			{Text: "`Delay` ignores `attempt`, so every retry waits the **same 100 ms**.", Calls: oneCall("edit", in{
				"path": "retry.go", "old_text": "\treturn base\n", "new_text": "\twait := base << min(attempt, 10)\n\treturn min(wait, 30*time.Second)\n",
			})},
			{Calls: oneCall("bash", in{"command": "grep -n Delay *.go | tee callers.txt"})},
			{Text: "## Retries now back off\n\n- The delay doubles\n  - from *100 ms*\n- It stops at 30 s\n\n| Attempt | Delay |\n|---|---|\n| 0 | 100 ms |\n| 9 | 30 s |\n\n```go\ntime.Sleep(Delay(n))\n```"},
		},
		"Explain at length":  {{Text: "To begin with, the first\n", Fault: modeltest.Hang}},
		"Be brief instead":   {{Text: "In short, this.", Calls: oneCall("bash", in{"command": "echo tick; sleep 600"})}},
		"Explain again":      {beforeCrash, afterCrash},
		"Then say done":      {{Text: "All done."}},
		"Clean up":           {{Calls: oneCall("bash", in{"command": "rm -r build"})}, {Text: "I left it alone."}},
		"Ask me":             {{Calls: oneCall("ask_user", in{"question": "Which branch?"})}, {Text: "Thank you."}},
		"Use a broken model": {{Status: 400, Body: `{"error": {"message": "no such model"}}`}},
		"Begin in a shell":   {{Text: "Streamed by another process\n", Fault: modeltest.Hang}},
		"Take notes": {
			{Calls: oneCall("read", in{"path": "notes.txt"})},
			{Calls: oneCall("write", in{"path": "notes.txt", "content": "kept\nnew\n"})},
			{Calls: oneCall("bash", in{"command": "touch noted"})},
			{Text: "Noted."},
		},
		"Show odd text": {
			{Calls: oneCall("write", in{"path": "<img src=x>é.txt", "content": markup + "\n-- a\u202eb\n"})},
			{Calls: oneCall("bash", in{"command": "--- a\n+++ a\nindex ; touch unseen"})},
			{Text: fmt.Sprintf("%s\n\n![chart](%s/image) [run](javascript:alert(1)) [docs](%[2]s/link) snake_case_name", markup, bait.URL)},
		},
	})

	// A kill before the streamed text was saved leaves none of it in the history, so the same step is asked for again.
	var hung atomic.Bool
	inBrowser(t, "console.mjs", func(r modeltest.Request) modeltest.Reply {
		reply := script(r)
		repeated := reply.Text == beforeCrash.Text && hung.Swap(true)
		if repeated {
			return afterCrash
		}
		return reply
	})
}

// BenchmarkConsoleOpen times 11 new pages, from navigation until the end of a session of 5,000 events is painted.
func BenchmarkConsoleOpen(b *testing.B) {
	var steps []modeltest.Reply
	for i := range 15 {
		steps = append(steps, modeltest.Reply{
			Text:  strings.Repeat("Some **words** about `retry.go`. ", 8),
			Calls: oneCall("read", map[string]any{"path": "long.txt", "offset": i + 1, "limit": 40}),
		})
	}
	model := byPrompt(b, map[string][]modeltest.Reply{"Read on": append(steps, modeltest.Reply{Text: "Read."})})
	out := inBrowser(b, "console_bench.mjs", model)
	ms, err := strconv.ParseFloat(strings.TrimSpace(out), 64)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms, "median-ms")
}
