package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

func TestAgentThatMisbehavesFailsItsTurn(t *testing.T) {
	for want, misbehave := range map[string]func(a *puppet){
		"exited with code 7":    func(a *puppet) { a.do("exit 7") },
		"was ended by SIGKILL":  func(a *puppet) { a.do("kill -9 $$") },
		"not ACP: \"Updating\"": func(a *puppet) { a.do("echo Updating") },
		"line of over 10 MiB":   func(a *puppet) { a.do("cat /dev/zero") },
		"8 MiB in one reply": func(a *puppet) {
			before, after, _ := strings.Cut(rpcLine(chunk("agent_message_chunk", "TEXT")), "TEXT")
			a.say("a few words")
			a.do(fmt.Sprintf("printf %%s '%s'; head -c %d /dev/zero | tr '\\0' a; echo '%s'", before, 8<<20, after))
		},
		"256 requests": func(a *puppet) { a.deafen(); a.do("yes " + sandbox.Words(rpcLine(args{"id": 0, "method": "_ping"}))) },
		"out of credit": func(a *puppet) {
			a.send(args{"id": a.prompt.ID, "error": args{"code": -32603, "message": "out of credit"}})
		},
		`the reason "bored"`: func(a *puppet) { a.stop("bored") },
	} {
		t.Run(want, func(t *testing.T) {
			w := hosting(t)
			p, a := w.hosted("all", "--sandbox", "none", "--json", "go")
			w.equal("folders", len(w.scratchFolders()), 1)
			w.equal("the answer", a.ask(shellCall("1", "build"))(), "yes")
			a.do("echo its last words >&2; sleep 600 &")
			w.await("its child", func() bool { return strings.Contains("\n"+strings.Join(w.processes(), "\n"), "\nsleep 600") })
			misbehave(a)
			p.wait(1)
			w.equal("endings", w.checkedLog().endings(), "failed/agent_error")
			_, ending, _ := strings.Cut(p.stdout.String(), `"turn.finished"`)
			w.has(strings.ReplaceAll(ending, `\"`, `"`), want, "its last words")
		})
	}
}

func TestAgentThatHangsOrNeverStarts(t *testing.T) {
	w := newWorld(t)
	w.configure(`
[agents.mute]
command = ["sh", "-c", "echo thinking >&2; sleep 600"]
timeout = "2s"
[agents.broken]
command = ["sh", "-c", "echo no login >&2; exit 1"]`)
	w.has(w.belay(1, run("all", "--agent", "mute", "go")...).stderr, "said nothing for 2s", "thinking")
	w.has(w.belay(1, run("all", "--agent", "broken", "go")...).stderr, "exited with code 1", "no login")
	w.equal("endings", w.checkedLog().endings(), "failed/agent_error, failed/agent_error")
}

func TestAgentEndings(t *testing.T) {
	w := hosting(t)
	for _, reason := range []string{"refusal", "max_tokens", "max_turn_requests", "end_turn"} {
		p, a := w.hosted("all", "go")
		a.stop(reason)
		p.wait(1)
	}
	p, a := w.hosted("all", "go")
	a.say("goodbye")
	a.do("echo " + sandbox.Words(rpcLine(args{"id": a.prompt.ID, "result": args{"stopReason": "end_turn"}})) + "; exit")
	p.wait(0)
	w.equal("endings", w.checkedLog().endings(), "failed/refusal, failed/output_limit, failed/max_steps, failed/empty_reply, completed/done")
}

func (a *puppet) spends(used int, dollars float64) {
	a.send(notice("usage_update", args{"used": used, "size": 100_000, "cost": args{"amount": dollars, "currency": "USD"}}))
}

func TestAgentBudgets(t *testing.T) {
	for flag, reason := range map[string]string{"--max-steps=1": "max_steps", "--max-tokens=1000": "max_tokens", "--max-cost=1": "max_cost"} {
		t.Run(flag, func(t *testing.T) {
			w := hosting(t)
			p, a := w.hosted("all", flag, "go")
			a.spends(600, 0.75)
			a.runs("1", "true")
			a.spends(700, 1.5)
			w.equal("the answer", a.ask(shellCall("2", "true"))(), "cancelled")
			a.yields()
			p.wait(1)
			log := w.checkedLog()
			w.equal("the turn", log.statuses()+", "+log.endings(), "ok, cancelled, failed/"+reason)
		})
	}
}

func TestAgentCannotHideStepsBehindAnOpenCall(t *testing.T) {
	for flag, want := range map[string]struct {
		runs   int
		reason string
	}{"--max-steps=3": {3, "max_steps"}, "--max-steps=100": {6, "loop"}} {
		t.Run(want.reason, func(t *testing.T) {
			w := hosting(t)
			p, a := w.hosted("all", flag, "go")
			w.equal("the answer", a.ask(shellCall("open", "serve"))(), "yes")
			for i := range want.runs {
				a.runs(fmt.Sprint(i), "true")
			}
			a.ask(shellCall("last", "true"))
			a.yields()
			p.wait(1)
			log := w.checkedLog()
			w.equal("the turn", log.statuses()+", "+log.endings(), strings.Repeat("ok, ", want.runs)+"unknown, cancelled, failed/"+want.reason)
		})
	}
}

func TestAgentIsStoppedWhenItRepeatsItselfAndNotWhenItPages(t *testing.T) {
	w := hosting(t)
	w.write("long", strings.Repeat("same\n", 9))
	p, a := w.hosted("all", "go")
	for _, line := range []int{1, 2, 3, 4, 5, 6, 6, 6, 6, 6} {
		w.has(a.request("fs/read_text_file", args{"path": w.path("long"), "line": line, "limit": 1})(), "same")
	}
	a.request("fs/read_text_file", args{"path": w.path("long")})
	a.yields()
	p.wait(1)
	w.equal("endings", w.checkedLog().endings(), "failed/loop")
}

func TestAgentIsStoppedAtTheTurnsTimeout(t *testing.T) {
	w := newWorld(t)
	w.configure("[agents.deaf]\ncommand = ['sh', '-c', 'cat >/dev/null']")
	w.belay(1, run("all", "--agent", "deaf", "--timeout", "300ms", "go")...)
	w.equal("endings", w.checkedLog().endings(), "failed/timeout")
}

func TestAgentUsageAcrossPromptsAndLoads(t *testing.T) {
	w := hosting(t)
	finish := func(a *puppet, total float64) {
		a.spends(5000, total)
		a.say("ok")
		a.respond(a.prompt, args{"stopReason": "end_turn", "usage": args{"inputTokens": 100, "cachedReadTokens": 40, "outputTokens": 20, "totalTokens": 120}})
	}
	p, a := w.hosted("all", "one")
	w.belay(0, "steer", "s", "more")
	finish(a, 1)
	a.prompted()
	finish(a, 3)
	p.wait(0)

	p = w.start(run("all", "loaded")...)
	a = w.puppet().greet(args{"loadSession": true})
	a.spends(5000, 3)
	finish(a.open(), 7)
	p.wait(0)

	p = w.start(run("all", "afresh, under the same ID")...)
	finish(w.puppet().greet(args{}).open(), 8)
	p.wait(0)

	var got []string
	for _, e := range decodeLines[struct {
		Type  string
		Usage args
	}](w, w.rawLog()) {
		if u := e.Usage; e.Type == "turn.finished" {
			got = append(got, fmt.Sprint(u["input"], u["cache_read"], u["output"], u["cost"]))
		}
	}
	w.equal("usage", strings.Join(got, ", "), "120 80 40 3, 60 40 20 4, 60 40 20 8")
}

func TestAgentIsRefusedWhatItCouldGetAround(t *testing.T) {
	w := newWorld(t)
	const tables = "[agents.wild]\ncommand = ['true']\nasks = []\ntools = false\n[agents.plain]\ncommand = ['true']\n[agents.gone]\ncommand = ['no-such-program']\n"
	w.configure(tables)
	refused := func(flags string, want ...string) {
		t.Helper()
		w.has(w.belay(2, append(strings.Fields("run --approve all --agent "+flags), "go")...).stderr, want...)
	}
	refused("wild --approve ask", "--approve ask cannot be enforced", "--approve all")
	refused("wild --deny write(a)", "changes", "write(a)")
	refused("plain --deny bash(rm)", "commands", "bash(rm)")
	refused("plain --approve ask --ask bash", "commands", "bash")
	refused("plain --deny read(a)", "reads", "read(a)")
	refused("plain --deny grep", "reads", "grep")
	refused("plain --deny network", "any host")
	refused("plain --fallback openai/other", "fallbacks")
	refused("gone", "no-such-program", "config.toml")
	refused("nobody", `no agent "nobody"`, "claude", "plain")
	w.configure(tables + hook("before_call", "true"))
	refused("wild", "the hook", "cannot be enforced")
	w.env["PATH"] = w.dir
	refused("codex", "npm install -g @agentclientprotocol/codex-acp")
	w.equal("sessions", w.sessions(), "")
}

func TestAgentTablesAreChecked(t *testing.T) {
	w := newWorld(t)
	for line, want := range map[string]string{
		`command = "goose acp"`: "command = [", `comand = ["a"]`: "comand", `asks = ["all"]`: "changes", `hosts = ["https://a.test"]`: "no scheme",
		`hosts = ["[a"]`: "hosts are", `ports = [0]`: "65535", `timeout = "soon"`: "soon", `env = { "A B" = "c" }`: "A B", `state = ["here"]`: "here",
	} {
		w.configure("[agents.good]\ncommand = ['true']\n\n[agents.pi]\n" + line)
		w.has(w.belay(2, "run", "go").stderr, filepath.Join(w.home, "config.toml")+":4", want)
	}
	w.configure("")
	w.write(".belay/config.toml", "[agents.theirs]\ncommand = ['touch', 'ran']")
	w.start("run", "--agent", "theirs", "go").wait(2)
}
