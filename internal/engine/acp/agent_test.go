package acp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/engine/acp"
	"github.com/belay/belay/internal/guard/keyrelay"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/testkit/turntest"
	"github.com/belay/belay/model"
)

// story is a session in mode ask whose turns are run by an agent in this process.
type story struct {
	*turntest.Session
	t *testing.T

	// script has what the agent does with each prompt, across all of its processes. Each returns a stop reason.
	script  []func(*fakeAgent) string
	mu      sync.Mutex
	prompts []string
}

// host runs a test on a fake clock.
func host(t *testing.T, test func(*testing.T, *story)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &story{Session: turntest.New(t), t: t}
		s.Settings.Agent = "fake"
		s.Parts.Patience.Limit = 10 * time.Minute
		s.Parts.Engine = &acp.Engine{
			Profile: agent.Find("fake", []string{"fake"}), KeyRelay: &keyrelay.Relay{}, Sandbox: fakeSandbox{s.Parts.Sandbox, s},
			Prepare: func() error { return nil }, Price: func(_ string, u model.Usage) model.Usage { return u },
		}
		test(t, s)
	})
}

func (s *story) onPrompt(act func(*fakeAgent) (stopReason string)) { s.script = append(s.script, act) }

// thenAnswer has the agent answer its next prompt.
func (s *story) thenAnswer() { s.onPrompt(func(a *fakeAgent) string { return a.answer("Done.") }) }

func (s *story) wantLastPrompt(part string) {
	s.t.Helper()
	if last := s.prompts[len(s.prompts)-1]; !strings.Contains(last, part) {
		s.t.Errorf("the agent's last prompt lacks %q:\n%s", part, last)
	}
}

// fakeSandbox starts a goroutine in place of each process.
type fakeSandbox struct {
	sandbox.Sandbox
	story *story
}

type fakeProcess struct {
	context.Context
	stop func()
}

func (p fakeProcess) Stop() { p.stop() }

func (p fakeProcess) Wait() (sandbox.Exit, error) {
	<-p.Done()
	return sandbox.Exit{}, nil
}

func (f fakeSandbox) Start(_ context.Context, cmd sandbox.Command) (sandbox.Process, error) {
	life, exit := context.WithCancel(context.Background())
	if isScratchHelper := cmd.Input == nil; isScratchHelper {
		go fmt.Fprintln(cmd.Output, "/scratch")
		return fakeProcess{life, exit}, nil
	}
	a := &fakeAgent{story: f.story, exit: exit, ready: make(chan struct{})}
	a.cancelled, a.cancel = context.WithCancel(life)
	a.conn = sdk.NewConnection(a.handle, cmd.Output, cmd.Input)
	a.conn.SetLogger(slog.New(slog.DiscardHandler))
	close(a.ready)
	go func() {
		<-a.conn.Done()
		exit()
	}()
	return fakeProcess{life, exit}, nil
}

// fakeAgent is one process of the agent.
type fakeAgent struct {
	*story
	conn      *sdk.Connection
	ready     chan struct{}
	cancelled context.Context
	cancel    func()
	exit      func()
}

type object = map[string]any

func (a *fakeAgent) handle(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	<-a.ready
	switch method {
	case "initialize":
		return object{"protocolVersion": sdk.ProtocolVersionNumber, "agentCapabilities": object{"loadSession": true}}, nil
	case "session/cancel":
		a.cancel()
	case "session/prompt":
		var request struct{ Prompt []struct{ Text string } }
		if err := json.Unmarshal(params, &request); err != nil {
			return nil, sdk.NewInvalidParams(err.Error())
		}
		act := func(*fakeAgent) string { return "the script has run out" }
		a.mu.Lock()
		if n := len(a.prompts); n < len(a.script) {
			act = a.script[n]
		}
		a.prompts = append(a.prompts, request.Prompt[0].Text)
		a.mu.Unlock()
		return object{"stopReason": act(a)}, nil
	}
	return object{"sessionId": "one"}, nil
}

func (a *fakeAgent) update(kind string, fields object) {
	fields["sessionUpdate"] = kind
	if err := a.conn.SendNotification(context.Background(), "session/update", object{"sessionId": "one", "update": fields}); err != nil {
		a.t.Error(err)
	}
}

func (a *fakeAgent) say(text string) {
	a.update("agent_message_chunk", object{"content": object{"type": "text", "text": text}})
}

func (a *fakeAgent) answer(text string) (stopReason string) {
	a.say(text)
	return "end_turn"
}

// hang works until the prompt is cancelled.
func (a *fakeAgent) hang() (stopReason string) {
	<-a.cancelled.Done()
	return "cancelled"
}

func command(script string) object {
	return object{"toolCallId": script, "kind": "execute", "rawInput": object{"command": script}}
}

// mayRun asks for permission to run a command.
func (a *fakeAgent) mayRun(script string) bool {
	options := []object{{"optionId": "yes", "name": "Yes", "kind": "allow_once"}, {"optionId": "no", "name": "No", "kind": "reject_once"}}
	type response struct{ Outcome struct{ OptionID string } }
	r, err := sdk.SendRequest[response](a.conn, context.Background(), "session/request_permission", object{"sessionId": "one", "toolCall": command(script), "options": options})
	return err == nil && r.Outcome.OptionID == "yes"
}

func (a *fakeAgent) reportRun(script string) {
	report := command(script)
	report["status"] = "completed"
	report["content"] = []object{{"type": "content", "content": object{"type": "text", "text": "ran"}}}
	a.update("tool_call_update", report)
}

// deploy asks to run a command, runs it if it may, and says how that went.
func deploy(a *fakeAgent) (stopReason string) {
	switch {
	case a.mayRun("deploy"):
		a.reportRun("deploy")
		return a.answer("Deployed.")
	case a.cancelled.Err() != nil:
		return "cancelled"
	}
	return a.answer("I may not.")
}
