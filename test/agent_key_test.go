package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// askModel has an agent send a request as an SDK would, with the key and the base URL in its environment.
const askModel = `url=${OPENAI_BASE_URL#http://}; address=${url%%/*}; body='{"model":"test","stream":true,"messages":[{"role":"user","content":"hi"}]}'
exec 3<>/dev/tcp/${address/://} && printf 'POST /%s/chat/completions HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s' \
"${url#*/}" "$OPENAI_API_KEY" ${#body} "$body" >&3 && cat <&3`

func TestAnAgentNeverHoldsTheKey(t *testing.T) {
	for _, sandbox := range []string{"os", "none"} {
		t.Run(sandbox, func(t *testing.T) {
			if sandbox == "os" {
				needSandbox(t)
			}
			w := newWorld(t, say("Hello.")).withPuppet(`env = { OPENAI_API_KEY = "${OPENAI_API_KEY}", ANTHROPIC_API_KEY = "written-out" }`)
			p := w.start("run", "--approve", "all", "--sandbox", sandbox, "--pass-env", "OPENAI_API_KEY", "go")
			a := w.guest()
			w.lacks(a.sh(`env; cat /proc/$PPID/environ`), dummyKey, "written-out")
			w.has(a.sh(askModel), "200 OK")
			w.equal("the key that the provider got", w.lastRequest().Header.Get("Authorization"), "Bearer "+dummyKey)
			a.answer("Done.")
			p.wait(0)
		})
	}
}

// fakeClaude is a program that is started with Claude Code's preset, prints what it was given, and fails.
func (w *world) fakeClaude() {
	program := filepath.Join(w.root, "bin", "claude-agent-acp")
	w.write(program, "#!/bin/sh\necho \"has $ANTHROPIC_API_KEY $CLAUDE_CODE_OAUTH_TOKEN\" $(cat $CLAUDE_CONFIG_DIR/.credentials.json) >&2")
	w.must(os.Chmod(program, 0o700))
	w.configure(fmt.Sprintf("pass_env = ['CLAUDE_CODE_OAUTH_TOKEN']\n[agents.claude]\ncommand = [%q]", program))
	w.write(filepath.Join(w.root, ".claude", ".credentials.json"), "the-login")
}

func TestAServerNeverUsesTheOperatorsLogin(t *testing.T) {
	w := newWorld(t)
	w.fakeClaude()
	w.has(w.belay(1, run("all", "--agent", "claude", "go")...).stderr, "the-login")

	w.env["CLAUDE_CODE_OAUTH_TOKEN"] = "the-subscription"
	request := args{"harness": "claude", "model": "claude-sonnet-4-6", "prompt": "hi"}
	w.has(w.runnerStdio(1, request).Error, "needs an API key")

	w.env["ANTHROPIC_API_KEY"] = "the-operators-key"
	said := w.runnerStdio(1, request).Error
	w.has(said, "has belay-placeholder-")
	w.lacks(said, "the-login", "[secret:")
	w.equal("its placeholders", strings.Count(said, "belay-placeholder-"), 1)

	s := w.serveAPI("all")
	s.do(201, "POST /v1/sessions", args{"id": "served", "agent": "claude", "model": "anthropic/claude-sonnet-4-6"})
	s.do(202, "POST /v1/sessions/served/prompts", args{"text": "go"})
	w.await("the turn's end", func() bool { return len(w.log("served").of("turn.finished")) > 0 })
	log := w.belay(0, "log", "--json", "served").stdout
	w.has(log, "has belay-placeholder-")
	w.lacks(log, "the-login", "[secret:")
	states := func() int {
		found, _ := filepath.Glob(filepath.Join(w.root, ".local/state/belay-agents/*"))
		return len(found)
	}
	w.equal("the sessions that have a state", states(), 1)
	s.do(204, "DELETE /v1/sessions/served", nil)
	w.equal("the states after it is deleted", states(), 0)
}

func TestCopyLoginIsRefused(t *testing.T) {
	w := newWorld(t)
	w.configure("[sandboxes.box]\nurl = 'https://box.test'\ncopy_login = true")
	w.has(w.belay(2, run("all", "go")...).stderr, "remove copy_login", "API key")
}

func TestAnAgentCannotReadAnothersLogin(t *testing.T) {
	needSandbox(t)
	w := newWorld(t).withPuppet("[agents.other]", "command = ['other']", "state = ['~/.other', '~/.cache']")
	w.env["PI_CODING_AGENT_DIR"] = filepath.Join(w.root, "moved")
	for _, file := range []string{".other/auth", ".claude/.credentials.json", ".config/opencode/auth", ".local/state/belay-agents/a/auth", "moved/auth.json"} {
		w.write("../"+file, "a-login")
	}
	w.write("../.cache/shared", "anyone's")
	p, a := w.hosted("auto", "go")
	got := a.sh("cd; cat .other/auth .claude/.credentials.json .config/opencode/auth .local/state/belay-agents/a/auth moved/auth.json .cache/shared")
	w.lacks(got, "a-login")
	w.has(got, "anyone's")
	a.answer("Done.")
	p.wait(0)
}

func TestAnAgentDoesNotGoRoundOpenRoutersGateway(t *testing.T) {
	w := newWorld(t).withPuppet(`env = { OPENROUTER_API_KEY = "the-gateways-key" }`)
	w.env["OPENROUTER_BASE_URL"] = w.model.URL
	p := w.start("run", "--approve", "all", "--sandbox", "none", "go")
	a := w.guest()
	w.has(a.sh("echo $OPENROUTER_BASE_URL"), "-127.0.0.1/v1") // The relay names the host that it passes requests to.
	a.answer("Done.")
	p.wait(0)
}
