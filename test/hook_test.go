package test

import (
	"fmt"
	"strings"
	"testing"
)

func hook(on, command string, more ...string) string {
	return fmt.Sprintf("[[hooks]]\non = %q\ncommand = '''%s'''\n%s\n", on, command, strings.Join(more, "\n"))
}

func TestHooksBlockAmendAndAddContext(t *testing.T) {
	w := newWorld(t, calls(bash("echo one"), bash("touch blocked"), bash("echo swap"), bash("echo sneak"), read("notes")), say("done"))
	w.write("notes", "private")
	w.configure(`deny = ["bash(rm)"]` + "\n" +
		hook("before_call", `case $(cat) in
			*blocked*) echo "not that" >&2; exit 2;;
			*swap*) echo '{"input": {"command": "echo swapped"}}';;
			*sneak*) echo '{"input": {"command": "rm notes"}}';;
			*) echo mind this;; esac`, `tools = "bash"`) +
		hook("after_call", `cat >> ../told; echo '{"output": "hidden", "context": "and this"}'`, `tools = "{read,glob}"`))
	w.belay(0, run("all", "go")...)
	w.has(w.seen(), "one", "mind this", "tool_blocked", "not that", "swapped", "changed the arguments", "tool_not_allowed", "hidden", "and this")
	w.lacks(w.seen(), "private")
	w.has(w.read("../told"), `"on":"after_call"`, `"session":"s"`, `"tool":"read"`, `"path":"notes"`, `"status":"ok"`, "private")
	w.equal("the files", w.sh("ls"), "notes\n")
}

func TestAFailingHookBlocksOnlyWhatItComesBefore(t *testing.T) {
	for command, want := range map[string]string{
		"exit 1": "exit code 1", "sleep 100": "did not finish in 300ms", `echo '{"blok": "x"}'`: "blok", "no-such-program": "not found", `echo '{"allow": true}'`: "only for",
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, calls(write("a", "x"), bash("echo ran")), say("done"))
			limit := map[bool]string{true: `timeout = "300ms"`}[command == "sleep 100"]
			w.configure(hook("before_call", command, `tools = "write"`, limit) + hook("after_call", command, limit))
			w.has(w.belay(0, run("all", "go")...).stderr, "before_call failed", want, "after_call failed")
			w.equal("the results", w.checkedLog().statuses(), "denied, ok")
		})
	}
}

func TestAHookAnswersApprovalsOrLeavesThemOnce(t *testing.T) {
	w := newWorld(t, calls(write("yes", "x"), write("no", "x"), write("maybe", "x")), say("done"))
	w.configure(hook("approval", `echo >> ../asked; case $(cat) in *'"yes"'*) echo '{"allow":true}';; *'"no"'*) echo '{"block":"never"}';; esac`))
	w.belay(3, run("ask", "go")...)
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.equal("the files", w.sh("ls"), "maybe\nyes\n")
	w.equal("the hook's runs", w.read("../asked"), "\n\n\n")
	w.has(w.seen(), "tool_approval_denied", "never")
}

func TestHooksAtATurnsEndAndBeforeCompaction(t *testing.T) {
	w := newWorld(t, say("early"), calls(write("fixed", "x")), say("done"), say("kept"), say("SUMMARY"), say("last"), reply{Status: 401})
	w.configure(hook("turn_end", `cat >> ../ends; [ -e fixed ] || { echo "tests fail" >&2; exit 2; }`) +
		hook("before_compaction", `[ -e ../again ] && echo REMEMBER || { touch ../again; echo '{"block":"not yet"}'; }`))
	w.equal("the answer", w.belay(0, run("all", "go")...).stdout, "done\n")
	w.has(w.seen(), "early", "not finished: tests fail")
	for _, want := range []string{"early", "SUMMARY\n\nREMEMBER"} {
		w.belay(0, "compact", "s")
		w.belay(0, run("all", "more")...)
		w.has(w.seen(), want)
	}
	w.belay(1, run("all", "more")...)
	w.has(w.read("../ends"), `"outcome":"completed"`, `"output":"early"`, `"output":"done"`, `"outcome":"failed"`, `"reason":"model_error"`)
}

func TestAHookThatIsNeverSatisfiedLetsTheTurnEnd(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.configure(hook("turn_end", `echo '{"block":"more"}'`))
	w.has(w.belay(0, run("all", "go")...).stderr, "which is over")
	w.equal("requests", len(w.model.Requests()), 6)
}

func TestWhatAHookChangesAfterACallIsUndoneWithIt(t *testing.T) {
	w := newWorld(t, calls(write("a", "x"), write("b", "x")), say("done"))
	w.configure(hook("after_call", "echo formatted >> a; touch made"))
	w.belay(0, run("all", "go")...)
	w.belay(0, "undo", "s")
	w.equal("the files", w.sh("ls"), "")
}

func TestAProjectsHooksNeedTrustAndCannotApprove(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.write(".belay/config.toml", "\ufeff"+strings.ReplaceAll(hook("before_call", "true\ntouch ran")+hook("approval", `echo '{"allow":true}'`), "\n", "\r\n"))
	w.has(w.belay(0, run("all", "$ true")...).stderr, "hook on before_call is ignored", "belay trust")
	w.equal("the files", w.sh("ls"), "")
	w.has(w.belay(0, "trust").stdout, "touch ran")
	w.has(w.belay(3, run("ask", "$ touch more")...).stderr, "hook on approval is ignored")
	w.equal("the files", w.sh("ls"), "ran\n")
}

func TestAWrongHookIsNamedWithItsLine(t *testing.T) {
	w := newWorld(t)
	good := hook("turn_end", "true")
	for text, want := range map[string]string{
		hook("PreToolUse", "true"):                          "before_call",
		hook("before_call", "true", `tools = "write|edit"`): "{write,edit}",
		hook("before_call", "true", `timeout = "soon"`):     "soon",
		hook("before_call", "true", `matcher = "x"`):        `"matcher"`,
		hook("turn_end", "true", `tools = "bash"`):          "takes no tools",
		"[[hooks]]\non = 'turn_end'":                        "command",
	} {
		w.configure(good + text)
		w.has(w.belay(2, "run", "go").stderr, "config.toml:5: ", want)
	}
}

func TestAQuestionParksOnlyWhereAPersonCanAnswer(t *testing.T) {
	question := use("ask_user", args{"question": "Which?", "options": []string{"left", "right"}})
	w := newWorld(t, calls(question, question), say("done"), calls(write("a", "x")))
	w.has(w.belay(3, run("all", "--ask-user", "go")...).stderr, "Which?", "- right", "belay answer")
	waiting := w.approvals()
	w.has(w.belay(2, "approve", waiting[0].Approval).stderr, "needs text")
	w.belay(0, "answer", waiting[0].Approval, "the", "left")
	w.belay(0, "deny", waiting[1].Approval)
	w.belay(0, "resume", "s")
	w.has(w.seen(), "tool: the left\n", "denied")

	w.belay(3, run("ask", "again")...)
	w.lacks(strings.Join(w.lastRequest().Tools, " "), "ask_user")
	w.has(w.belay(2, "answer", w.approval(), "no").stderr, "no question")
}

func TestTheFirstRequestIsSmallAndASubagentsApprovalIsPrinted(t *testing.T) {
	w := newWorld(t, calls(use("task", args{"prompt": "write it"})), calls(write("a", "x")), say("wrote it"), say("done"))
	w.has(w.belay(3, run("ask", "--ask-user", "--json", "go")...).stdout, `"child":"task-`, "turn.parked", `"type":"approval.requested","session":"task-`)
	if size := len(w.model.Requests()[0].Body); size > 8000 {
		t.Errorf("the first request has %d bytes", size)
	}
	w.has(w.belay(0, "approve", w.approval()).stdout, "belay resume s\n")
	w.equal("the answer", w.belay(0, "resume", "s").stdout, "done\n")
	w.has(w.belay(0, "sessions").stdout, "\ns ", "\n└─ task-")
}

func TestAGuardSeesWhatTheModelWroteAndACutCallShowsNothingUnvetted(t *testing.T) {
	w := newWorld(t, calls(bash("true && touch ran")), calls(held()), say("done"))
	w.configure(hook("before_call", `echo checking; ! grep -q '&& touch' || echo '{"block":"no"}'`) +
		hook("after_call", "exit 2") + hook("before_call", "exit 2", `tools = "Bash"`) + hook("turn_end", "echo > formatted"))
	p := w.start(run("all", "--json", "go")...).shows(`"text":"so far`)
	w.belay(0, "steer", "s", "--now", "stop")
	w.has(p.wait(0).stdout, "none has such a name")
	w.has(w.seen(), "tool_blocked", "aborted")
	w.lacks(w.seen(), "so far")
	w.belay(0, "undo", "s")
	w.equal("the files", w.sh("ls"), "")
}
