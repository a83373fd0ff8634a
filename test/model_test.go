package test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/testkit/modeltest"
)

type (
	reply = modeltest.Reply
	call  = modeltest.Call
	args  = map[string]any
)

func say(text string) reply    { return reply{Text: text} }
func calls(cs ...call) reply   { return reply{Calls: cs} }
func hang(text string) reply   { return reply{Text: text, Fault: modeltest.Hang} }
func bash(command string) call { return use("bash", args{"command": command}) }
func read(path string) call    { return use("read", args{"path": path}) }

func write(path, content string) call { return use("write", args{"path": path, "content": content}) }

func use(tool string, input args) call {
	data, _ := json.Marshal(input) // Plain values always encode.
	return call{Tool: tool, Input: string(data)}
}

// held is a command that adds a line to "runs", prints "so far", and waits
// until there is a file named "go".
func held() call {
	return bash(`echo run >> runs; echo so  far; until [ -e go ]; do sleep 0.02; done; echo the  rest`)
}

func (w *world) awaitHeld() {
	w.Helper()
	w.await("the command to start", func() bool { return w.read("runs") != "" })
}

func (w *world) awaitRequests(n int) {
	w.Helper()
	w.await(fmt.Sprint("request ", n), func() bool { return len(w.model.Requests()) >= n })
}

func (w *world) lastRequest() modeltest.Request {
	w.Helper()
	requests := w.model.Requests()
	if len(requests) == 0 {
		w.Fatal("the model was never asked")
	}
	return requests[len(requests)-1]
}

// seen gives the conversation in the last request, as "role: text" lines.
func (w *world) seen() string {
	w.Helper()
	var b strings.Builder
	for _, m := range w.lastRequest().Messages[1:] {
		fmt.Fprintf(&b, "%s: %s\n", m.Role, m.Content)
	}
	return b.String()
}
