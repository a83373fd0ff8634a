// Package acpagent makes belay the agent of an editor, over version 1 of the Agent Client Protocol.
// It puts the items of package view into that protocol, and never touches a store or runs a turn itself.
package acpagent

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

// Options configures [Serve].
type Options struct {
	Defaults settings.Layer // They come from the flags.
	Version  string
	Log      io.Writer           // Log is told what is wrong with the connection.
	Mask     func(string) string // Mask hides secrets in an error's text.
}

// agent is one connection's [acp.Agent].
type agent struct {
	Options
	sessions *local.Service
	conn     *acp.AgentSideConnection
	editor   atomic.Pointer[acp.InitializeRequest]

	mu      sync.Mutex
	threads map[acp.SessionId]*thread
}

// drainTime is how long an editor that has left may take to read what remains.
const drainTime = 2 * time.Second

// Serve speaks to an editor until in or ctx ends, and returns once its turns have come to rest.
func Serve(ctx context.Context, c *local.Service, opts Options, in io.Reader, out io.Writer) {
	a := &agent{Options: opts, sessions: c, threads: map[acp.SessionId]*thread{}}
	a.editor.Store(&acp.InitializeRequest{})
	r, w := io.Pipe()
	abandoned := make(chan struct{})
	a.conn = acp.NewAgentSideConnection(a, output{out, abandoned}, r)
	a.conn.SetLogger(slog.New(slog.NewTextHandler(opts.Log, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: withoutLine})))
	go func() { _ = w.CloseWithError(copyMessages(w, in)) }()
	defer context.AfterFunc(ctx, func() { _ = w.Close() })()
	<-a.conn.Done()
	defer time.AfterFunc(drainTime, func() { close(abandoned) }).Stop()

	var leaving sync.WaitGroup
	a.mu.Lock()
	for _, t := range a.threads {
		leaving.Go(t.leave)
	}
	a.mu.Unlock()
	leaving.Wait()
}

// withoutLine keeps a message that cannot be parsed, and its secrets, out of the editor's logs.
func withoutLine(_ []string, a slog.Attr) slog.Attr {
	if a.Key == "raw" {
		return slog.Attr{}
	}
	return a
}

func (a *agent) gone() bool {
	select {
	case <-a.conn.Done():
		return true
	default:
		return false
	}
}

func (a *agent) Initialize(_ context.Context, p acp.InitializeRequest) (acp.InitializeResponse, error) {
	a.editor.Store(&p)
	return acp.InitializeResponse{
		ProtocolVersion: 1,
		AgentInfo:       &acp.Implementation{Name: "belay", Version: a.Version},
		AuthMethods:     []acp.AuthMethod{},
		AgentCapabilities: acp.AgentCapabilities{
			LoadSession:         true,
			PromptCapabilities:  acp.PromptCapabilities{Image: true, EmbeddedContext: true},
			McpCapabilities:     acp.McpCapabilities{Http: true, Sse: true},
			SessionCapabilities: acp.SessionCapabilities{List: &acp.SessionListCapabilities{}, Close: &acp.SessionCloseCapabilities{}},
		},
	}, nil
}

// by is who is recorded as having answered or cancelled.
func (a *agent) by() string {
	if info := a.editor.Load().ClientInfo; info != nil && info.Name != "" {
		return fmt.Sprintf("acp:%.64s", info.Name)
	}
	return "acp"
}

func (a *agent) thread(id acp.SessionId) (*thread, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t := a.threads[id]; t != nil {
		return t, nil
	}
	return nil, a.refuse(fmt.Errorf("session %.140q is not open here: %w", id, session.ErrNotFound))
}

// These are the error codes of JSON-RPC and ACP.
const (
	codeInvalid  = -32602
	codeInternal = -32603
	codeNotFound = -32002
)

// refuse puts the cause in the message, which is all that an editor is sure to show.
func (a *agent) refuse(err error) error {
	code := codeInternal
	switch {
	case err == nil:
		return nil
	case errors.Is(err, session.ErrInvalid):
		code = codeInvalid
	case errors.Is(err, session.ErrNotFound):
		code = codeNotFound
	}
	return acp.NewRequestError(code, a.Mask(err.Error()), nil)
}

// pageSize is how many sessions are read for one page of a list.
const pageSize = 200

func (a *agent) ListSessions(ctx context.Context, p acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	list := acp.ListSessionsResponse{Sessions: []acp.SessionInfo{}}
	var last service.Summary
	if p.Cursor != nil {
		var at int64
		if _, err := fmt.Sscanf(*p.Cursor, "%d/%s", &at, &last.ID); err != nil {
			return list, a.refuse(fmt.Errorf("%w cursor", session.ErrInvalid))
		}
		last.Place = time.Unix(0, at)
	}
	cwd := *cmp.Or(p.Cwd, new(""))
	dir, _ := filepath.EvalSymlinks(cwd) // A folder that is gone has no sessions to load.
	for len(list.Sessions) == 0 {
		page, err := a.sessions.SessionsAfter(ctx, last, pageSize)
		for _, last = range page {
			if !last.Task && last.Served == "" && (cwd == "" || last.Dir == dir) {
				list.Sessions = append(list.Sessions, acp.SessionInfo{
					SessionId: acp.SessionId(last.ID), Cwd: cmp.Or(cwd, last.Dir), Title: new(last.Title), UpdatedAt: new(last.Updated.Format(time.RFC3339)),
				})
			}
		}
		if err != nil || len(page) < pageSize {
			return list, a.refuse(err)
		}
	}
	list.NextCursor = new(fmt.Sprintf("%d/%s", last.Place.UnixNano(), last.ID))
	return list, nil
}

// The SDK's interface has these methods, and belay does not advertise them.

func (*agent) Authenticate(context.Context, acp.AuthenticateRequest) (r acp.AuthenticateResponse, _ error) {
	return r, acp.NewMethodNotFound(acp.AgentMethodAuthenticate)
}

func (*agent) Logout(context.Context, acp.LogoutRequest) (r acp.LogoutResponse, _ error) {
	return r, acp.NewMethodNotFound(acp.AgentMethodLogout)
}

func (*agent) DeleteSession(context.Context, acp.DeleteSessionRequest) (r acp.DeleteSessionResponse, _ error) {
	return r, acp.NewMethodNotFound(acp.AgentMethodSessionDelete)
}

func (*agent) ResumeSession(context.Context, acp.ResumeSessionRequest) (r acp.ResumeSessionResponse, _ error) {
	return r, acp.NewMethodNotFound(acp.AgentMethodSessionResume)
}

// output gives up on an editor that no longer reads, which would keep belay alive for good.
// It stays open otherwise, since the SDK may still answer a request after the editor has closed its end.
type output struct {
	to        io.Writer
	abandoned <-chan struct{}
}

func (o output) Write(p []byte) (int, error) {
	select {
	case <-o.abandoned:
		return 0, io.ErrClosedPipe
	default:
	}
	written, data := make(chan error, 1), bytes.Clone(p) // The write may outlast this call.
	go func() {
		_, err := o.to.Write(data)
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return 0, err
		}
		return len(p), nil
	case <-o.abandoned:
		return 0, io.ErrClosedPipe
	}
}

// maxMessage is the SDK's limit on a line, at which it would hang up.
const maxMessage = 10 << 20

// methodTooLarge stands in for the method of a request over the limit.
const methodTooLarge = "_belay/too_large"

func tooLarge() *acp.RequestError {
	return acp.NewRequestError(codeInvalid, fmt.Sprintf("the message is over the limit of %d MiB", maxMessage>>20), nil)
}

// copyMessages copies lines. It replaces a line that is too long with a short message that fails.
func copyMessages(w io.Writer, in io.Reader) error {
	r := bufio.NewReaderSize(in, maxMessage-1)
	for {
		line, err := r.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			line = standIn(line)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = r.ReadSlice('\n')
		}
		if _, writeErr := w.Write(line); err != nil || writeErr != nil {
			return errors.Join(err, writeErr)
		}
	}
}

// standIn reads the start of a message for its ID. If no ID is there, nobody can be told.
func standIn(start []byte) []byte {
	fields, d := map[any]json.RawMessage{}, json.NewDecoder(bytes.NewReader(start))
	for _, err := d.Token(); err == nil; {
		var value json.RawMessage
		name, _ := d.Token() // An error comes again for the value.
		err = d.Decode(&value)
		fields[name] = value
	}
	if fields["id"] == nil {
		return nil
	}
	m := map[string]any{"jsonrpc": "2.0", "id": fields["id"]}
	if _, isResponse := fields["result"]; isResponse {
		m["error"] = tooLarge()
	} else {
		m["method"] = methodTooLarge
	}
	line, _ := json.Marshal(m) // The ID has just been read as JSON.
	return append(line, '\n')
}

func (*agent) HandleExtensionMethod(_ context.Context, method string, _ json.RawMessage) (any, error) {
	if method == methodTooLarge {
		return nil, tooLarge()
	}
	return nil, acp.NewMethodNotFound(method)
}
