package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/net/http/httpguts"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/mcpauth"
)

// remote is a server behind a URL.
type remote struct {
	sdk.Transport
	server  *server
	sse     bool
	origin  *url.URL
	headers *headers
	pool    *http.Transport

	open   context.Context
	hangUp context.CancelFunc
}

func newRemote(ctx context.Context, s *server, sse bool) (transport, error) {
	origin, err := url.Parse(s.def.URL)
	if err != nil {
		return nil, err
	}
	r := &remote{server: s, sse: sse, origin: origin, headers: &headers{server: s}, pool: &http.Transport{Proxy: outbound.Proxy, ForceAttemptHTTP2: true}}
	if _, err := r.headers.renew(ctx, nil); err != nil {
		return nil, err
	}
	r.open, r.hangUp = context.WithCancel(context.Background())
	client := &http.Client{Transport: r}
	if sse {
		r.Transport = &sdk.SSEClientTransport{Endpoint: s.def.URL, HTTPClient: client, MaxEventSize: maxMessage}
	} else {
		r.Transport = &sdk.StreamableClientTransport{Endpoint: s.def.URL, HTTPClient: client, MaxEventSize: maxMessage}
	}
	return r, nil
}

// Connect has a cut close the SDK's connection too. Otherwise the SDK would take the cut for a
// passing failure, and keep belay from exiting while it tried again.
func (r *remote) Connect(ctx context.Context) (sdk.Connection, error) {
	conn, err := r.Transport.Connect(ctx)
	if err == nil {
		context.AfterFunc(r.open, func() { _ = conn.Close() })
	}
	return conn, err
}

// RoundTrip turns a refusal into an error, since the SDK would take the response for the end of the connection.
func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	stop := context.AfterFunc(r.open, cancel)
	release := func() {
		stop()
		cancel()
	}
	resp, err := r.send(req.Clone(ctx))
	if err != nil {
		release()
		return nil, err
	}
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if kind == "text/event-stream" && resp.StatusCode < http.StatusMultipleChoices {
		resp.Body = stream{&exactEvents{in: bufio.NewReader(resp.Body)}, resp.Body, release}
		return resp, nil
	}
	defer release()
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxMessage+1))
	if len(data) > maxMessage {
		return nil, fmt.Errorf("it sent a message over the limit of %d MiB", maxMessage>>20)
	}
	if err != nil {
		return nil, err
	}
	// Streamable HTTP does without its GET, which many servers refuse.
	if needed := req.Method == http.MethodPost || r.sse; needed {
		if refused := r.refusal(req, resp, data); refused != nil {
			return nil, refused
		}
	}
	if req.Method == http.MethodPost && resp.StatusCode >= http.StatusInternalServerError {
		return nil, errors.New(answered(resp.StatusCode, r.server.quoteBody(data))) // Unlike a refusal, this answer leaves open what was done.
	}
	if exact := exactMessage(data); exact != nil {
		data = exact
	}
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
	return resp, nil
}

// send adds credentials to each request for the server's own origin, so no redirect can take them elsewhere.
func (r *remote) send(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != r.origin.Scheme || !strings.EqualFold(req.URL.Host, r.origin.Host) {
		req.Header.Del("Referer") // The URL may hold a key.
		return r.pool.RoundTrip(req)
	}
	header := r.headers.current()
	resp, err := r.sendWith(req, header)
	if err != nil || resp.StatusCode != http.StatusUnauthorized || r.server.def.HeadersHelper == "" {
		return resp, err
	}
	_ = resp.Body.Close()
	if header, err = r.headers.renew(req.Context(), header); err != nil {
		return nil, &refusal{status: resp.StatusCode, advice: err.Error()}
	}
	if req, err = mcpauth.Again(req); err != nil {
		return nil, err
	}
	return r.sendWith(req, header)
}

func (r *remote) sendWith(req *http.Request, header http.Header) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, values := range header {
		if req.Header.Get(name) == "" { // The protocol's own headers win.
			req.Header[name] = values
		}
	}
	if !r.signsIn() {
		return r.pool.RoundTrip(req)
	}
	resp, err := r.server.account.RoundTrip(req, r.pool)
	if failed, ok := errors.AsType[*mcpauth.RenewalError](err); ok {
		return nil, r.server.renewalRefusal(failed)
	}
	return resp, err
}

// signsIn reports whether OAuth is in use. A token in the headers is the person's own choice, and comes first.
func (r *remote) signsIn() bool {
	return r.server.account != nil && r.headers.current().Get("Authorization") == ""
}

func (r *remote) cut() error {
	r.hangUp()
	r.pool.CloseIdleConnections()
	return nil
}

// stream is the body of a response that goes on after RoundTrip has returned.
type stream struct {
	io.Reader
	body    io.Closer
	release func()
}

func (s stream) Close() error {
	defer s.release()
	return s.body.Close()
}

const (
	helperTimeout   = 30 * time.Second
	maxHelperOutput = 64 << 10
)

// errHelper begins the sentence that says how a helper failed.
var errHelper = errors.New("its headersHelper")

// headers holds the headers of a server's config, overridden by those that its headersHelper printed.
type headers struct {
	server *server

	mu     sync.Mutex
	latest http.Header // The map is replaced, and never changed.
}

func (h *headers) current() http.Header {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest
}

// renew runs the helper, unless another request has had the stale headers replaced already.
func (h *headers) renew(ctx context.Context, stale http.Header) (http.Header, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !maps.EqualFunc(h.latest, stale, slices.Equal) {
		return h.latest, nil
	}
	printed, err := h.server.runHelper(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w %w", errHelper, err)
	}
	h.latest = http.Header{}
	for _, given := range []map[string]string{h.server.def.Header, printed} {
		for name, value := range given {
			h.latest.Set(name, value)
		}
	}
	return h.latest, nil
}

// runHelper runs the headersHelper. Its error continues a sentence, and never quotes stdout, which holds secrets that are not yet known.
func (s *server) runHelper(ctx context.Context) (map[string]string, error) {
	if s.def.HeadersHelper == "" {
		return nil, nil
	}
	box, err := s.opts.Sandbox(s.def)
	if err != nil {
		return nil, fmt.Errorf("did not start: %w", err)
	}
	ctx, cancel := awake.WithTimeoutCause(ctx, helperTimeout, fmt.Errorf("gave no answer within %s", helperTimeout))
	defer cancel()
	output, complaints := tool.NewBuffer(maxHelperOutput), new(tail)
	process, err := box.Start(ctx, sandbox.Command{
		Script: "cd " + sandbox.Words(cmp.Or(s.def.Dir, ".")) + " || exit\n" + s.def.HeadersHelper,
		// Helpers that were written for Claude Code expect these.
		Env:    slices.Concat(s.def.Env, []string{"CLAUDE_CODE_MCP_SERVER_NAME=" + s.def.Name, "CLAUDE_CODE_MCP_SERVER_URL=" + s.def.URL}),
		Output: output, Errors: complaints,
	})
	if err != nil {
		return nil, fmt.Errorf("did not start: %w", err)
	}
	defer context.AfterFunc(ctx, process.Stop)()
	exit, err := process.Wait()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, fmt.Errorf("failed: %w", err)
	case exit.Code != 0 || exit.Signal != "":
		return nil, fmt.Errorf("ended with %s%s", cmp.Or(exit.Signal, fmt.Sprint("code ", exit.Code)), complaints.quote(s.opts.Mask))
	case output.Total() > maxHelperOutput:
		return nil, fmt.Errorf("printed over the limit of %d KiB", maxHelperOutput>>10)
	}
	return s.readHeaders([]byte(output.String()))
}

func (s *server) readHeaders(output []byte) (printed map[string]string, _ error) {
	if json.Unmarshal(bytes.TrimPrefix(output, []byte("\ufeff")), &printed) != nil {
		return nil, errors.New(`did not print a JSON object such as {"Authorization": "Bearer ..."}`)
	}
	for name, value := range printed {
		value = strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("printed a header with a character that no header can have")
		}
		printed[name] = value
		s.opts.Hold(redact.FromHeader(name, value)...)
		s.opts.Hold(slices.DeleteFunc(strings.Fields(value), func(word string) bool { return !redact.SecretShape(word) })...)
	}
	return printed, nil
}
