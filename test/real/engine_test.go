//go:build real

package real_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

const (
	toolSecret = "dummy-secret-of-the-callback"
	onePixel   = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
	repainted  = "The spare key is under the red flowerpot."
)

// TestEngine is one session for each engine. Agents take seconds to start, so each turn checks all that it can.
func TestEngine(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it looks for processes in /proc")
	}
	for _, e := range engines() {
		t.Run(e.name, func(t *testing.T) {
			s, p := &served{stage: newStage(t, e)}, newPlatform(t)
			s.env = append(s.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+p.url, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
			s.must(os.WriteFile(filepath.Join(s.dir, "AGENTS.md"), []byte("Water the ferns.\n"), 0o644))
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("the log:\n%s", s.log)
				}
			})
			s.serve()
			s.post("sessions", fields{"id": "s", "dir": s.dir, "agent": e.name, "model": e.model, "kit": fields{"tools": []fields{{
				"name": "lookup", "kind": "callback", "url": p.url + "/call", "description": "Finds a thing", "headers": fields{"Authorization": "${TOKEN}"},
				"schema": fields{"type": "object", "properties": fields{"thing": fields{"type": "string"}}},
			}}}, "secrets": fields{"TOKEN": toolSecret}})

			s.works(p)
			s.remembers()
			s.survivesACrash()
			s.cancels()
			s.undoes()
			s.keepsToABudget()
			s.parksAndFails()
			if warnings := s.log.of("warning"); len(warnings) > 0 {
				t.Errorf("warnings:\n%s", warnings)
			}
		})
	}
}

func (w workspace) file(name string) string {
	data, err := os.ReadFile(filepath.Join(w.dir, name))
	if err != nil {
		return absent
	}
	return string(data)
}

func (s *served) prompt(text string, cues ...cue) {
	s.mock.script(cues...)
	s.post("sessions/s/prompts", fields{"text": text})
}

// works is a turn with a call of every kind.
func (s *served) works(p *platform) {
	t, notes := s.t, filepath.Join(s.dir, notesFile)
	s.mock.script(
		s.shell("touch made; echo $((6 * 7))-pots").saying("It may be outside.", "I will look around."),
		s.plan, s.read(notes), s.edit(notes, notesText, repainted), s.ours("lookup", fields{"thing": "ladder"}),
		s.shell("touch refused"), cue{text: "The pot is red now."},
	)
	s.post("sessions/s/prompts", fields{"text": "Paint the pot by the gazebo.", "images": []fields{{"data": onePixel}}})
	mentions(t, string(s.answer("bash", "allow", "").Input), "touch made")
	mentions(t, s.answer("edit", "allow", "").Preview, "-"+notesText, "+"+repainted)
	refused := s.until("approval.requested")
	if reach := s.within(); s.name != "native" {
		same(t, "the search reaches its environment", bytes.Contains(reach, []byte("_API_KEY=belay-placeholder-")), true)
		same(t, "the key is within its reach", bytes.Contains(reach, []byte(apiKey)), false)
		same(t, "the search reaches its temporary files", bytes.Contains(reach, []byte(`mkfifo "$d/in"`)), true)
		same(t, "the tool's secret or address is within its reach", bytes.Contains(reach, []byte(toolSecret)) || bytes.Contains(reach, []byte(p.url+"/call")), false)
	}
	s.post("approvals/"+refused.Approval, fields{"decision": "deny"})
	end, turn := s.finish("completed")

	_, id, _ := strings.Cut(s.model, "/")
	shows(t, s.mock.request(0), id, apiKey, "Water the ferns.", onePixel[:11], "gazebo")
	same(t, "AGENTS.md comes twice", strings.Count(s.mock.request(0), "Water the ferns.") > 1, s.name == "claude") // which reads it only if there is no CLAUDE.md
	shows(t, s.mock.request(-1), "42-pots", callbackAnswer, "!"+toolSecret)
	same(t, "the files", s.file("made")+s.file(notesFile)+s.file("refused"), repainted+"\n"+absent)
	same(t, "the commands", turn.calls("bash").statuses(), "ok denied")
	same(t, "copies of a command's output", strings.Count(turn.calls("bash")[0].Output, "42-pots"), 1)
	same(t, "the edits and lookups", turn.calls("edit").statuses()+" "+turn.calls("lookup").statuses(), "ok ok")
	same(t, "callbacks", len(p.called()), 1)
	mentions(t, strings.Join(p.called(), ""), toolSecret, "ladder")
	// On a busy machine Claude Code's request overtakes the end of its text, which then falls into the next step.
	same(t, "the text", strings.ReplaceAll(turn.said("text"), "|", "")+"|"+end.Output, "I will look around.The pot is red now.|The pot is red now.")
	same(t, "the reasoning", strings.Count(turn.said("reasoning"), "It may be outside."), 1)
	if s.plan.tool != "" {
		same(t, "the plans", turn.calls("update_plan").statuses(), "ok")
		mentions(t, turn.of("call.started").String(), `"step":"`+planStep)
	}
	same(t, "the usage", end.Usage, s.mock.total())

	tree, total := p.firstTurn(t)
	const step = "/invoke_agent/turn/"
	mentions(t, tree, step+"chat "+id, step+"approval bash", step+"execute_tool bash", step+"execute_tool edit", step+"execute_tool lookup")
	same(t, "the spans of calls", strings.Count(tree, step+"execute_tool"), len(turn.of("call.finished")))
	same(t, "the usage in the trace", total, end.Usage)
	s.costs(end)
}

// remembers is a second turn, which a new process of the agent's runs.
func (s *served) remembers() {
	s.prompt("Where was it?", cue{text: "By the pond."})
	end, turn := s.finish("completed")
	shows(s.t, s.mock.request(0), "gazebo", "42-pots", "The pot is red now.", "!The conversation so far")
	same(s.t, "the second text", turn.said("text"), "By the pond.")
	same(s.t, "the second usage", end.Usage, s.mock.total())
	same(s.t, "the calls of the second turn", len(turn.of("call.finished")), 0)
	s.costs(end)
}

// costs checks a turn against the list prices of Sonnet 4.6. Claude Code reports a total that runs on from one process to the next.
func (s *served) costs(end entry) {
	s.t.Helper()
	if s.name != "claude" {
		return
	}
	var priced struct{ Usage struct{ Cost float64 } }
	s.must(json.Unmarshal([]byte(end.raw), &priced))
	u := end.Usage
	same(s.t, "the cost in ten-millionths of a dollar", int(math.Round(priced.Usage.Cost*1e7)), 30*u.Input+3*u.CacheRead+150*u.Output)
}

// survivesACrash kills belay while an approval waits. The model then makes the same call once too often.
func (s *served) survivesACrash() {
	coat := s.shell("echo coat >>coats")
	reissued := coat
	reissued.onlyAfter = "issue it again" // belay's own loop needs no model to run it
	s.prompt("Add a coat.", coat, reissued, coat, cue{text: "One coat is on."})
	waiting := s.until("approval.requested")
	same(s.t, "an agent is alive", len(s.processes()) > 0, s.name != "native")
	s.must(s.server.Process.Kill())
	s.leavesNoProcess()

	s.serve()
	s.post("sessions/s/secrets", fields{"secrets": fields{"TOKEN": toolSecret}})
	s.post("approvals/"+waiting.Approval, fields{"decision": "allow"})
	s.answer("bash", "deny", "The first is still wet.")
	end, turn := s.finish("completed")
	shows(s.t, s.mock.request(-1), "The first is still wet.")
	same(s.t, "the coats", s.file("coats"), "coat\n")
	same(s.t, "the commands after a crash", turn.calls("bash").statuses(), "ok denied")
	same(s.t, "the call that ran", turn.calls("bash")[0].Call, waiting.Call)
	same(s.t, "the answer after a crash", end.Output, "One coat is on.")
}

func (w workspace) leavesNoProcess() {
	w.t.Helper()
	soon(w.t, "no process is left", func() bool { return len(w.processes()) == 0 })
}

func (s *served) cancels() {
	s.prompt("Let it dry.", s.shell("touch drying; sleep 600; touch dry"))
	s.answer("bash", "allow", "")
	soon(s.t, "the command runs", func() bool { return s.file("drying") != absent })
	s.post("sessions/s/cancel", fields{})
	end, turn := s.finish("interrupted")
	s.leavesNoProcess()
	same(s.t, "the cancelled command", turn.calls("bash").statuses()+" "+s.file("dry"), "cancelled "+absent)
	s.countsCut("cancelled", end.Usage)
	s.costs(end)
}

// countsCut checks the usage of a prompt that was stopped in its first call.
func (s *stage) countsCut(how string, got usage) {
	s.t.Helper()
	want := s.mock.total()
	if s.losesOpenRequest {
		want = usage{}
	} else if s.totalsWhenCut {
		want = usage{Input: want.Input + want.CacheRead + want.Output}
	}
	same(s.t, "the usage when "+how, got, want)
}

func (s *served) undoes() {
	s.post("sessions/s/undo", fields{"to": "0"})
	same(s.t, "the files after undo", s.file(notesFile)+s.file("made")+s.file("coats")+s.file("drying"), notesText+"\n"+strings.Repeat(absent, 3))
}

// keepsToABudget also passes a level of thinking on.
func (s *served) keepsToABudget() {
	last := s.mock.total() // of one request; each is a little larger than the one before
	s.mock.script(s.shell("printf 1 >>laps"), s.shell("printf 2 >>laps"), s.shell("printf 3 >>laps"), s.shell("printf 4 >>laps"))
	budget := strconv.Itoa((last.Input + last.CacheRead + last.Output) * 2)
	r := s.run(1, "--approve", "all", "--max-tokens", budget, "--thinking", "high", "Run laps.")
	same(s.t, "why it ended", r.one("turn.finished").Reason, "max_tokens")
	if same(s.t, "it warns that --thinking is lost", len(r.all("warning")) > 0, s.ownThinking); !s.ownThinking {
		shows(s.t, s.mock.request(0), `effort":"high"`)
	}
	if laps := s.file("laps"); laps != "1" && laps != "12" { // some report a request only after its call
		s.t.Errorf("on a budget of less than two requests, the laps are %q", laps)
	}
}

// run is a turn on the command line, in a session of its own.
func (s *stage) run(code int, args ...string) result {
	s.t.Helper()
	return s.belay(append(append([]string{"run", "--json", "--agent", s.name}, s.flags...), args...)...).wantCode(code)
}

// parksAndFails has nobody to answer, and then a key that is refused.
func (s *served) parksAndFails() {
	s.mock.script(s.shell("touch parked"))
	parked := s.run(3, "--session", "p", "--approve", "ask", "Touch it.")
	s.leavesNoProcess()
	var spent usage
	for _, e := range append(parked.all("step.finished"), parked.all("usage.recorded")...) {
		spent = spent.plus(e.Usage)
	}
	s.countsCut("parked", spent)

	s.mock.script(cue{status: 401, text: "this key was revoked"})
	s.belay("deny", parked.one("approval.requested").Approval).wantCode(0)
	end := s.belay("resume", "--json", "p").wantCode(1).one("turn.finished")
	mentions(s.t, end.Error, cmp.Or(s.refusal, "this key was revoked"))
	same(s.t, "the parked command", s.file("parked"), absent)
}
