package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestBelayHostsBelay(t *testing.T) {
	needSandbox(t)
	paint := bash("echo coat >>coats; echo $((6 * 7))-pots")
	w := newWorld(t,
		calls(paint), calls(paint), calls(write("sign", "wet\n")), calls(use("mcp__belay__mcp__s__lookahead", args{"text": "ladder"})),
		reply{Text: "Painted.", Cached: 7}, say("Once."))
	// One sandbox cannot be made inside another, and the outer belay's home is hidden.
	inner := filepath.Join(w.root, "inner")
	w.configure(fmt.Sprintf(`allow = ["write(sign)", "mcp__s__*"]
[agents.inner]
command = [%q, "acp", "--sandbox", "none", "--approve", "ask", "--model", "openai/test", "--base-url", %q]
env = { BELAY_HOME = %q, OPENAI_API_KEY = "${OPENAI_API_KEY}" }
state = [%[3]q]
hosts = []`, binary, w.model.URL, inner))
	w.mcpServers(args{"s": w.mcpServer(`exec "$@"`)})
	w.belay(0, "mcp")

	w.belay(3, "run", "--agent", "inner", "--session", "s", "--approve", "ask", "Paint the gazebo.")
	w.equal("before the answer", w.read("coats"), "")
	w.belay(0, "approve", w.approval())
	w.equal("the answer", w.belay(0, "resume", "s").stdout, "Painted.\n")
	w.equal("the files", w.read("coats")+w.read("sign"), "coat\nwet\n")
	w.has(w.seen(), "gazebo", "42-pots", `lookahead got {"text":"ladder"}`)
	finished := w.log("s").of("call.finished")
	w.equal("the calls", finished.list("call.finished", func(e event) string { return e.Tool + " " + e.Status }), "bash ok, write ok, mcp__s__lookahead ok")
	w.equal("the output", strings.TrimSpace(finished[0].Output), "42-pots")

	w.equal("the second answer", w.belay(0, "run", "--session", "s", "How often?").stdout, "Once.\n")
	w.lacks(w.seen(), "The conversation so far") // The agent has loaded its own session.
	outer := w.sessionUsage("s")
	w.env["BELAY_HOME"] = inner
	own := decodeLines[struct{ ID string }](w, w.belay(0, "sessions", "--json").stdout)
	w.equal("the usage", outer, w.sessionUsage(own[0].ID))
	w.equal("cached tokens", outer.CacheRead, 7)
}

type tokenCounts struct {
	Input, Output int
	CacheRead     int `json:"cache_read"`
}

// sessionUsage gives the totals of a session whose last event ends a turn.
func (w *world) sessionUsage(id string) tokenCounts {
	log := decodeLines[struct {
		Usage tokenCounts `json:"session_usage"`
	}](w, w.belay(0, "log", "--json", id).stdout)
	return log[len(log)-1].Usage
}
