package state_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/testkit/spendtest"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func TestTheStateCountsWhatAFamilySpent(t *testing.T) {
	for seed := range uint64(spendtest.Seeds) {
		family := spendtest.New(seed, time.Unix(0, 0))
		var s state.State
		for _, e := range family.Log(family.Top) {
			if err := s.Apply(e); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		if !reflect.DeepEqual(s.Usage, family.Total) {
			t.Errorf("seed %d: got %+v, want %+v", seed, s.Usage, family.Total)
		}
	}
}

func TestACostWithNoTokensIsRecorded(t *testing.T) {
	var m machine
	for _, cmd := range []state.Command{
		session.Configured{Settings: session.Settings{Dir: "/work", Agent: "a"}},
		state.Begin{Prompt: "Go."},
		session.UsageRecorded{For: "agent", Usage: model.Usage{Cost: new(0.5)}},
	} {
		if err := m.do(t, cmd); err != nil {
			t.Fatal(err)
		}
	}
	if cost := m.Usage.Cost; cost == nil || *cost != 0.5 {
		t.Errorf("the session's usage is %+v", m.Usage)
	}
}
