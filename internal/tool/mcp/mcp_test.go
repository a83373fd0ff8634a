package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/mcp"
	"github.com/belay/belay/model"
)

func newServer() *sdk.Server {
	return sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ServerOptions{PageSize: 2})
}

func add(s *sdk.Server, name string, run sdk.ToolHandler) {
	s.AddTool(&sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, run)
}

// handler serves a revision: the SDK speaks the newer only if it is stateless.
func handler(s *sdk.Server, revision string) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s },
		&sdk.StreamableHTTPOptions{Stateless: revision == "2026-07-28", PropagateRequestCancellation: true})
}

func listen(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func connect(t *testing.T, defs ...config.Server) (*mcp.Source, []mcp.Status) {
	source := mcp.New(mcp.Options{Servers: defs, Lists: t.TempDir(), Mask: func(text string) string { return text }})
	t.Cleanup(func() { _ = source.Close() })
	return source, source.Check(t.Context())
}

func run(ctx context.Context, t tool.Tool, output io.Writer) (tool.Result, error) {
	action, err := t.Prepare([]byte("{}"))
	if err != nil {
		return tool.Result{}, err
	}
	return action.Run(ctx, tool.Call{Progress: func(p model.Progress) { fmt.Fprint(output, p.Stage) }})
}

type writer func(text string)

func (w writer) Write(p []byte) (int, error) {
	w(string(p))
	return len(p), nil
}

func TestProgressCancellationAndChanges(t *testing.T) {
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			s, cancelled := newServer(), make(chan struct{})
			add(s, "slow", func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				defer close(cancelled)
				_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1, Total: 4, Message: "begun"})
				<-ctx.Done()
				return nil, ctx.Err()
			})
			source, statuses := connect(t, config.Server{Name: "s", URL: listen(t, handler(s, revision))})
			if statuses[0].Revision != revision {
				t.Fatalf("%+v", statuses[0])
			}
			ctx, cancel := context.WithCancelCause(t.Context())
			_, err := run(ctx, statuses[0].Tools[0], writer(func(text string) { cancel(fmt.Errorf("saw %s", text)) }))
			if err == nil || err.Error() != "saw 1/4 begun" {
				t.Errorf("the call gave %v", err)
			}
			<-cancelled

			for _, name := range []string{"a", "b", "c", "d"} {
				add(s, name, nil)
			}
			for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
				if tools, problems := source.Tools(t.Context()); len(tools) == 5 {
					break
				} else if time.Now().After(deadline) {
					t.Fatalf("%d tools, %q", len(tools), problems)
				}
			}
		})
	}
}

func TestResults(t *testing.T) {
	var dot bytes.Buffer
	if err := png.Encode(&dot, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	const header = 33 // after which goes an optional chunk with a wrong checksum
	flawed := slices.Concat(dot.Bytes()[:header], []byte("\x00\x00\x00\x01tEXtx0000"), dot.Bytes()[header:])
	s := newServer()
	add(s, "all", func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{IsError: true, StructuredContent: map[string]int{"n": 1}, Content: []sdk.Content{
			&sdk.TextContent{Text: "text"},
			&sdk.ImageContent{Data: flawed, MIMEType: "image/jpeg"},
			&sdk.ResourceLink{URI: "x://link", Name: "name"},
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "x://text", Text: "inside"}},
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "x://zip", MIMEType: "application/zip", Blob: []byte{0, 1}}},
			&sdk.ImageContent{Data: []byte("not one"), MIMEType: "image/png"},
		}}, nil
	})
	_, statuses := connect(t, config.Server{Name: "s", URL: listen(t, handler(s, ""))})
	got, err := run(t.Context(), statuses[0].Tools[0], io.Discard)
	const want = "text\n[link to the resource x://link name]\n[resource x://text]\ninside\n[resource x://zip]\n[2 bytes of application/zip, left out]\n[an image, left out: "
	if err == nil || !strings.HasPrefix(got.Text, want) || !strings.HasSuffix(got.Text, `{"n":1}`) || len(got.Images) != 1 || got.Images[0].MediaType != "image/png" {
		t.Errorf("got %q, %d images, %v", got.Text, len(got.Images), err)
	}
}

func TestSilentCallTimesOut(t *testing.T) {
	s := newServer()
	add(s, "silent", func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		<-t.Context().Done()
		return &sdk.CallToolResult{}, nil
	})
	_, statuses := connect(t, config.Server{Name: "s", URL: listen(t, handler(s, "")), CallTimeout: time.Millisecond})
	if _, err := run(t.Context(), statuses[0].Tools[0], io.Discard); err == nil || !strings.Contains(err.Error(), "was silent for 1ms") {
		t.Errorf("the call gave %v", err)
	}
}

func TestNamesAreValidAndApart(t *testing.T) {
	s, long := newServer(), strings.Repeat("x", 100)
	names := []string{"a.b", "a_b", "b__c", "c", "_c", long + "1", long + "2"}
	for _, name := range names {
		add(s, name, nil)
	}
	url := listen(t, handler(s, ""))
	var defs []config.Server
	for _, name := range []string{"a", "a_", "a__b", "数", "", long + "1", long + "2"} {
		defs = append(defs, config.Server{Name: name, URL: url})
	}
	source, _ := connect(t, defs...)
	tools, _ := source.Tools(t.Context())
	seen, ofA := map[string]bool{}, 0
	for _, tl := range tools {
		if seen[tl.Name] = true; !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(tl.Name) {
			t.Errorf("no provider takes %q", tl.Name)
		} else if strings.HasPrefix(tl.Name, "mcp__a__") {
			ofA++
		}
	}
	if len(seen) != len(defs)*len(names) || ofA != len(names) || !seen["mcp__a__a_b"] {
		t.Errorf("the names are %v", seen)
	}
}

func TestHeadersStayWithTheirHost(t *testing.T) {
	var leaked atomic.Bool
	inner := handler(newServer(), "")
	other := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header), "secret") {
			leaked.Store(true)
		}
		inner.ServeHTTP(w, r)
	}))
	own := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.Redirect(w, r, other, http.StatusTemporaryRedirect)
	}))
	_, statuses := connect(t, config.Server{Name: "with", URL: own + "?secret", Header: map[string]string{"X-Key": "secret"}}, config.Server{Name: "without", URL: own})
	if leaked.Load() || statuses[0].Revision == "" || !strings.Contains(fmt.Sprint(statuses[1].Problems), "401") {
		t.Errorf("leaked %v, %+v", leaked.Load(), statuses)
	}
}

func TestOlderSSETransport(t *testing.T) {
	s := newServer()
	add(s, "hello", func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "hello"}}}, nil
	})
	_, statuses := connect(t, config.Server{Name: "s", SSE: true, URL: listen(t, sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return s }, nil))})
	if len(statuses[0].Tools) != 1 {
		t.Fatalf("%+v", statuses[0])
	}
	if got, err := run(t.Context(), statuses[0].Tools[0], io.Discard); got.Text != "hello" || err != nil {
		t.Errorf("got %q, %v", got.Text, err)
	}
}

func TestSlowServerJoinsLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		source := mcp.New(mcp.Options{
			Servers: []config.Server{{Name: "s", Command: []string{"x"}}}, Lists: t.TempDir(), Mask: func(text string) string { return text },
			Sandbox: func(config.Server) (sandbox.Sandbox, error) { return slowSandbox{release: release}, nil },
		})
		defer source.Close()
		began := time.Now()
		for range 2 {
			if tools, problems := source.Tools(t.Context()); len(tools) != 0 || !strings.Contains(fmt.Sprint(problems), `"s" is slow to start`) {
				t.Errorf("%d tools, %q", len(tools), problems)
			}
		}
		if waited := time.Since(began); waited != 5*time.Second {
			t.Errorf("two steps waited %s", waited)
		}
		close(release)
		synctest.Wait()
		if tools, problems := source.Tools(t.Context()); len(tools) != 1 || len(problems) != 0 {
			t.Errorf("%d tools, %q", len(tools), problems)
		}
	})
}

// slowSandbox runs a server in memory, once it is released.
type slowSandbox struct {
	sandbox.Sandbox
	release chan struct{}
}

type process chan struct{}

func (p process) Stop() {}

func (p process) Wait() (sandbox.Exit, error) {
	<-p
	return sandbox.Exit{}, nil
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

func (b slowSandbox) Start(_ context.Context, cmd sandbox.Command) (sandbox.Process, error) {
	s, p := newServer(), make(process)
	add(s, "late", nil)
	go func() {
		defer close(p)
		<-b.release
		_ = s.Run(context.Background(), &sdk.IOTransport{Reader: io.NopCloser(cmd.Input), Writer: nopCloser{cmd.Output}})
	}()
	return p, nil
}

func TestAnArgumentWithAnOddNameIsRenamedBothWays(t *testing.T) {
	s := newServer()
	s.AddTool(&sdk.Tool{Name: "list", InputSchema: json.RawMessage(`{"type":"object","properties":{"$filter":{}},"required":["$filter"]}`)},
		func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(r.Params.Arguments)}}}, nil
		})
	_, statuses := connect(t, config.Server{Name: "s", URL: listen(t, handler(s, "2025-11-25"))})
	list := statuses[0].Tools[0]
	var schema struct{ Required []string }
	if err := json.Unmarshal(list.Schema, &schema); err != nil || strings.Contains(string(list.Schema), "$") {
		t.Fatalf("the schema is %s", list.Schema)
	}
	action, err := list.Prepare(fmt.Appendf(nil, `{%q:1}`, schema.Required[0]))
	if err != nil {
		t.Fatal(err)
	}
	if result, err := action.Run(t.Context(), tool.Call{}); err != nil || result.Text != `{"$filter":1}` {
		t.Errorf("got %+v, %v", result, err)
	}
}

// The SDK asks for a server's stream of events while it connects, and by itself tries that again for most of a minute.
func TestClosingDoesNotWaitForAServerThatIsStillBeingReached(t *testing.T) {
	asked := make(chan struct{}, 1)
	serve := handler(newServer(), "2025-11-25")
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			serve.ServeHTTP(w, r)
			return
		}
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	source := mcp.New(mcp.Options{Servers: []config.Server{{Name: "s", URL: url}}, Lists: t.TempDir(), Mask: func(text string) string { return text }})
	go source.Check(t.Context())
	<-asked

	closed := make(chan error, 1)
	go func() { closed <- source.Close() }()
	select {
	case <-closed:
	case <-time.After(10 * time.Second): // The SDK's pauses add up to 13 s or more.
		t.Fatal("Close is waiting for the SDK to give up")
	}
}
