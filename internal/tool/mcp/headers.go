package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

const (
	helperTimeout   = 30 * time.Second
	maxHelperOutput = 64 << 10
)

// errHelper begins the sentence that says how a helper failed.
var errHelper = errors.New("its headersHelper")

// headers are those of a server's config, with those that its headersHelper printed over them.
type headers struct {
	server *server

	mu     sync.Mutex
	latest http.Header // replaced, and never changed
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

// runHelper's error continues a sentence. It never quotes stdout, which holds secrets that are not yet known.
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
