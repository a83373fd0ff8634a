package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

const (
	defaultCallTimeout = 5 * time.Minute
	maxRounds          = 10
)

// call runs a tool. One that fails is not sent again, since it may have had its effects,
// unless the server has refused it for a session that has expired.
func (s *server) call(ctx context.Context, name string, input map[string]json.RawMessage, show func(model.Progress)) (tool.Result, error) {
	for isLastTry := false; ; isLastTry = true {
		conn, loginBefore := s.acquire(), s.lastLogin()
		result, refused, err := s.callOn(ctx, conn, &sdk.CallToolParams{Name: name, Arguments: input, Meta: sdk.Meta{}}, show)
		expired := refused != nil && refused.expired
		s.release(conn, expired)
		if expired && !isLastTry {
			continue
		}
		if refused != nil && refused.challenge != nil {
			s.refusedCall(refused, loginBefore)
		}
		return s.masked(result, err)
	}
}

// masked hides a token that was first had during the call, which the log does not know yet.
func (s *server) masked(result tool.Result, err error) (tool.Result, error) {
	if s.account == nil && s.def.HeadersHelper == "" {
		return result, err
	}
	result.Text = s.opts.Mask(result.Text)
	if err == nil {
		return result, nil
	}
	if text := s.opts.Mask(err.Error()); text != err.Error() {
		err = errors.New(text)
	}
	return result, err
}

func (s *server) callOn(ctx context.Context, conn *connection, params *sdk.CallToolParams, show func(model.Progress)) (tool.Result, *refusal, error) {
	session, err := conn.await(ctx)
	if err != nil {
		return tool.Result{}, nil, cmp.Or(context.Cause(ctx), fmt.Errorf("the call was not run: the MCP server %q %w", s.def.Name, err))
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

	token, unwatch := s.meter.watch(func(p *sdk.ProgressNotificationParams) {
		if silence.Reset(timeout); show != nil {
			show(model.Progress{Stage: fmt.Sprintf("%.120s", s.opts.Mask(progress(p)))})
		}
	})
	defer unwatch()
	params.SetProgressToken(token)
	answer, visits, err := exchange(ctx, session, params)
	if err == nil {
		s.worked()
		result, err := convert(answer, visits)
		return result, nil, err
	}
	refused := refusalIn(err)
	certain, err := s.failure(err)
	if !certain {
		select { // if the connection is ending, its reason says more
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-time.After(2 * farewell):
		}
	}
	result, _ := convert(&sdk.CallToolResult{}, visits)
	return result, refused, err
}

// exchange repeats a call for as long as the server asks it to. A call has no way to a person,
// so it declines the server's questions, and gives the pages that they were to open.
func exchange(ctx context.Context, session *sdk.ClientSession, params *sdk.CallToolParams) (_ *sdk.CallToolResult, visits []visit, _ error) {
	for range maxRounds {
		result, err := session.CallTool(ctx, params)
		if err != nil || !result.NeedsInput() {
			return result, visits, err
		}
		params.RequestState, params.InputResponses = result.RequestState, sdk.InputResponseMap{}
		for key, request := range result.InputRequests {
			question, ok := request.(*sdk.ElicitParams)
			if !ok {
				return nil, visits, errors.New("the tool needs sampling or roots, which belay does not offer")
			}
			if v := (visit{question.Message, question.URL}); v.URL != "" && !slices.Contains(visits, v) {
				visits = append(visits, v)
			}
			params.InputResponses[key] = &sdk.ElicitResult{Action: "decline"}
		}
	}
	return nil, visits, fmt.Errorf("the tool still asked for input after %d rounds", maxRounds)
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
