package test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/testkit/mcptest"
)

func TestACPUnsavedBuffers(t *testing.T) {
	const latin1 = "caf\xe9 one\n"
	change := func(path string) call { return use("edit", args{"path": path, "old_text": "one", "new_text": "ONE"}) }
	for name, saves := range map[string]bool{"an editor that saves": true, "one that does not": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, calls(read("a.txt"), read("p.png"), use("grep", args{"pattern": "unsaved"})),
				calls(change("a.txt")), calls(change("latin.txt")), calls(write("new/b.txt", "b\n")), say("done"))
			w.write("a.txt", "\uFEFFone\r\ntwo\nthree\r\n")
			w.write("latin.txt", latin1)
			w.write("p.png", tinyPNG())
			e := w.editor("--approve", "all").open()
			if e.saves = saves; saves {
				e.setMode("ask")
			}
			e.buffers.Store(w.path("a.txt"), "one\ntwo\nunsaved\nthree\n")
			e.buffers.Store(w.path("latin.txt"), "caf\uFFFD one\n")
			e.buffers.Store(w.path("p.png"), "garbled")
			wait := e.send("go")
			if saves {
				p := e.question()
				w.has(p.String(), `"oldText":"one\ntwo\nunsaved\nthree\n"`)
				p.reply <- "allow"
				e.question().reply <- "allow"
				e.question().reply <- "allow"
			}
			e.ends(wait, "end_turn")
			e.quit()
			w.has(w.seen(), "3\tunsaved", "No matches")
			w.has(w.seen(), "[image]")
			for path, want := range map[string]string{"a.txt": "ONE\ntwo\nunsaved\nthree\n", "new/b.txt": "b\n"} {
				got, _ := e.buffers.Load(w.path(path))
				w.equal("the buffer of "+path, got, want)
			}
			w.equal("the disk", w.read("a.txt")+w.read("latin.txt")+w.read("new/b.txt"), "\uFEFFONE\r\ntwo\nunsaved\r\nthree\r\ncaf\xe9 ONE\nb\n")
			w.belay(0, "undo", string(e.id))
			w.equal("after an undo", w.read("a.txt")+w.read("latin.txt")+w.read("new/b.txt"), "\uFEFFone\r\ntwo\nunsaved\r\nthree\r\n"+latin1)
		})
	}
}

func TestACPLeavesToTheDiskWhatAnEditorWouldSpoil(t *testing.T) {
	change := func(path string) call { return use("edit", args{"path": path, "old_text": "one", "new_text": "1"}) }
	w := newWorld(t, calls(change("cr.txt")), calls(change("locked.txt")), say("done"))
	w.write("cr.txt", "one\n10%\r20%\n")
	w.write("locked.txt", "one\n")
	w.must(os.Chmod(w.path("locked.txt"), 0o444))
	e := w.editor("--approve", "all").open()
	e.buffers.Store(w.path("cr.txt"), "one\n10%\n20%\n")
	e.buffers.Store(w.path("locked.txt"), "one\n")
	e.ends(e.send("go"), "end_turn")
	e.quit()
	w.equal("the file with a lone CR", w.read("cr.txt"), "1\n10%\r20%\n")
	buffer, _ := e.buffers.Load(w.path("locked.txt"))
	w.equal("the buffer of the read-only file", buffer, "one\n")
}

func TestACPUnreadUnsavedWorkIsNotOverwritten(t *testing.T) {
	w := newWorld(t, calls(write("a.txt", "new\n")), say("done"))
	w.write("a.txt", "saved\n")
	e := w.editor("--approve", "all", "--no-checkpoints").open()
	e.buffers.Store(w.path("a.txt"), "an hour's work\n")
	e.ends(e.send("go"), "end_turn")
	buffer, _ := e.buffers.Load(w.path("a.txt"))
	w.equal("the buffer", buffer, "an hour's work\n")
	w.has(w.seen(), "read it again")
	e.quit()
}

func TestACPABufferThatLagsBehindACommandIsNotUnsavedWork(t *testing.T) {
	w := newWorld(t, calls(read("a.txt")), calls(bash("echo two >> a.txt")), calls(use("edit", args{"path": "a.txt", "old_text": "one", "new_text": "1"})),
		calls(use("edit", args{"path": "a.txt", "old_text": "two", "new_text": "2"})), say("done"))
	w.write("a.txt", "one\n")
	e := w.editor("--approve", "all").open()
	e.buffers.Store(w.path("a.txt"), "one\n")
	e.ends(e.send("go"), "end_turn")
	w.equal("the file", w.read("a.txt"), "1\n2\n")
	e.quit()
}

func TestACPServersOfTheEditor(t *testing.T) {
	const token, header, plain = "token-of-the-stdio-${SERVER}", "token-of-the-http-server", "a-value-with-a-plain-name"
	const route = "/key-in-the-path-of-a-url"
	w := newWorld(t, calls(use("mcp__My_Tools__env", args{})), calls(use("mcp__web__who", args{})), say("done"), say("from the command line"))
	web := mcp.NewServer(&mcp.Implementation{Name: "web"}, nil)
	mcp.AddTool(web, &mcp.Tool{Name: "who"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		got := r.Extra.Header.Get("Authorization")
		w.equal("the header", got, "Bearer "+header)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you sent " + got}}}, nil, nil
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		w.equal("the path", r.URL.Path, route)
		return web
	}, nil))
	defer server.Close()
	self, err := os.Executable()
	w.must(err)
	e := w.editor("--approve", "ask").open(
		acp.McpServer{Stdio: &acp.McpServerStdio{
			Name: "My Tools", Command: "sh", Args: []string{"-c", `printf %s "${OWN_TOKEN}" > ../got; exec "$@"`, "sh", self, mcptest.Flag},
			Env: []acp.EnvVariable{{Name: "OWN_TOKEN", Value: token}, {Name: "PLACE", Value: plain}},
		}},
		acp.McpServer{Http: &acp.McpServerHttpInline{Name: "web", Url: server.URL + route, Headers: []acp.HttpHeader{{Name: "Authorization", Value: "Bearer " + header}}}},
		acp.McpServer{Http: &acp.McpServerHttpInline{Name: "web", Url: server.URL + "/the-second-of-that-name", Headers: []acp.HttpHeader{}}},
		acp.McpServer{Http: &acp.McpServerHttpInline{Name: "broken", Url: "nowhere", Headers: []acp.HttpHeader{}}})
	wait := e.send("go")
	e.question().reply <- "allow"
	e.question().reply <- "allow"
	e.ends(wait, "end_turn")
	e.quit()
	w.has(e.shown(), `"broken" is left out`)
	w.equal("the variable", w.read("../got"), token)
	w.has(w.seen(), "OWN_TOKEN=", "you sent")
	w.lacks(w.seen(), dummyKey)
	for _, secret := range []string{token, header, plain, route[1:]} {
		w.equal("stored: "+secret, w.homeHolds(secret), false)
	}
	w.belay(0, "run", "--continue", "more")
}
