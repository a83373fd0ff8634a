package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/mcptest"
)

func init() { mcptest.Main() }

// mcpServer defines a server that runs a script, in which "$@" is the server of mcptest.
func (w *world) mcpServer(script string) args {
	self, err := os.Executable()
	w.must(err)
	w.env["THE_KEY"] = "own-secret-of-the-server"
	return args{
		"command": "sh", "args": []string{"-c", script, "sh", self, mcptest.Flag},
		"env": args{"OWN_TOKEN": "${THE_KEY}", "BELAY_HOME": w.home}, // world.processes finds the server by BELAY_HOME.
	}
}

func (w *world) mcpFile(path string, servers args) {
	data, err := json.Marshal(args{"mcpServers": servers})
	w.must(err)
	w.write(path, string(data))
}

func (w *world) mcpServers(servers args) { w.mcpFile(filepath.Join(w.home, "mcp.json"), servers) }

func (w *world) mcpTools() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(w.lastRequest().Tools), func(name string) bool { return !strings.HasPrefix(name, "mcp__") }), " ")
}

func TestMCPServerWithBadHabits(t *testing.T) {
	w := newWorld(t,
		calls(use("mcp__s__docs_echo-d2705302", args{"list": []int{1}}), use("mcp__s__lookahead", args{"text": nil}), use("mcp__s__die", args{})),
		calls(use("mcp__s__env", args{}), bash("echo key=$THE_KEY. home=$HOME")), say("done"))
	s := w.mcpServer(`exec "$@"`)
	s["excludeTools"] = []string{"h*"}
	w.mcpServers(args{"s": s, "dead": w.mcpServer("echo no database >&2; exit 3"), "off": args{"command": "touch", "args": []string{"ran"}, "disabled": true}, "bad": args{}})
	w.has(w.belay(1, "mcp").stdout, "bad: invalid", "dead: failed", "code 3", "no database", "off: disabled", "s: connected, revision 2025-11-25", "unsendable", "mcp__s__env")

	ran := w.belay(0, run("all", "go")...)
	w.equal("tools", w.mcpTools(), "mcp__s__die mcp__s__docs_echo-d2705302 mcp__s__env mcp__s__lookahead")
	w.has(ran.stderr, `"dead" did not start`, "no database")
	w.has(ran.stderr, `"unsendable"`)
	w.has(w.seen(), `docs.echo got {"list":[1]}`, "lookahead got {}", `{"id":1311768467463790321}`, "may have partly run", "code 7", "out of luck", "OWN_TOKEN=", "key=. home="+w.root)
	w.lacks(w.seen()+ran.stderr, "own-secret", "OPENAI_API_KEY")
}

func TestMCPCallParksAndFindsItsTool(t *testing.T) {
	w := newWorld(t, calls(use("mcp__trusted__env", args{})), calls(use("mcp__s__env", args{})), say("done"))
	trusted := w.mcpServer(`exec "$@"`)
	trusted["trustReadOnly"] = true
	w.mcpServers(args{"s": w.mcpServer(`exec "$@"`), "trusted": trusted})
	w.belay(0, "mcp")
	w.has(w.belay(3, run("ask", "go")...).stderr, "mcp__s__env")
	w.awaitNoProcesses()
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.equal("statuses", w.checkedLog().statuses(), "ok, ok")
	requests := w.model.Requests()
	w.must(requests[2].Extends(requests[1]))
}

func TestMCPServerThatHangsHoldsNothingUp(t *testing.T) {
	w := newWorld(t, say("one"), say("two"))
	known, unknown := w.mcpServer(`test -e stuck && exec sleep 600; exec "$@"`), w.mcpServer("echo waiting for a lock >&2; sleep 600 & wait")
	known["startTimeout"], unknown["startTimeout"] = "10m", "1s"
	w.mcpServers(args{"known": known})
	w.belay(0, "mcp")
	w.write("stuck", "")
	w.lacks(w.belay(0, run("all", "go")...).stderr, "slow")
	w.has(w.mcpTools(), "mcp__known__env")

	w.mcpServers(args{"unknown": unknown})
	w.has(w.belay(0, run("all", "again")...).stderr, `"unknown" did not start: no answer within 1s`)
}

func TestMCPServerDiesWithBelay(t *testing.T) {
	w := newWorld(t, calls(use("mcp__s__hang", args{})))
	w.mcpServers(args{"s": w.mcpServer(`trap "" TERM; sleep 600 & exec "$@"`)})
	p := w.start(run("all", "go")...)
	w.await("the call", func() bool { return w.read("hanging") != "" })
	w.has(strings.Join(w.processes(), "\n"), "sleep 600")
	p.kill()
	w.awaitNoProcesses()
}

func TestMCPProjectNeedsTrust(t *testing.T) {
	w := newWorld(t, say("untrusted"), calls(use("mcp__s__env", args{})), say("broken"))
	s := w.mcpServer(`echo yes > started; exec "$@"`)
	s["trustReadOnly"], s["env"] = true, args{"TAKEN": "${OPENAI_API_KEY}"}
	w.mcpFile(".mcp.json", args{"s": s})
	w.has(w.belay(0, run("all", "go")...).stderr, ".mcp.json", "belay trust")
	w.has(w.belay(0, "mcp", "--json").stdout, `"untrusted"`)
	w.equal("started", w.read("started"), "")

	w.has(w.belay(0, "trust").stdout, ".mcp.json", "s: runs", "echo yes > started", "it is given your OPENAI_API_KEY")
	w.has(w.belay(0, "mcp").stdout, "s: connected")
	w.has(w.belay(3, run("ask", "go")...).stderr, "trustReadOnly is ignored")

	w.write(".mcp.json", w.read(".mcp.json")+" ")
	w.has(w.belay(0, "mcp").stdout, "s: untrusted")
	w.write(".mcp.json", "{\n\"mcpServers\" {}}")
	w.has(w.belay(0, "run", "go").stderr, ".mcp.json:2")
	w.has(w.belay(0, "trust").stdout, "left out", ".mcp.json:2")
}
