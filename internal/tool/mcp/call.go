package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

const (
	defaultCallTimeout = 5 * time.Minute
	maxRounds          = 10
)

// call runs a tool. One that fails is not sent again, since it may have had its effects.
func (s *server) call(ctx context.Context, name string, input map[string]json.RawMessage, show func(model.Progress)) (tool.Result, error) {
	conn := s.connection()
	session, err := conn.await(ctx)
	if err != nil {
		return tool.Result{}, cmp.Or(context.Cause(ctx), fmt.Errorf("the call was not sent: the MCP server %q %w", s.def.Name, err))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	lost := func() {
		cancel(fmt.Errorf("the call may have partly run: the MCP server %q %w", s.def.Name, context.Cause(conn.life)))
	}
	defer context.AfterFunc(conn.life, lost)()
	timeout := cmp.Or(s.def.CallTimeout, defaultCallTimeout)
	silence := awake.AfterFunc(timeout, func() {
		cancel(fmt.Errorf("the call was cancelled, and may have partly run: the MCP server %q was silent for %s", s.def.Name, timeout))
	})
	defer silence.Stop()

	params := &sdk.CallToolParams{Name: name, Arguments: input, Meta: sdk.Meta{}}
	token, unwatch := s.meter.watch(func(p *sdk.ProgressNotificationParams) {
		if silence.Reset(timeout); show != nil {
			show(model.Progress{Stage: fmt.Sprintf("%.120s", s.opts.Mask(progress(p)))})
		}
	})
	defer unwatch()
	params.SetProgressToken(token)
	result, err := exchange(ctx, session, params)
	if err == nil {
		s.worked()
		return convert(result)
	}
	if _, answered := errors.AsType[*jsonrpc.Error](err); !answered {
		select { // if the connection is ending, its reason says more
		case <-ctx.Done():
		case <-time.After(2 * farewell):
		}
	}
	return tool.Result{}, cmp.Or(context.Cause(ctx), fmt.Errorf("the MCP server %q: %w", s.def.Name, err))
}

// exchange repeats a call for as long as the server asks it to. A call has no way to
// a person, so it declines the server's questions, and the tool goes on without.
func exchange(ctx context.Context, session *sdk.ClientSession, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	for range maxRounds {
		result, err := session.CallTool(ctx, params)
		if err != nil || !result.NeedsInput() {
			return result, err
		}
		params.RequestState, params.InputResponses = result.RequestState, sdk.InputResponseMap{}
		for key, request := range result.InputRequests {
			if _, ok := request.(*sdk.ElicitParams); !ok {
				return nil, errors.New("the tool needs sampling or roots, which belay does not offer")
			}
			params.InputResponses[key] = &sdk.ElicitResult{Action: "decline"}
		}
	}
	return nil, fmt.Errorf("the tool still asked for input after %d rounds", maxRounds)
}

func progress(p *sdk.ProgressNotificationParams) string {
	text := fmt.Sprintf("%.6g", p.Progress)
	if p.Total > 0 {
		text += fmt.Sprintf("/%.6g", p.Total)
	}
	return strings.Join(strings.Fields(text+" "+p.Message), " ")
}

// meter takes reports of progress to the calls that they are about.
type meter struct {
	mu    sync.Mutex
	calls map[string]func(*sdk.ProgressNotificationParams)
}

// watch has a call's reports handed over. None is after unwatch has returned.
func (m *meter) watch(heard func(*sdk.ProgressNotificationParams)) (token string, unwatch func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.calls == nil {
		m.calls = map[string]func(*sdk.ProgressNotificationParams){}
	}
	token = rand.Text()
	m.calls[token] = heard
	return token, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.calls, token)
	}
}

func (m *meter) report(p *sdk.ProgressNotificationParams) {
	if p == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if token, _ := p.ProgressToken.(string); m.calls[token] != nil {
		m.calls[token](p)
	}
}
