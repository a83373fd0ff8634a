package test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAPlainPromptDoesNotInheritTheOutputSchema(t *testing.T) {
	w := newWorld(t, calls(held()), say(`{"n":1}`), say("plain words"))
	s := w.serveAPI("all")
	s.create(args{})
	w.write("schema.json", `{"type":"object"}`)
	following := w.start(run("all", "--server", s.url, "--output-schema", "schema.json", "first")...)
	w.awaitHeld()
	w.has(s.prompt("second"), `"queued":true`)
	w.write("go", "")
	f := s.follow("")
	w.equal("the first answer", f.until("turn.finished").Output, `{"n":1}`)
	second := f.until("turn.finished")
	w.equal("the second turn", second.Outcome+" "+second.Output, "completed plain words")
	w.has(following.wait(0).stdout, "plain words")
}

func TestAPromptQueuedBehindARunDoesNotInheritItsOutputSchema(t *testing.T) {
	w := newWorld(t, calls(held()), say(`{"n":1}`), say("plain words"))
	w.write("schema.json", `{"type":"object"}`)
	first := w.start(run("all", "--output-schema", "schema.json", "--max-steps", "7", "first")...)
	w.awaitHeld()
	w.belay(0, "queue", "s", "second")
	w.write("go", "")
	w.has(first.wait(0).stdout, "plain words")
	w.equal("turns with the run's budget", strings.Count(w.belay(0, "log", "s", "--json").stdout, `"max_steps":7,"asked"`), 2)
}

func TestASchemaGivenAtCreationHoldsUnlessAPromptHasItsOwn(t *testing.T) {
	w := newWorld(t, say("free"), say(`{"n":1}`))
	s := w.serveAPI("all")
	s.create(args{"output_schema": args{"type": "object"}})
	f := s.follow("")
	s.do(202, "POST /v1/sessions/s/prompts", args{"text": "first", "settings": args{"output_schema": nil}})
	w.equal("the turn with no schema", f.until("turn.finished").Outcome, "completed")
	w.lacks(w.seen(), "JSON Schema")
	s.prompt("second")
	f.until("turn.finished")
	w.has(w.seen(), "JSON Schema")
}

func TestALowerLimitHoldsForParkedAndQueuedTurnsAndIsLogged(t *testing.T) {
	w := newWorld(t, calls(write("a", "x")), calls(use("read", args{"path": "a"})), say("never reached"))
	w.configure("[models.'openai/test']\ninput = 1000000\noutput = 1000000\n") // Each token costs a dollar.
	s := w.serveAPI("ask", "--max-cost", "900000")
	s.create(args{"max_cost": 800000})
	s.prompt("first")
	parked := s.follow("")
	asked := parked.until("approval.requested")
	parked.until("turn.parked")
	w.has(s.prompt("second"), `"queued":true`)
	s.kill()

	s = w.serveAPI("ask", "--max-cost", "2")
	s.do(200, "POST /v1/approvals/"+asked.Approval, args{"decision": "allow"})
	f := s.follow("")
	w.equal("why the parked turn ended", f.until("turn.finished").Reason, "max_cost")
	w.equal("why the queued turn ended", f.until("turn.finished").Reason, "max_cost")
	w.has(s.do(200, "GET /v1/sessions/s/log", nil), `"max_cost":2,"asked":{"max_cost":800000}`)
}

func TestARequestTurnsQuestionsAndFallbacksOff(t *testing.T) {
	w := newWorld(t, say("one"), say("two"), say("three"))
	s := w.serveAPI("ask", "--fallback", "openai/spare")
	s.create(args{"ask_user": true})
	f := s.follow("")
	for i, settings := range []args{{}, {"ask_user": false, "fallback": []string{}}, {}} {
		s.do(202, "POST /v1/sessions/s/prompts", args{"text": "go", "settings": settings})
		f.until("turn.finished")
		w.equal("the model may ask", strings.Contains(strings.Join(w.lastRequest().Tools, " "), "ask_user"), i == 0)
		w.equal("the session has a fallback", strings.Contains(s.do(200, "GET /v1/sessions/s", nil), "openai/spare"), i == 0)
	}
}

func TestAZeroInAFlagReachesTheServer(t *testing.T) {
	w := newWorld(t, say("one"), say("two"))
	s := w.serveAPI("ask")
	w.belay(0, run("ask", "--server", s.url, "--ask-user", "--max-steps", "4", "go")...)
	w.has(s.do(200, "GET /v1/sessions/s", nil), `"ask_user":true`, `"max_steps":4`)
	w.belay(0, run("ask", "--server", s.url, "--ask-user=false", "--max-steps", "0", "go")...)
	w.lacks(s.do(200, "GET /v1/sessions/s", nil), "ask_user", "max_steps")
}

func TestAnImportedQuestionIsAskedAgain(t *testing.T) {
	w := newWorld(t, calls(use("ask_user", args{"question": "Which way?"})), say("done"))
	bundle := filepath.Join(t.TempDir(), "s.belay")
	w.belay(3, run("all", "--ask-user", "go")...)
	w.belay(0, "export", "s", "-o", bundle)
	w.env["BELAY_HOME"] = t.TempDir()
	w.belay(0, "import", bundle)
	w.has(w.belay(3, "resume", "s").stderr, "Which way?")
	w.belay(0, "answer", w.approval(), "left")
	w.equal("the answer", w.belay(0, "resume", "s").stdout, "done\n")
	w.has(w.seen(), "tool: left")
}

func TestAPromptWhoseZerosChangeNothingIsQueued(t *testing.T) {
	w := newWorld(t, calls(held()), say("one"), say("two"))
	s := w.serveAPI("all", "--max-steps", "9")
	s.create(args{"max_tokens": 900000})
	s.prompt("first")
	w.awaitHeld()
	zeros := args{"model": "", "thinking": "", "ask_user": false, "max_steps": 0, "max_cost": 0, "deny": []string{}, "skills": nil}
	w.has(s.do(202, "POST /v1/sessions/s/prompts", args{"text": "second", "settings": zeros}), `"queued":true`)
	s.do(409, "POST /v1/sessions/s/prompts", args{"text": "third", "settings": args{"max_tokens": 0}})
	w.write("go", "")
	f := s.follow("")
	f.until("turn.finished")
	w.equal("the queued turn's answer", f.until("turn.finished").Output, "two")
}
