package state

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var update = flag.Bool("update", false, "rewrite the output in testdata")

// TestScripts runs the stories in testdata. A line that starts with "#" is a comment, and one that
// starts with ">" is an instruction. The indented lines are its output, which -update rewrites.
//
//	> NAME {JSON}   gives the machine a command, and prints its events or its refusal
//	> log NAME {JSON}   appends an event that no command causes, as a fork or an import does
//	> wait 1h       moves the clock on
//	> mark          remembers the state, as the conversation that a later FinishUndo goes back to
//	> context       prints what the model would be sent
//	> show A B.C    prints fields of the state, or the results of its methods
func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			script, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			s := story{t: t, now: time.Date(2027, 1, 1, 9, 0, 0, 0, time.UTC)}
			got := s.run(string(script))
			if *update {
				s.must(os.WriteFile(path, []byte(got), 0o644))
			} else if got != string(script) {
				t.Errorf("the output differs; if that is meant, run this test with -update:\n%s", got)
			}
		})
	}
}

type story struct {
	t      *testing.T
	state  State
	marked *State
	now    time.Time
	out    strings.Builder
}

func (s *story) run(script string) string {
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "  ") {
			continue
		}
		s.out.WriteString(line)
		if instruction, ok := strings.CutPrefix(strings.TrimSpace(line), "> "); ok {
			s.follow(instruction)
		}
	}
	return s.out.String()
}

func (s *story) follow(instruction string) {
	switch verb, rest, _ := strings.Cut(instruction, " "); verb {
	case "wait":
		d, err := time.ParseDuration(rest)
		s.must(err)
		s.now = s.now.Add(d)
	case "mark":
		s.marked = new(s.state)
	case "context":
		s.printContext()
	case "show":
		for _, path := range strings.Fields(rest) {
			s.print("%s = %s", path, brief(s.lookUp(path)))
		}
	case "log":
		s.append(s.parse(rest).(session.Body))
	default:
		s.command(s.parse(instruction))
	}
}

func (s *story) parse(text string) Command {
	name, fields, _ := strings.Cut(text, " ")
	for typ := range rules {
		if typ.Name() != name {
			continue
		}
		value := reflect.New(typ)
		if fields != "" {
			decoder := json.NewDecoder(strings.NewReader(fields))
			decoder.DisallowUnknownFields()
			s.must(decoder.Decode(value.Interface()))
		}
		return value.Elem().Interface()
	}
	s.t.Fatalf("there is no rule for %s", name)
	return nil
}

func (s *story) command(cmd Command) {
	if finish, ok := cmd.(FinishUndo); ok {
		finish.Conversation = s.marked
		cmd = finish
	}
	events, err := s.state.Decide(cmd, s.now)
	switch {
	case err != nil:
		s.print("refused: %v", err)
	case len(events) == 0:
		s.print("nothing happens")
	}
	for _, body := range events {
		s.append(body)
	}
}

// append applies an event as it would be read back from the log.
func (s *story) append(body session.Body) {
	data, err := session.Event{Seq: s.state.Seq + 1, Time: s.now, Body: body}.MarshalJSON()
	s.must(err)
	var e session.Event
	s.must(json.Unmarshal(data, &e))
	s.must(s.state.Apply(e))
	s.print("%d %s %s", e.Seq, body.Type(), strings.TrimSuffix(strings.TrimPrefix(brief(e.Body), "{"), "}"))
}

func (s *story) lookUp(path string) any {
	value := reflect.ValueOf(&s.state)
	if method := value.MethodByName(path); method.IsValid() {
		return method.Call(nil)[0].Interface()
	}
	for _, name := range strings.Split(path, ".") {
		value = reflect.Indirect(value).FieldByName(name)
	}
	return value.Interface()
}

func (s *story) printContext() {
	if s.state.System != "" {
		s.print("system: %q", s.state.System)
	}
	for _, m := range s.state.Messages {
		for _, p := range m.Parts {
			switch p.Kind {
			case model.Call:
				s.print("%s: calls %s %s as %s", m.Role, p.Tool, p.Input, p.Call)
			case model.Reasoning:
				s.print("%s: thinks %q", m.Role, p.Text)
			default:
				s.print("%s: %q%s", m.Role, p.Text, strings.Repeat(" +image", len(m.Images)))
			}
		}
		for _, r := range m.Results {
			s.print("%s: %s gave %q%s", m.Role, r.Call, r.Output, strings.Repeat(" +image", len(r.Images))+strings.Repeat(" +document", len(r.Documents)))
		}
	}
}

func (s *story) print(format string, args ...any) {
	s.out.WriteString("  " + strings.TrimSpace(fmt.Sprintf(format, args...)) + "\n")
}

func (s *story) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v, after:\n%s", err, s.out.String())
	}
}

// brief writes a value as JSON would have it, but without the fields that are empty.
func brief(v any) string {
	data, _ := json.Marshal(v)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	_ = decoder.Decode(&tree)
	return briefTree(tree)
}

func briefTree(tree any) string {
	var parts []string
	switch tree := tree.(type) {
	case map[string]any:
		empty := []string{"{}", "[]", `""`, "0", "false", "<nil>", `"0001-01-01T00:00:00Z"`}
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			if text := briefTree(tree[key]); !slices.Contains(empty, text) {
				parts = append(parts, key+"="+text)
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, item := range tree {
			parts = append(parts, briefTree(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case string:
		return fmt.Sprintf("%q", tree)
	}
	return fmt.Sprint(tree)
}

func TestSessionAndTheMachineKnowTheSameEvents(t *testing.T) {
	decoders, err := os.ReadFile("../../session/decoders.go")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(decoders)) {
		if quoted := strings.Split(line, `"`); len(quoted) == 3 && bodies[quoted[1]] == nil {
			t.Errorf("the event %s has no rule in this package", quoted[1])
		}
	}
}
