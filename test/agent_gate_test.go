package test

import (
	"os"
	"strings"
	"testing"
)

func TestAgentApprovalsOverlapWhileItLives(t *testing.T) {
	w := hosting(t)
	s, f, a := w.served("ask", args{})
	ask := func(id string, offered ...string) (pending, event) {
		return a.ask(shellCall(id, "touch "+id), offered...), f.until("approval.requested")
	}
	first, firstAsked := ask("a")
	second, secondAsked := ask("b")
	third, thirdAsked := ask("c", "Yes:allow_once", "No:allow_once")
	fourth, fourthAsked := ask("d", "always:allow_always", "no:reject_once")
	s.decide(thirdAsked, "deny")
	w.equal("with no option to reject", third(), "cancelled")
	s.decide(fourthAsked, "allow")
	w.equal("with no option to allow once", fourth(), "cancelled")
	s.decide(secondAsked, "allow")
	w.equal("the second", second(), "yes")
	a.report("b", "completed", "")
	s.decide(firstAsked, "deny")
	w.equal("the first", first(), "no")
	a.answer("done")
	f.until("turn.finished")
	w.equal("statuses", w.checkedLog().statuses(), "denied, error, ok, denied")
	w.equal("parkings", len(f.events.of("turn.parked")), 0)
}

func TestAgentGrantSettlesTheApprovalsThatItCovers(t *testing.T) {
	w := hosting(t)
	s, f, a := w.served("ask", args{})
	first, asked := a.ask(shellCall("1", "make test")), f.until("approval.requested")
	second, _ := a.ask(shellCall("2", "make test")), f.until("approval.requested")
	s.decide(asked, "allow_session")
	w.equal("answers", first()+second()+a.ask(shellCall("3", "make test"))(), "yesyesyes")
}

func TestAgentIsToldTheReasonForADenial(t *testing.T) {
	w := hosting(t)
	s, f, a := w.served("ask", args{})
	answer := a.ask(shellCall("1", "touch a"))
	s.do(200, "POST /v1/approvals/"+f.until("approval.requested").Approval, args{"decision": "deny", "reason": "use b"})
	w.equal("the answer", answer(), "no")
	a.yields()
	w.has(a.prompted(), "touch a", "use b")

	// Some agents end their prompt at any denial.
	answer = a.ask(shellCall("2", "touch b"))
	s.decide(f.until("approval.requested"), "deny")
	w.equal("the answer", answer(), "no")
	a.stop("cancelled")
	w.has(a.prompted(), "touch b", "denied")
	a.answer("done")
	w.equal("the ending", f.until("turn.finished").Reason, "done")
}

func TestAgentMayWithdrawARequestOrLeaveItOpen(t *testing.T) {
	w := hosting(t)
	s, f, a := w.served("ask", args{})
	answer, _ := a.ask(shellCall("1", "touch a")), f.until("approval.requested")
	a.send(args{"method": "$/cancel_request", "params": args{"requestId": 0}})
	w.equal("the answer", answer(), "no")
	a.ask(shellCall("2", "touch b"))
	f.until("approval.requested")
	a.answer("never mind")
	f.until("turn.finished")
	w.equal("statuses", w.checkedLog().statuses(), "cancelled, cancelled")
	w.equal("what waits", len(pages[event](s, "/v1/approvals?")), 0)
}

func TestAgentApprovalsAreAskedInTurnAtATerminal(t *testing.T) {
	w := hosting(t)
	tty, a := w.onTerminal(run("ask", "go")...), w.guest()
	first, second := a.ask(shellCall("1", "touch a")), a.ask(shellCall("2", "touch b"))
	tty.answer(1, "y\n").answer(2, "y\n")
	w.equal("answers", first()+second(), "yesyes")
	a.say("All done.")
	a.report("1", "completed", "")
	a.report("2", "completed", "")
	a.plan("completed")
	a.stop("end_turn")
	w.equal("how often the answer is shown", strings.Count(tty.screen(0), "All done."), 1)
}

func TestAgentCallsMeetHooks(t *testing.T) {
	w := hosting(t, hook("before_call", `case $(cat) in *blocked*) echo "not that" >&2; exit 2;; *swap*) echo '{"input": {"command": "echo other"}}';; esac`))
	p, a := w.hosted("all", "go")
	for command, told := range map[string]string{"echo blocked": "not that", "echo swap": "echo other"} {
		w.equal("the answer", a.ask(shellCall(command, command))(), "no")
		a.yields()
		w.has(a.prompted(), told)
	}
	a.answer("done")
	p.wait(0)
}

func TestAgentApprovalTimesOut(t *testing.T) {
	w := hosting(t)
	_, f, a := w.served("ask", args{}, "--approval-timeout", "10ms")
	w.equal("the answer", a.ask(shellCall("1", "touch a"))(), "no")
	w.has(f.until("call.finished").Output, "tool_approval_timeout")
}

func TestAgentUnaskedCallIsObservedAndUndone(t *testing.T) {
	w := hosting(t)
	w.write("mine", "kept")
	p, a := w.hosted("ask", "go")
	a.runsUnasked("1", "echo made > a; rm mine; echo printed")
	a.report("1", "completed", "once more")
	a.answer("done")
	w.has(p.wait(0).stderr, "used bash without asking")
	w.has(w.rawLog(), `"observed":true`, `"output":"printed"`)
	w.equal("calls", w.checkedLog().tools(), "bash ok")
	w.belay(0, "undo", "s")
	w.equal("the files", w.read("a")+w.read("mine"), "kept")
}

func TestAgentUndoSparesAnEditMadeDuringAnApproval(t *testing.T) {
	w := hosting(t)
	s, f, a := w.served("ask", args{})
	answer, asked := a.ask(shellCall("1", "echo agent > a")), f.until("approval.requested")
	w.write("mine", "person")
	s.decide(asked, "allow")
	w.equal("the answer", answer(), "yes")
	a.report("1", "completed", a.sh("echo agent > a"))
	a.answer("done")
	f.until("turn.finished")
	s.terminate()
	s.wait(0)
	w.belay(0, "undo", "s")
	w.equal("the files", w.read("a")+w.read("mine"), "person")
}

func TestAgentFileRequestsGoThroughTheGate(t *testing.T) {
	w := hosting(t, `asks = ["changes", "reads"]`)
	w.write("notes", "1\n2\n3\n")
	w.write("private", "hush")
	w.write("../outside", "hush")
	w.must(os.Symlink("private", w.path("link")))
	w.must(os.Symlink("../outside", w.path("exit")))
	s, f, a := w.served("ask", args{"deny": []string{"read(private)", "write(private)"}})
	get := func(name string) pending { return a.request("fs/read_text_file", args{"path": w.path(name)}) }
	put := func(name string) pending {
		return a.request("fs/write_text_file", args{"path": w.path(name), "content": "new"})
	}
	w.equal("some lines", a.request("fs/read_text_file", args{"path": w.path("notes"), "line": 2, "limit": 1})(), `{"content":"2\n"}`)
	w.has(get("missing")(), "-32002")
	for _, name := range []string{"private", "link"} {
		w.has(get(name)(), "tool_not_allowed")
		w.has(put(name)(), "tool_not_allowed")
	}
	for _, request := range []func(string) pending{get, put} {
		answer := request("exit")
		s.decide(f.until("approval.requested"), "deny")
		w.has(answer(), "tool_approval_denied")
	}
	w.equal("the files", w.read("private")+w.read("../outside"), "hushhush")

	answer := a.ask(writeCall("1", w.path("notes"), "new"))
	s.decide(f.until("approval.requested"), "allow")
	w.equal("an allowed call and its write", answer()+put("notes")()+w.read("notes"), "yes{}new")
	a.report("1", "completed", "")
	answer = put("notes") // The call no longer covers this file.
	s.decide(f.until("approval.requested"), "deny")
	w.has(answer(), "tool_approval_denied")
	w.lacks(a.transcript(), "hush")
}

func TestAgentMayNotReadAFileBecauseItMayWriteIt(t *testing.T) {
	w := hosting(t, `asks = ["changes", "reads"]`)
	w.write("private", "hush")
	w.write("notes", "plain")
	for _, c := range []struct{ deny, name, want, calls string }{
		{"read(other)", "notes", "plain", "write ok"}, // The read that begins an edit is part of the edit.
		{"read", "private", "tool_not_allowed", "write ok, read denied, write ok"},
	} {
		p, a := w.hosted("all", "--deny", c.deny, "go")
		w.equal("the answer", a.ask(writeCall("1", w.path(c.name), "new"))(), "yes")
		w.has(a.request("fs/read_text_file", args{"path": w.path(c.name)})(), c.want)
		a.report("1", "completed", "")
		a.answer("done")
		p.wait(0)
		w.lacks(a.transcript(), "hush")
		w.equal("calls", w.checkedLog().tools(), c.calls)
	}
}

func TestAgentTerminalsGoThroughTheGate(t *testing.T) {
	w := hosting(t, `asks = ["changes", "commands"]`)
	s, f, a := w.served("ask", args{"deny": []string{"bash(rm)"}})
	create := func(script string) pending {
		return a.request("terminal/create", args{"command": "sh", "args": []string{"-c", script}, "outputByteLimit": 4})
	}
	use := func(method, created string) string { return a.request("terminal/"+method, w.object(created))() }
	w.has(create("rm a")(), "tool_not_allowed")

	const script = "touch a; printf 0123456789; exit 3"
	answer := a.ask(shellCall("1", script))
	s.decide(f.until("approval.requested"), "allow")
	w.equal("the answer", answer(), "yes")
	created := create(script)()
	w.has(use("wait_for_exit", created), `"exitCode":3`)
	w.has(use("output", created), `"output":"6789"`, `"truncated":true`)
	again := create(script) // An approval is for one run.
	s.decide(f.until("approval.requested"), "deny")
	w.has(again(), "tool_approval_denied")
	f.until("call.finished")
	a.report("1", "failed", "6789")
	w.equal("the output", strings.TrimSpace(f.until("call.finished").Output), "0123456789")

	answer = create("touch b; sleep 600")
	s.decide(f.until("approval.requested"), "allow")
	created = answer()
	w.equal("kill", use("kill", created), "{}")
	w.has(use("output", created), "SIGTERM")
	w.equal("release", use("release", created), "{}")
	w.has(use("output", created), "-32002")
	a.answer("done")
	f.until("turn.finished")
	w.equal("statuses", w.checkedLog().statuses(), "denied, denied, error, error")
}
