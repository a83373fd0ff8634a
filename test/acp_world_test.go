package test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/testkit/acptest"
)

// editor is an ACP client of `belay acp`. Every line in either direction is checked against the schema.
type editor struct {
	acp.Client // The embedded nil panics on the methods that belay must not call.
	*process
	*acp.ClientSideConnection
	input   io.Closer
	id      acp.SessionId
	asked   chan permission
	buffers sync.Map // buffers holds text by path. The editor knows no other file.
	saves   bool     // If saves is set, a write goes to the disk too, with LF.
}

// permission is a request that waits for the test's answer.
type permission struct {
	acp.RequestPermissionRequest
	withdrawn <-chan struct{}
	reply     chan string // The test sends an option, "cancelled", or "" for an error.
}

func (w *world) editor(flags ...string) *editor {
	w.Helper()
	e := &editor{process: w.command(append([]string{"acp"}, flags...)...), asked: make(chan permission, 8)}
	checker, report := acptest.New(w), func(err error) { w.Error(err) }
	input, err := e.cmd.StdinPipe()
	w.must(err)
	from, to := io.Pipe()
	e.input, e.cmd.Stdout = input, io.MultiWriter(&e.stdout, checker.Tap(acptest.Agent, report), to)
	e.ClientSideConnection = acp.NewClientSideConnection(e, io.MultiWriter(checker.Tap(acptest.Client, report), input), from)
	e.SetLogger(slog.New(slog.DiscardHandler))
	e.start()
	go func() { <-e.done; to.Close() }()
	_, err = e.Initialize(e.ctx(), acp.InitializeRequest{
		ProtocolVersion: 1, ClientInfo: &acp.Implementation{Name: "test"},
		ClientCapabilities: acp.ClientCapabilities{Fs: acp.FileSystemCapabilities{ReadTextFile: true, WriteTextFile: true}},
	})
	w.must(err)
	return e
}

func (e *editor) ctx() context.Context {
	ctx, cancel := context.WithTimeout(e.w.Context(), patience)
	e.w.Cleanup(cancel)
	return ctx
}

func (e *editor) open(servers ...acp.McpServer) *editor {
	e.w.Helper()
	r, err := e.NewSession(e.ctx(), acp.NewSessionRequest{Cwd: e.w.dir, McpServers: append([]acp.McpServer{}, servers...)})
	e.w.must(err)
	e.id = r.SessionId
	return e
}

func (e *editor) load(id acp.SessionId) *editor {
	e.w.Helper()
	_, err := e.LoadSession(e.ctx(), acp.LoadSessionRequest{SessionId: id, Cwd: e.w.dir, McpServers: []acp.McpServer{}})
	e.w.must(err)
	e.id = id
	return e
}

// send starts a prompt, and returns a function that waits for its stop reason or its error.
func (e *editor) send(text string, more ...acp.ContentBlock) (wait func() string) {
	ctx, ended := e.ctx(), make(chan string, 1)
	go func() {
		r, err := e.Prompt(ctx, acp.PromptRequest{SessionId: e.id, Prompt: append([]acp.ContentBlock{acp.TextBlock(text)}, more...)})
		if err != nil {
			r.StopReason = acp.StopReason(err.Error())
		}
		ended <- string(r.StopReason)
	}()
	return func() string { return <-ended }
}

func (e *editor) ends(wait func() string, reason string) {
	e.w.Helper()
	e.w.equal("stop reason", wait(), reason)
}

func (e *editor) question() (p permission) {
	e.w.Helper()
	select {
	case p = <-e.asked:
	case <-e.ctx().Done():
		e.w.Fatalf("the editor was never asked\n%s\n%s", e.shown(), &e.stderr)
	}
	return p
}

func (e *editor) setMode(mode acp.SessionModeId) {
	e.w.Helper()
	_, err := e.SetSessionMode(e.ctx(), acp.SetSessionModeRequest{SessionId: e.id, ModeId: mode})
	e.w.must(err)
}

func (e *editor) quit() {
	e.w.Helper()
	e.w.must(e.input.Close())
	e.wait(0)
}

// shown gives the updates as "kind status title text" lines, with chunks joined as an editor joins them.
func (e *editor) shown() string {
	var b strings.Builder
	last := ""
	for _, m := range decodeLines[struct{ Params struct{ Update args } }](e.w, e.stdout.String()) {
		kind, _ := m.Params.Update["sessionUpdate"].(string)
		chunk, isChunk := m.Params.Update["content"].(args)
		if kind == "" || kind == "usage_update" {
			continue
		} else if kind != last || !isChunk {
			b.WriteString("\n" + kind + ":")
		}
		if last = kind; isChunk {
			fmt.Fprint(&b, chunk["text"])
			continue
		}
		for _, field := range []string{"status", "kind", "title"} {
			if value, ok := m.Params.Update[field]; ok {
				fmt.Fprint(&b, " ", value)
			}
		}
	}
	return b.String()
}

func (e *editor) says(text string) {
	e.w.Helper()
	e.w.await("the agent to say "+text, func() bool { return strings.Contains(e.shown(), text) })
}

func (p permission) String() string {
	data, _ := json.Marshal(p.RequestPermissionRequest) // The request has just been decoded.
	return string(data)
}

func (e *editor) SessionUpdate(context.Context, acp.SessionNotification) error { return nil }

func (e *editor) RequestPermission(ctx context.Context, r acp.RequestPermissionRequest) (answer acp.RequestPermissionResponse, _ error) {
	p := permission{r, ctx.Done(), make(chan string, 1)}
	e.asked <- p
	option := ""
	select {
	case option = <-p.reply:
	case <-e.done:
	}
	switch option {
	case "":
		return answer, errors.New("nobody is here")
	case "cancelled":
		answer.Outcome.Cancelled = &acp.RequestPermissionOutcomeCancelled{}
	default:
		answer.Outcome.Selected = &acp.RequestPermissionOutcomeSelected{OptionId: acp.PermissionOptionId(option)}
	}
	return answer, nil
}

func (e *editor) ReadTextFile(_ context.Context, r acp.ReadTextFileRequest) (acp.ReadTextFileResponse, error) {
	if text, ok := e.buffers.Load(r.Path); ok {
		return acp.ReadTextFileResponse{Content: text.(string)}, nil
	}
	return acp.ReadTextFileResponse{}, acp.NewRequestError(-32002, "Resource not found", nil)
}

func (e *editor) WriteTextFile(_ context.Context, r acp.WriteTextFileRequest) (_ acp.WriteTextFileResponse, err error) {
	if e.buffers.Store(r.Path, r.Content); e.saves {
		err = os.WriteFile(r.Path, []byte(r.Content), 0o600)
	}
	return acp.WriteTextFileResponse{}, err
}
