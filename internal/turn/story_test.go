package turn_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/engine/native"
	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testkit/turntest"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// story is a session in mode ask that runs belay's own loop. Its tool "read" runs unasked, and its tool "write" needs approval.
type story struct {
	*turntest.Session
	began  time.Time
	writes atomic.Int32
}

// tell runs a test on a fake clock, with a model that gives some replies in order.
func tell(t *testing.T, replies []belaytest.Reply, test func(*testing.T, *story)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &story{Session: turntest.New(t), began: time.Now()}
		s.Parts.Engine = loop(belaytest.Script(replies...))
		s.addTool("read", true, func(context.Context, tool.Call) (string, error) { return "text", nil })
		s.addTool("write", false, func(context.Context, tool.Call) (string, error) {
			s.writes.Add(1)
			return "written", nil
		})
		test(t, s)
	})
}

func loop(m model.Model) *native.Loop {
	return &native.Loop{Models: []native.Choice{{Name: "m", Model: m, Price: func(u model.Usage) model.Usage { return u }}}}
}

// calling is a script in which the model calls some tools in one reply, and then answers.
func calling(tools ...string) []belaytest.Reply {
	var reply belaytest.Reply
	for _, name := range tools {
		reply = reply.Call(name, struct{}{})
	}
	return []belaytest.Reply{reply, belaytest.Say("Done.")}
}

func (s *story) addTool(name string, readOnly bool, run func(context.Context, tool.Call) (string, error)) {
	action := tool.Action{Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
		text, err := run(ctx, call)
		return tool.Result{Text: text}, err
	}}
	s.Parts.Tools = append(s.Parts.Tools, tool.Tool{
		Tool: model.Tool{Name: name, Schema: json.RawMessage(`{"type":"object"}`)}, ReadOnly: readOnly,
		Prepare: func(json.RawMessage) (tool.Action, error) { return action, nil },
	})
}

// addSlowTool adds a tool that prints a line and then takes an hour.
func (s *story) addSlowTool(name string, readOnly bool) {
	s.addTool(name, readOnly, func(ctx context.Context, call tool.Call) (string, error) {
		fmt.Fprintln(call.Output, "working")
		select {
		case <-time.After(time.Hour):
			return "finished", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
}

func (s *story) addHook(on session.HookPoint, say func(session.HookInput) session.HookOutcome) {
	s.Parts.Hooks = append(s.Parts.Hooks, hook.Hook{Name: string(on), On: on, Run: func(_ context.Context, in session.HookInput) (session.HookOutcome, error) {
		return say(in), nil
	}})
}

func (s *story) allowAll() { s.Parts.Policy.Mode = policy.ModeAll }

func (s *story) inAMinute(cmd state.Command) { time.AfterFunc(time.Minute, func() { s.Do(cmd) }) }

func neverAnswers(ctx context.Context, _ turn.Question) (session.Answer, error) {
	<-ctx.Done()
	return session.Answer{}, ctx.Err()
}

// faultyStore fails the writes that a function picks, and all reads of snapshots.
type faultyStore struct {
	store.Store
	fails func(store.Batch) bool
}

var errDisk = errors.New("the disk is full")

func (f faultyStore) Append(ctx context.Context, b store.Batch) error {
	if f.fails(b) {
		return errDisk
	}
	return f.Store.Append(ctx, b)
}

func (faultyStore) Snapshot(context.Context, string) ([]byte, error) { return nil, errDisk }

// crashBefore runs a prompt with an owner that dies just before it would log an event of a type.
func (s *story) crashBefore(t *testing.T, event session.Body) {
	t.Helper()
	healthy := s.Store
	var isDead atomic.Bool
	s.Store = faultyStore{healthy, func(b store.Batch) bool {
		if slices.ContainsFunc(b.Records, func(r store.Record) bool { return r.Event.Body.Type() == event.Type() }) {
			isDead.Store(true)
		}
		return isDead.Load()
	}}
	_, err := s.Try("Go.")
	equal(t, errors.Is(err, errDisk), true)
	s.Store = healthy
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
