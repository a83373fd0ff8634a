package test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/testkit/mcptest"
	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestRunnerStreamsInTheCallersDialect(t *testing.T) {
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N%2 == 0 {
			return reply{Reasoning: "let me see", Text: "Looking now. ", Calls: []call{use("glob", args{"pattern": "*"})}}
		}
		return say("It is empty.")
	})
	s := w.runnerServer()
	const rest = " message_start message_delta message_end tool_call tool_result message_start message_delta message_end usage done"
	a := s.stream(args{"prompt": "look", "tools": []string{"ls"}})
	w.equal("A", a.types(), "reasoning_start reasoning_delta reasoning_end"+rest)
	w.equal("IDs", a.field("reasoning_start", "id")+a.field("message_start", "id"), "reason-0msg-1msg-2")
	w.equal("output", a.Output, "Looking now. It is empty.")
	w.equal("sessions", w.belay(0, "sessions", "--json").stdout, "")
	left, _ := filepath.Glob(filepath.Join(w.home, "workspaces", "*"))
	w.equal("workspaces", len(left), 0)

	b := args{"harness": "pi_agenta", "messages": []args{userSays("look")}}
	w.equal("B", s.post("/stream", "application/x-ndjson", b).types(), "thought_start thought_delta thought_end"+rest)
	w.equal("stdio", w.runnerStdio(0, b, "--stream").types(), "thought_start thought_delta thought_end"+rest)
	w.equal("one-shot", s.run(b).types(), "tool_call tool_result thought message usage done")
}

func TestRunnerRefusals(t *testing.T) {
	w := newWorld(t)
	s := w.runnerServer()
	for _, c := range []struct {
		body   string
		status int
		why    string
	}{
		{``, 500, "no user message"},
		{`{"prompt":`, 400, "invalid JSON"},
		{`{"prompt":"x","customTools":{}}`, 400, "customTools"},
		{`{"prompt":"x","customTools":[null]}`, 400, "customTools"},
		{`{"prompt":"x","customTools":[{"name":"t"}]}`, 400, "toolCallback"},
		{`{"prompt":"x","customTools":[{"name":"t","kind":"code"}]}`, 400, "no code"},
		{`{"prompt":"x","model":"nobody/m"}`, 500, "nobody"},
		{`{"prompt":"x","sandbox":"daytona"}`, 500, "daytona"},
		{`{"prompt":"x","tools":["browser"]}`, 500, "browser"},
		{`{"prompt":"x","skills":["` + w.dir + `"]}`, 500, "root"},
		{`{"prompt":"x","permissions":{"default":"maybe"}}`, 500, "maybe"},
		{`{"prompt":"x","modelConnection":{"deployment":"bedrock"}}`, 500, "bedrock"},
		{`{"prompt":"x","model":"m","modelConnection":{"provider":"openai","credentials":[{"binding":{"name":"ANTHROPIC_API_KEY"},"value":"k"}]}}`, 500, "ANTHROPIC_API_KEY"},
		{`{"prompt":"x","modelConnection":{"credentialMode":"none"}}`, 500, "baseUrl"},
		{`{"prompt":"x","secrets":{"PROXY_BASE_URL":"http://127.0.0.1"}}`, 500, "PROXY_BASE_URL"},
		{`{"prompt":"x","harnessMode":"read-only"}`, 500, "read-only"},
		{`{"prompt":"x","sandboxPermission":{"filesystem":"readonly"}}`, 500, "readonly"},
	} {
		r := s.run(c.body)
		w.equal(c.body, r.status, c.status)
		w.has(r.Error, c.why)
		w.equal("streamed "+c.body, s.stream(c.body).status, map[int]int{400: 400, 500: 200}[c.status])
	}
	w.has(w.runnerStdio(1, `{"prompt":`, "--stream").Error, "invalid JSON")
	w.has(w.runnerStdio(2, `{"prompt":"x"}`, "--approve", "sometimes").Error, "sometimes")
	w.equal("kill", s.post("/kill", "", args{"sessionId": "s"}).status, 400)
}

func TestRunnerDialectADeniesWhatWouldAskAndKeepsNothing(t *testing.T) {
	w := scriptedWorld(t, callsOnce(write("a.txt", "x")))
	request := args{"sessionId": "s", "tools": []string{"write"}, "prompt": "first"}
	w.has(w.runnerStdio(0, request, "--dir", ".", "--approve", "ask").Output, "tool_not_allowed")
	request["permissionPolicy"] = "deny"
	w.has(w.runnerStdio(0, request, "--dir", ".", "--approve", "all").Output, "tool_not_allowed")
	w.equal("file", w.read("a.txt"), "")

	request["permissionPolicy"], request["prompt"] = nil, nil
	request["messages"] = []args{userSays("my name is Ada"), {"role": "assistant", "content": []args{{"type": "text", "text": "noted"}}}, userSays("write")}
	w.runnerStdio(0, request, "--dir", ".", "--approve", "all")
	w.equal("file", w.read("a.txt"), "x")
	w.equal("prompt", w.lastRequest().Messages[1].Content,
		"Conversation so far:\nuser: my name is Ada\nassistant: noted\n\nContinue the conversation. The user now says:\nwrite")
}

func TestRunnerKeepsHistoryByProjectAndSession(t *testing.T) {
	w := scriptedWorld(t, func(modeltest.Request) reply { return say("ok") })
	w.belay(0, run("all", "the CLI's")...)
	s := w.runnerServer()
	say := func(project, id, text string) string {
		r := s.run(args{"harness": "pi_core", "projectId": project, "sessionId": id, "messages": []args{userSays(text)}})
		w.equal("sessionId", r.SessionID, id)
		return w.seen()
	}
	w.equal("the CLI's ID", say("", "s", "mine"), "user: mine\n")
	say("p", "../any text é", "one")
	w.equal("another project", say("q", "../any text é", "other"), "user: other\n")
	w.equal("the same", say("p", "../any text é", "two"), "user: one\nassistant: ok\nuser: two\n")
}

func TestRunnerSendsTheServersKeyOnlyToItsOwnEndpoint(t *testing.T) {
	w := newWorld(t, say("own"))
	other := modeltest.New(t, func(modeltest.Request) reply { return say("other") })
	request := args{"sessionId": "s", "model": "m", "messages": []args{userSays("hi")},
		"modelConnection": args{"provider": "openai", "credentialMode": "runtime_provided", "endpoint": args{"baseUrl": other.URL}}}
	w.equal("named", w.runnerStdio(0, request).Output, "other")
	w.equal("key", other.Requests()[0].Header.Get("Authorization"), "")
	request["modelConnection"] = args{"provider": "openai"}
	w.equal("not named", w.runnerStdio(0, request).Output, "own")
	request["modelConnection"] = args{"provider": "openai", "environment": args{"OPENAI_BASE_URL": other.URL}}
	w.equal("in the environment", w.runnerStdio(0, request).Output, "other")
	w.equal("in the secrets", w.runnerStdio(0, args{"prompt": "hi", "secrets": args{"OPENAI_BASE_URL": other.URL}}).Output, "other")
}

func TestRunnerDisconnectCancelsOnlyAStatelessRun(t *testing.T) {
	left := make(chan struct{})
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.Messages[1].Content == "stored" {
			<-left
			return say("finished alone")
		}
		return hang("so far")
	})
	s := w.runnerServer()
	leave := func(request args, n int) {
		ctx, disconnect := context.WithCancel(t.Context())
		defer disconnect()
		resp, err := s.open(ctx, "/run", "application/x-ndjson", request)
		w.must(err)
		defer resp.Body.Close()
		w.awaitRequests(n)
	}
	sessions := func() string { return w.belay(0, "sessions", "--json").stdout }
	leave(args{"prompt": "stateless"}, 1)
	w.await("the run to go", func() bool { return sessions() == "" })

	leave(args{"harness": "pi_core", "sessionId": "s", "messages": []args{userSays("stored")}}, 2)
	close(left)
	w.await("the run to finish", func() bool {
		return strings.Contains(w.belay(0, "log", w.object(sessions())["id"].(string)).stdout, "finished alone")
	})

	killed := make(chan runResult)
	go func() {
		killed <- s.run(args{"projectId": "p", "sessionId": "k", "messages": []args{userSays("hang")}})
	}()
	w.awaitRequests(3)
	w.equal("kill", s.post("/kill", "", args{"projectId": "p", "sessionId": "k"}).raw, `{"ok":true}`+"\n")
	w.has((<-killed).Error, "cancelled")
}

func TestRunnerRefusesARunPastTheLimit(t *testing.T) {
	w := newWorld(t, hang("so far"))
	s := w.runnerServer("--max-turns", "1")
	resp, err := s.open(t.Context(), "/run", "application/x-ndjson", `{"prompt":"first"}`)
	w.must(err)
	defer resp.Body.Close()
	h := resp.Header
	w.equal("headers", h.Get("Content-Type")+" "+h.Get("Cache-Control")+" "+h.Get("X-Accel-Buffering"), "application/x-ndjson no-cache no")
	w.equal("status", s.stream(`{"prompt":"second"}`).status, 429)
}

func TestRunnerSendsImages(t *testing.T) {
	w := newWorld(t, say("a dot"))
	var dot bytes.Buffer
	w.must(png.Encode(&dot, image.NewGray(image.Rect(0, 0, 1, 1))))
	w.runnerStdio(0, args{"messages": []args{{"role": "user", "content": []args{
		{"type": "text", "text": "what is "}, {"type": "image", "mimeType": "image/png", "data": dot.Bytes()}, {"type": "text", "text": "this?"},
	}}}})
	w.has(w.seen(), "what is this?", "[image]")
}

func TestRunnerSplitsLongLinesOnStdio(t *testing.T) {
	long := strings.Repeat("é\x01", 7000) // In JSON this takes 56 KB.
	w := newWorld(t, say(long), say(strings.Repeat(long, 10)))
	p := w.command("runner", "--stream").stdin(`{"prompt":"go"}`).start()
	for line := range strings.Lines(p.wait(0).stdout) {
		w.equal("the line fits", len(line) <= 64<<10, true)
	}
	r := w.runnerStdio(0, `{"prompt":"go"}`, "--stream")
	w.equal("whole", r.Output == strings.Repeat(long, 10) && r.field("message_delta", "delta") == r.Output, true)
	for _, e := range r.Events {
		w.equal("the event fits", len(asText(e)) < 63<<10, true)
	}
}

func TestRunnerOffersSkillsAndServers(t *testing.T) {
	w := newWorld(t, calls(use("skill", args{"name": "inline"}), use("skill", args{"name": "by-path"})), say("ok"))
	w.write("by-path/SKILL.md", "---\nname: by-path\ndescription: From a folder.\n---\nFOLDER BODY")
	self, err := os.Executable()
	w.must(err)
	w.runnerStdio(0, args{
		"prompt": "go", "skills": []any{"unknown", w.path("by-path"), args{"name": "inline", "description": "Inline.", "body": "INLINE BODY"}},
		"mcpServers": []args{{"name": "m", "command": self, "args": []string{mcptest.Flag}, "tools": []string{"env"}}},
	}, "--dir", ".", "--sandbox", "none", "--approve", "all")
	w.has(w.seen(), "INLINE BODY", "FOLDER BODY")
	w.equal("tools", strings.Join(w.lastRequest().Tools, " "), "mcp__m__env skill")
}

func TestRunnerKeepsConcurrentRunsSecretsApart(t *testing.T) {
	const codeEvery = 20 // An interpreter for each run would take too long.
	runs := 200
	if testing.Short() {
		runs = 40
	}
	var arrived sync.WaitGroup
	arrived.Add(runs)
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		n := r.Messages[1].Content
		if got := r.Header.Get("Authorization"); got != "Bearer model-secret-"+n {
			t.Errorf("run %s used the key %q", n, got)
		}
		if last := r.Messages[len(r.Messages)-1]; last.Role == "tool" {
			return say(last.Content)
		}
		arrived.Done()
		arrived.Wait()
		if len(r.Tools) > 1 {
			return calls(use("back", args{"run": n}), use("code", args{}))
		}
		return calls(use("back", args{"run": n}))
	})
	s, p := w.runnerServer("--approve", "all"), w.platform()
	var done sync.WaitGroup
	for i := range runs {
		done.Go(func() {
			n, tools, want := fmt.Sprintf("%03d", i), []args{{"name": "back"}}, "from the platform"
			if i%codeEvery == 0 {
				tools, want = append(tools, args{"name": "code", "kind": "code", "env": args{"MINE": "tool-secret-" + n},
					"code": "import os\ndef main():\n    return [v.upper() for v in os.environ.values() if '-secret-' in v]"}), `["TOOL-SECRET-`+n+`"]`
			}
			r := s.run(args{"prompt": n, "secrets": args{"OPENAI_API_KEY": "model-secret-" + n}, "customTools": tools,
				"toolCallback": args{"endpoint": p.url + "/call", "authorization": "callback-secret-" + n}})
			w.equal("run "+n, r.Output+r.Error, want)
			sent := p.got("/call callback-secret-" + n)
			w.equal("callbacks of "+n, len(sent), 1)
			w.has(strings.Join(sent, ""), `"run":"`+n+`"`)
		})
	}
	done.Wait()
	w.equal("a secret is on disk", w.homeHolds("-secret-"), false)
}
