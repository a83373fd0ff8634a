package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

const (
	defaultCallTimeout = 5 * time.Minute
	maxRounds          = 10
)

// call runs a tool. A call that fails is not sent again, since it may have had its effects,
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
		if s.account == nil && s.def.HeadersHelper == "" {
			return result, err
		}
		// A token may have been obtained during the call, and the log does not know it yet.
		return tool.Masked(result, err, s.opts.Mask)
	}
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

	token, unwatch := s.progress.watch(func(p *sdk.ProgressNotificationParams) {
		silence.Reset(timeout)
		if show != nil {
			show(model.Progress{Stage: fmt.Sprintf("%.120s", s.opts.Mask(progress(p)))})
		}
	})
	defer unwatch()
	params.SetProgressToken(token)
	answer, visits, err := exchange(ctx, session, params)
	if err == nil {
		s.callWorked()
		result, err := convert(answer, visits)
		return result, nil, err
	}
	refused := refusalIn(err)
	certain, err := s.failure(err)
	if !certain {
		select { // If the connection is ending, its reason says more.
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-time.After(2 * closeGrace):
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

// progressRouter takes reports of progress to the calls that they are about.
type progressRouter struct {
	mu    sync.Mutex
	calls map[string]func(*sdk.ProgressNotificationParams)
}

// watch passes a call's reports to heard, until unwatch has returned.
func (m *progressRouter) watch(heard func(*sdk.ProgressNotificationParams)) (token string, unwatch func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	token = rand.Text()
	m.calls[token] = heard
	return token, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.calls, token)
	}
}

func (m *progressRouter) report(p *sdk.ProgressNotificationParams) {
	if p == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if token, _ := p.ProgressToken.(string); m.calls[token] != nil {
		m.calls[token](p)
	}
}

// codeNeedsVisit is the error of a call that a person must first open a URL for.
const codeNeedsVisit = -32042

// maxErrorData bounds what an error shows of the details that came with it.
const maxErrorData = 4000

// visit is a page that a server wants a person to open.
type visit struct{ Message, URL string }

func (v visit) String() string {
	return fmt.Sprintf("the server asks the user to open %.2000q: %.500q", v.URL, v.Message)
}

// failure says why a call failed, and whether it may have run. The reason is certain unless a lost connection would say more.
func (s *server) failure(err error) (certain bool, _ error) {
	notRun := func(why any) error {
		return fmt.Errorf("the call was not run: the MCP server %q: %v", s.def.Name, why)
	}
	if refused := refusalIn(err); refused != nil {
		return true, notRun(refused)
	}
	answer, isAnswer := errors.AsType[*jsonrpc.Error](err)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if op, ok := errors.AsType[*net.OpError](failed); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
			return true, notRun(op)
		}
		err, isAnswer = failed.Err, false
	}
	if !isAnswer {
		return false, fmt.Errorf("the call may have partly run: the MCP server %q: %w", s.def.Name, err)
	}
	var data struct{ Elicitations []visit }
	if answer.Code == codeNeedsVisit && json.Unmarshal(answer.Data, &data) == nil && len(data.Elicitations) > 0 {
		lines := []string{answer.Message}
		for _, v := range data.Elicitations {
			lines = append(lines, v.String())
		}
		return true, notRun(strings.Join(append(lines, "Give the user the address, and call again once they have been there."), "\n"))
	}
	if details, _ := tool.DecodeJSON(answer.Data); details != nil {
		err = fmt.Errorf("%w: %.*s", err, maxErrorData, s.opts.Mask(string(tool.EncodeJSON(details))))
	}
	return true, fmt.Errorf("the MCP server %q: %w", s.def.Name, err)
}
