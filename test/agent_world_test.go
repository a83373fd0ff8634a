package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/testkit/acptest"
)

// puppetScript is an ACP agent that the test controls. It copies its input to one named pipe, and
// runs the shell commands that come from another. Like a real agent, it exits when its input ends.
const puppetScript = `d=$(mktemp -d "$0/run.XXXXXX") && mkfifo "$d/heard" "$d/orders" && : >"$d/new" || exit
exec 3<&0 4>"$d/heard" <"$d/orders"
{ cat <&3 >&4; kill $$; } >/dev/null 2>&1 &
exec sh 3<&- 4>&-`

// hosting makes a world whose default agent is the puppet. The lines go into that agent's table in config.toml.
func hosting(t *testing.T, lines ...string) *world { return newWorld(t).withPuppet(lines...) }

func (w *world) withPuppet(lines ...string) *world {
	w.env["BELAY_AGENT"] = "puppet"
	w.configure(fmt.Sprintf("[agents.puppet]\ncommand = ['sh', '-c', '''%s''', %q]\nstate = [%[2]q]\n%s\n", puppetScript, w.puppetState(), strings.Join(lines, "\n")))
	w.Cleanup(func() {
		if w.awaitNoProcesses(); len(w.scratchFolders()) > 0 {
			w.Errorf("folders were left: %q", w.scratchFolders())
		}
	})
	return w
}

func (w *world) puppetState() string { return filepath.Join(w.root, "puppet") }

func (w *world) scratchFolders() []string {
	found, _ := filepath.Glob(filepath.Join(w.root, "belay-agent.*"))
	return found
}

// rpc is a message from belay.
type rpc struct {
	ID                    json.RawMessage
	Method                string
	Params, Result, Error json.RawMessage
}

// puppet is one process of puppetScript. Every message from belay is checked against the protocol's schema.
type puppet struct {
	w      *world
	dir    string
	input  *os.File
	orders *os.File
	schema *acptest.Checker

	mu    sync.Mutex
	heard []rpc // heard holds the messages that the test has not yet taken.
	all   string

	requests, commands int
	opened, prompt     rpc
}

// puppet waits for belay to start the agent.
func (w *world) puppet() *puppet {
	w.Helper()
	var marks []string
	w.await("the agent to start", func() bool {
		marks, _ = filepath.Glob(w.puppetState() + "/run.*/new")
		return len(marks) > 0
	})
	w.must(os.Remove(marks[0]))
	a := &puppet{w: w, dir: filepath.Dir(marks[0]), schema: acptest.New(w)}
	a.input = a.pipe("heard", os.O_RDONLY)
	a.orders = a.pipe("orders", os.O_RDWR)
	done := make(chan struct{})
	w.Cleanup(func() {
		_ = a.input.Close()
		<-done
	})
	go func() {
		defer close(done)
		lines := bufio.NewScanner(a.input)
		for lines.Buffer(nil, 16<<20); lines.Scan(); {
			a.hear(lines.Bytes())
		}
	}()
	return a
}

func (a *puppet) pipe(name string, flag int) *os.File {
	a.w.Helper()
	f, err := os.OpenFile(filepath.Join(a.dir, name), flag, 0)
	a.w.must(err)
	a.w.Cleanup(func() { _ = f.Close() })
	return f
}

func (a *puppet) hear(line []byte) {
	var m rpc
	if json.Unmarshal(line, &m) != nil {
		return // A kill has cut the line short.
	} else if err := a.schema.Check(line, acptest.Client); err != nil {
		a.w.Error(err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.heard, a.all = append(a.heard, m), a.all+string(line)+"\n"
}

// deafen makes the agent stop reading, though its input stays open.
func (a *puppet) deafen() {
	a.pipe("heard", os.O_RDONLY)
	a.w.must(a.input.Close())
}

// transcript is all that belay has sent.
func (a *puppet) transcript() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.all
}

func (a *puppet) take(what string, wanted func(rpc) bool) (m rpc) {
	a.w.Helper()
	if !eventually(func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		i := slices.IndexFunc(a.heard, wanted)
		if i >= 0 {
			m = a.heard[i]
			a.heard = slices.Delete(a.heard, i, i+1)
		}
		return i >= 0
	}) {
		a.w.Fatalf("%s never came, after:\n%.4000s", what, a.transcript())
	}
	return m
}

// expect waits for a request or notification with one of the methods.
func (a *puppet) expect(methods ...string) rpc {
	a.w.Helper()
	return a.take(methods[0], func(m rpc) bool { return slices.Contains(methods, m.Method) })
}

// do has the agent run a command, whose output goes to belay.
func (a *puppet) do(command string) {
	a.w.Helper()
	_ = a.orders.SetWriteDeadline(time.Now().Add(patience)) // Not every system has deadlines on pipes.
	_, err := a.orders.WriteString(command + "\n")
	a.w.must(err)
}

// sh has the agent run a command, and gives its output.
func (a *puppet) sh(command string) string {
	a.w.Helper()
	a.commands++
	file := fmt.Sprint(a.dir, "/output.", a.commands)
	a.do(fmt.Sprintf("{ bash -c %s; echo; } </dev/null >%s.part 2>&1; mv %[2]s.part %[2]s", sandbox.Words(command), sandbox.Words(file)))
	a.w.await(command, func() bool { return a.w.read(file) != "" })
	return strings.TrimSpace(a.w.read(file))
}

func rpcLine(m args) string {
	m["jsonrpc"] = "2.0"
	line, _ := json.Marshal(m) // Plain values always encode.
	return string(line)
}

func (a *puppet) send(m args) {
	a.w.Helper()
	line := rpcLine(m)
	_ = a.schema.Check([]byte(line), acptest.Agent) // The agent may misbehave, but the checker has to know its requests.
	a.do(`printf '%s\n' ` + sandbox.Words(line))
}

func (a *puppet) respond(to rpc, result any) { a.send(args{"id": to.ID, "result": result}) }

// pending waits for the answer to a request of the agent's, and returns the result or the error as JSON.
type pending func() string

// request sends a request. IDs start from 0, as real agents' do.
func (a *puppet) request(method string, params args) pending {
	id := a.requests
	a.requests++
	params["sessionId"] = "context"
	a.send(args{"id": id, "method": method, "params": params})
	return func() string {
		a.w.Helper()
		m := a.take("the answer to "+method, func(m rpc) bool { return m.Method == "" && string(m.ID) == fmt.Sprint(id) })
		return string(m.Result) + string(m.Error)
	}
}
