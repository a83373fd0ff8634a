package settings

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/session"
)

func TestEveryFieldHasOneRow(t *testing.T) {
	var l Layer
	for _, v := range []reflect.Value{reflect.ValueOf(&l.Settings).Elem(), reflect.ValueOf(&l.Local).Elem()} {
		for i := range v.NumField() {
			field := v.Type().Field(i)
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if slices.Contains([]string{"served", "kit", "parent"}, key) { // belay sets these itself.
				continue
			}
			rows := slices.DeleteFunc(slices.Clone(Table), func(s *Setting) bool { return s.field == nil || s.field(&l) != v.Field(i).Addr().Interface() })
			if len(rows) != 1 || rows[0].Key != key {
				t.Errorf("the field %s needs one row in Table, with the Key %q", field.Name, key)
			}
		}
	}
}

func TestEveryRowIsWhole(t *testing.T) {
	for _, s := range Table {
		name := s.Key + s.File
		switch {
		case s.Help == "" && (s.Flag != "" || s.Doc == ""):
			t.Errorf("%s needs Help for its flag, or else Doc", name)
		case s.Key == "" && (s.Flag != "" || s.Request):
			t.Errorf("%s can be asked for, so it needs a Key and a field in session.Settings", name)
		case s.Project == IfStricter && s.field != nil && s.Stricter == 0:
			t.Errorf("%s must say which value is stricter", name)
		case s.Initial != "" && s.parse(&Layer{}, s.Initial) != nil:
			t.Errorf("%s has an Initial that config.toml could not hold", name)
		}
	}
}

// Each setting is given a value in a lower layer, and then a zero in each way that a source has.
func TestAZeroIsAValue(t *testing.T) {
	for _, s := range Table {
		if s.Flag == "" {
			continue
		}
		var lower Layer
		value, zero := "7", "0"
		switch s.Get(&lower).(type) {
		case bool:
			value, zero = "true", "false"
		case string, []string:
			zero = ""
		}
		if s.unit == milliseconds {
			value = "7s"
		}
		var flagged Layer
		if err := errors.Join(s.SetFlag(&lower, value), s.SetFlag(&flagged, zero)); err != nil {
			t.Fatal(s.Key, err)
		}
		if got := (Layer{}).Over(lower); !s.Same(&got, &lower) {
			t.Errorf("%s: a layer that leaves it out changed it to %v", s.Key, s.Get(&got))
		}
		if slices.Contains([]string{"allow", "ask", "deny"}, s.Key) {
			if flagged.Check("flags") == nil {
				t.Errorf("--%s took an empty rule", s.Flag)
			}
			continue
		}
		logged, _ := json.Marshal(flagged.Object())
		sent, _ := json.Marshal(flagged.Request())
		fromLog, logErr := FromLog(logged)
		fromRequest, requestErr := FromRequest(sent)
		if err := errors.Join(logErr, requestErr); err != nil {
			t.Fatal(s.Key, err)
		}
		needsText := slices.Contains([]string{"dir", "base_url", "agent", "model", "approve", "sandbox"}, s.Key)
		for source, upper := range map[string]Layer{"flag": flagged, "log": fromLog, "request": fromRequest} {
			wantZero := !needsText && (s.Request || source != "request")
			if got := upper.Over(lower); s.isZero(&got) != wantZero {
				t.Errorf("%s: a zero from a %s gave %v; a row with nonEmpty belongs in needsText, and no other does", s.Key, source, s.Get(&got))
			}
		}
	}
}

func TestNoLayerTakesRulesAway(t *testing.T) {
	upper, err := FromRequest([]byte(`{"deny": [], "ask": ["b"]}`))
	got := upper.Over(Of(session.Settings{Deny: []string{"x"}, Ask: []string{"c"}}))
	if err != nil || !slices.Equal(got.Deny, []string{"x"}) || !slices.Equal(got.Ask, []string{"b", "c"}) {
		t.Errorf("got %+v, %v", got.Settings, err)
	}
}

func TestASubagentInheritsNoBudgetOrSchema(t *testing.T) {
	kept := session.Settings{Dir: "/w", Model: "p/m", Served: "api", Kit: []byte("{}"), AskUser: true, Deny: []string{"x"}, ApprovalTimeoutMS: 5}
	parent := kept
	parent.MaxSteps, parent.MaxTokens, parent.MaxCost, parent.TimeoutMS, parent.OutputSchema = 1, 2, 3, 4, "{}"
	if got := ForSubagent(parent); !reflect.DeepEqual(got, kept) {
		t.Errorf("got %+v", got)
	}
}
