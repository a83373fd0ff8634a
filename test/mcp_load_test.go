package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/mcptest"
)

// manyTools is a server with some tools that a search can tell apart, and a number of others that each have a description of a size.
func (w *world) manyTools(others, size int) args {
	tool := func(name, description string) string {
		return fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":{"type":"object","properties":{"id":{"type":"integer"}}}}`, name, description)
	}
	tools := []string{tool("createIssue", "Opens a ticket in the tracker."), tool("delete_repository", "Removes a project for good."), tool("tenki", "明日の天気予報")}
	for i := range others {
		tools = append(tools, tool(fmt.Sprintf("other_%03d", i), strings.Repeat("x", size)))
	}
	return args{"url": w.listenMCP(&mcptest.Remote{Tools: strings.Join(tools, ","), Call: func(_ http.ResponseWriter, _ *http.Request, name, arguments string) string {
		return mcptest.Text(name + " got " + arguments)
	}})}
}

func loadTools(input args) reply { return calls(use("load_tools", input)) }

func TestFewMCPToolsAreAllShown(t *testing.T) {
	w := newWorld(t, say("done"), say("done"))
	w.mcpServers(args{"s": w.manyTools(20, 500)})
	w.belay(0, "mcp")
	w.belay(0, run("all", "go")...)
	w.equal("tools", len(strings.Fields(w.mcpTools())), 23)
	w.lacks(string(w.lastRequest().Body), "load_tools")

	w.belay(0, "run", "--context-window", "16000", "go")
	w.equal("tools in a small window", w.mcpTools(), "")
}

func TestLoadedToolsSurviveParkingACrashAndACompaction(t *testing.T) {
	w := newWorld(t, loadTools(args{"query": "creating issues"}), calls(use("mcp__s__createIssue", args{"id": 1311768467463790321})), calls(held()),
		say("done"), say("summary"), say("done"))
	w.mcpServers(args{"s": w.manyTools(300, 1000)})
	w.configure(hook("before_call", "cat >> ../hooked", `tools = "mcp__s__createIssue"`))
	w.belay(0, "mcp")
	w.has(w.belay(3, run("ask", "--allow", "bash", "go")...).stderr, "mcp__s__createIssue")
	w.has(w.read("../hooked"), `"mcp__s__createIssue"`, "1311768467463790321")
	w.belay(0, "approve", w.approval())
	p := w.start("resume", "s")
	w.awaitHeld()
	p.kill()
	w.belay(0, "resume", "s")
	w.has(w.seen(), `createIssue got {"id":1311768467463790321}`)

	requests := w.model.Requests()
	if first := requests[0]; len(first.Body) > 20_000 || !slices.Contains(first.Tools, "load_tools") || !strings.Contains(string(first.Body), "delete_repository") {
		t.Errorf("the first request has %d bytes, and the tools %q", len(first.Body), first.Tools)
	}
	w.must(requests[2].Extends(requests[1]))
	w.must(requests[3].Extends(requests[2]))
	w.belay(0, "compact", "s")
	w.belay(0, run("ask", "more")...)
	w.equal("tools", w.mcpTools(), "mcp__s__createIssue")
}

func TestToolThatIsNotLoadedCanBeCalledUnderItsRules(t *testing.T) {
	w := newWorld(t, calls(use("mcp__s__other_007", args{"id": 7}), use("mcp__s__delete_repository", args{}), use("mcp__s__tenki", args{"id": "x"})), say("done"))
	w.mcpServers(args{"s": w.manyTools(150, 1)}) // The tools are small, but more than some providers take.
	w.belay(0, "mcp")
	w.belay(0, run("all", "--deny", "mcp__s__delete_*", "go")...)
	w.equal("statuses", w.checkedLog().statuses(), "ok, denied, error")
	w.has(w.seen(), `other_007 got {"id":7}`, "The schema of mcp__s__tenki")
	w.equal("tools", w.mcpTools(), "")
}

func TestLoadingKeepsToTheBudget(t *testing.T) {
	w := newWorld(t, loadTools(args{"query": "天気"}), loadTools(args{"names": []string{"other_001", "mcp__s__other_002", "none"}}),
		loadTools(args{"query": "select:other_003,other_004"}), loadTools(args{"query": "zebra"}), say("done"))
	pinned := w.manyTools(0, 0)
	pinned["alwaysLoad"], pinned["includeTools"] = true, []string{"delete*"}
	w.mcpServers(args{"s": w.manyTools(10, 3000), "p": pinned})
	w.belay(0, "mcp")
	w.belay(0, run("none", "--context-window", "33000", "go")...)
	w.has(w.seen(), "- mcp__s__tenki: 明日", "no tool named none", "Unloaded to make room: mcp__s__other_002, mcp__s__tenki", "nothing matches")
	w.equal("tools", w.mcpTools(), "mcp__p__delete_repository mcp__s__other_001 mcp__s__other_003 mcp__s__other_004")
}

func TestSessionThatAllowsOnlyNamedToolsCanLoadThem(t *testing.T) {
	w := newWorld(t, loadTools(args{"query": "ticket"}), say("done"))
	server := w.serveAPI("all")
	server.create(args{"kit": args{"mcp_servers": args{"s": w.manyTools(150, 1)}, "permissions": args{"default": "deny"}}})
	server.do(200, "GET /v1/sessions/s/tools", nil)
	server.prompt("go")
	server.follow("").until("turn.finished")
	w.equal("tools", w.mcpTools(), "mcp__s__createIssue")
}
