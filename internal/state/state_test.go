package state_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// machine is a session with its log in memory, as JSON.
type machine struct {
	state.State
	log []string
	now time.Time
}

func (m *machine) do(t rapid.TB, cmd state.Command) error {
	bodies, err := m.Decide(cmd, m.now)
	for _, body := range bodies {
		line, err := json.Marshal(session.Event{Session: "s", Seq: m.Seq + 1, Time: m.now, Body: body})
		var e session.Event
		if err == nil {
			err = json.Unmarshal(line, &e)
		}
		if err == nil {
			err = m.Apply(e)
		}
		if err != nil {
			t.Fatalf("%#v: %v", body, err)
		}
		m.log = append(m.log, string(line))
	}
	return err
}

// anyCommand draws commands with no regard for whether they make sense now.
func anyCommand(t *rapid.T, s state.State) state.Command {
	text := func() string { return rapid.SampledFrom([]string{"", " \n", "text", "\xff<"}).Draw(t, "text") }
	call := state.Call{ID: "none"}
	if len(s.Turn.Calls) > 0 {
		call = rapid.SampledFrom(s.Turn.Calls).Draw(t, "call")
	}
	partial := state.Partial{Text: text(), Reasoning: text(), Outputs: map[string]string{call.ID: text()}}
	step := session.StepFinished{Stop: rapid.SampledFrom([]model.Stop{"", "", "", model.StopLength}).Draw(t, "stop")}
	for range rapid.IntRange(0, 3).Draw(t, "parts") {
		step.Parts = append(step.Parts, rapid.SampledFrom([]model.Part{
			{Kind: model.Text, Text: text()}, {Kind: model.Reasoning, Text: text()},
			{Kind: model.Call, Tool: "t", Text: "{}"}, {Kind: model.Call, Call: "same", Tool: "t", Text: `{"a":`},
		}).Draw(t, "part"))
	}
	answer := session.Answer{Decision: rapid.SampledFrom([]session.Decision{session.Allow, session.Deny}).Draw(t, "decision")}
	if call.Request != nil {
		answer.Approval = call.Request.Approval
	}
	return rapid.SampledFrom([]state.Command{
		state.Begin{Prompt: "go"}, state.Begin{Prompt: text()}, step, step, answer,
		session.InputQueued{Text: text(), Delivery: rapid.SampledFrom([]session.Delivery{session.NextTurn, session.NextStep, session.Now}).Draw(t, "delivery")},
		session.InputDelivered{}, state.Redirect{Partial: partial},
		session.InstructionsLoaded{Text: text()}, session.BackgroundEnded{},
		session.ToolsNoted{Server: "s", Note: text()}, session.ToolsLoaded{Tools: []string{text()}},
		session.ApprovalRequested{Approval: fmt.Sprint("ap", s.Seq), Call: call.ID},
		session.CallStarted{Call: call.ID, ReadOnly: rapid.Bool().Draw(t, "read-only")},
		session.CallFinished{Call: call.ID, Status: session.OK, Output: text(), Background: rapid.Bool().Draw(t, "background")},
		session.ContextCompacted{FirstKept: int64(rapid.IntRange(1, int(s.Seq)+2).Draw(t, "first kept")), Summary: "summary"},
		session.CompactionRequested{}, session.ModelSwitched{Model: "other"},
		state.Park{Seq: s.Seq}, state.Resume{Partial: partial}, session.CancelRequested{},
		state.End{Outcome: rapid.SampledFrom([]session.Outcome{session.Completed, session.Interrupted, session.Failed}).Draw(t, "outcome"), Partial: partial},
	}).Draw(t, "command")
}

func TestNoCommandsMakeAnInvalidConversation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m machine
		for range 80 {
			before := m.State
			frozen := fields(before)
			cmd := anyCommand(t, before)
			_, compacts := cmd.(session.ContextCompacted)
			_ = m.do(t, cmd)
			if data, _ := m.Snapshot(); data != nil {
				if restored, err := state.Restore(data); err != nil || !reflect.DeepEqual(restored, m.State) {
					t.Fatalf("a snapshot gave %+v, %v, and not %+v", restored, err, m.State)
				}
			}
			if fields(before) != frozen {
				t.Fatal("a copy of the state changed")
			}
			if n := len(before.Messages); n > 0 && !compacts && (!reflect.DeepEqual(m.Messages[:n], before.Messages) || m.System != before.System) {
				t.Fatal("the context did not only grow")
			}
			if err := valid(m.State); err != nil {
				t.Fatalf("%v:\n%s", err, strings.Join(m.log, "\n"))
			}
		}
	})
}

func TestAnAgentsCallsJoinTheOpenStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m machine
		m.Settings.Agent = "guest"
		for range 80 {
			before := m.State
			frozen, cmd := fields(before), anyCommand(t, before)
			step, isStep := cmd.(session.StepFinished)
			if isStep && len(before.Turn.Calls) > 0 && step.Stop != "" {
				continue // its host settles the open calls before its last word
			}
			if err := m.do(t, cmd); isStep && err == nil {
				joins := len(before.Turn.Calls) > 0
				sameStep := joins && (!before.Turn.StepIsOver() || len(m.Turn.Calls) == len(before.Turn.Calls))
				if sameStep != (m.Turn.Steps == before.Turn.Steps) || joins && len(m.Messages) != len(before.Messages) ||
					joins != strings.Contains(m.log[before.Seq], `"continues":true`) {
					t.Fatalf("with calls open (%v), a step gave %s", joins, m.log[before.Seq])
				}
			}
			if fields(before) != frozen {
				t.Fatal("a copy of the state changed")
			} else if err := valid(m.State); err != nil {
				t.Fatalf("%v:\n%s", err, strings.Join(m.log, "\n"))
			}
		}
	})
}

func fields(s state.State) string {
	data, _ := json.Marshal(s)
	return string(data)
}

// valid checks what model.Request promises, whenever the model could be asked.
func valid(s state.State) error {
	var open []string
	ids := map[string]bool{}
	for i, m := range s.Messages {
		var answered []string
		for _, r := range m.Results {
			if answered = append(answered, r.Call); strings.TrimSpace(r.Output) == "" {
				return fmt.Errorf("message %d has a blank result", i)
			}
		}
		if !reflect.DeepEqual(answered, open) || len(m.Parts)+len(m.Results) == 0 || i == 0 && m.Role != model.RoleUser {
			return fmt.Errorf("message %d (%s) answers %v of %v", i, m.Role, answered, open)
		}
		open = nil
		for _, p := range m.Parts {
			if p.Kind == model.Text && strings.TrimSpace(p.Text) == "" {
				return fmt.Errorf("message %d has blank text", i)
			}
			if p.Kind == model.Call {
				if p.Call == "" || ids[p.Call] || !json.Valid(p.Input) {
					return fmt.Errorf("message %d has the bad call %+v", i, p)
				}
				ids[p.Call], open = true, append(open, p.Call)
			}
		}
	}
	switch t := s.Turn; {
	case !t.Open && (len(open) > 0 || len(s.Pending()) > 0):
		return fmt.Errorf("the turn ended with %v open", open)
	case t.Open && t.Stop == "" && len(open) == 0 && s.Messages[len(s.Messages)-1].Role == model.RoleAssistant:
		return fmt.Errorf("the next request would end with the assistant")
	}
	return nil
}

func TestThreeCrashesWithoutProgressFail(t *testing.T) {
	var m machine
	step := session.StepFinished{Parts: []model.Part{{Kind: model.Call, Tool: "t"}}}
	crashInACall := func() {
		for _, cmd := range []func() state.Command{
			func() state.Command { return step },
			func() state.Command { return session.CallStarted{Call: m.Turn.Calls[0].ID} },
			func() state.Command { return state.Resume{} },
		} {
			if err := m.do(t, cmd()); err != nil {
				t.Fatal(err)
			}
		}
	}
	_ = m.do(t, state.Begin{Prompt: "go"})
	crashInACall()
	crashInACall()
	_ = m.do(t, step)
	_ = m.do(t, session.CallFinished{Call: m.Turn.Calls[0].ID, Status: session.OK}) // progress
	crashInACall()
	crashInACall()
	if !m.Turn.Open {
		t.Fatal("the turn ended although it had made progress")
	}
	crashInACall()
	if r := m.Turn.Result; r.Outcome != session.Failed || r.Reason != session.ReasonCrashed {
		t.Errorf("got %+v, want a failure for crashing", r)
	}
}

func TestEventOfALaterVersionSurvivesAndIsNotApplied(t *testing.T) {
	const line = `{"type":"later.thing","session":"s","seq":1,"time":"2026-01-02T03:04:05Z","a":[1]}`
	var e session.Event
	if err := json.Unmarshal([]byte(line), &e); err != nil {
		t.Fatal(err)
	}
	if got, _ := json.Marshal(e); string(got) != line || new(state.State).Apply(e) == nil {
		t.Errorf("got %s, or applied it", got)
	}
}

// Programs are built on these names.
func TestPublicForm(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for want, update := range map[string]session.Update{
		`{"type":"turn.started","session":"s","seq":1,"time":"2026-01-02T03:04:05Z","turn":1,"prompt":"p"}`: session.Event{
			Session: "s", Seq: 1, Time: at, Body: session.TurnStarted{Turn: 1, Prompt: "p"}},
		`{"type":"turn.finished","session":"s","seq":9,"time":"2026-01-02T03:04:05Z","turn":1,"outcome":"completed","reason":"done","output":"",` +
			`"usage":{"input":0,"output":0,"cache_read":0,"cache_write":0,"cost":null},"session_usage":{"input":0,"output":0,"cache_read":0,"cache_write":0,"cost":null}}`: session.Event{
			Session: "s", Seq: 9, Time: at, Body: session.TurnFinished{Turn: 1, Outcome: session.Completed, Reason: session.ReasonDone}},
		`{"type":"delta","session":"s","kind":"text","phase":"delta","part":0,"text":"x"}`: session.Delta{
			Session: "s", Kind: session.DeltaText, Phase: session.PhaseDelta, Text: "x"},
	} {
		if got, err := json.Marshal(update); string(got) != want {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
}
