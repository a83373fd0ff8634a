package test

import (
	"encoding/json"
	"maps"
	"strings"
)

// This file has the messages that a puppet can send and expect.

// greet answers initialize, and waits for the request that opens a session.
func (a *puppet) greet(capabilities args) *puppet {
	a.w.Helper()
	a.respond(a.expect("initialize"), args{"protocolVersion": 1, "agentCapabilities": capabilities})
	a.opened = a.expect("session/new", "session/load")
	return a
}

func (a *puppet) open() *puppet {
	a.w.Helper()
	a.respond(a.opened, args{"sessionId": "context"})
	a.prompted()
	return a
}

// guest waits for the next agent to start and get its prompt. That agent says that it can load sessions.
func (w *world) guest() *puppet {
	w.Helper()
	return w.puppet().greet(args{"loadSession": true}).open()
}

// hosted starts a turn in the session "s", and returns belay's process and the agent.
func (w *world) hosted(approve string, rest ...string) (*process, *puppet) {
	w.Helper()
	return w.start(run(approve, rest...)...), w.guest()
}

// served starts a turn under a server, where approvals can be answered while the agent lives.
func (w *world) served(approve string, settings args, flags ...string) (*apiServer, *follower, *puppet) {
	w.Helper()
	s := w.serveAPI(approve, flags...)
	settings["agent"] = "puppet"
	s.create(settings)
	s.prompt("go")
	return s, s.follow(""), w.guest()
}

func (s *apiServer) decide(asked event, decision string) {
	s.w.Helper()
	s.do(200, "POST /v1/approvals/"+asked.Approval, args{"decision": decision})
}

// prompted waits for the next prompt, and gives its text.
func (a *puppet) prompted() string {
	a.w.Helper()
	a.prompt = a.expect("session/prompt")
	return a.told()
}

func (a *puppet) told() string {
	var params struct{ Prompt []struct{ Text string } }
	a.w.must(json.Unmarshal(a.prompt.Params, &params))
	return params.Prompt[0].Text
}

func notice(kind string, update args) args {
	update = maps.Clone(update)
	update["sessionUpdate"] = kind
	return args{"method": "session/update", "params": args{"sessionId": "context", "update": update}}
}

func chunk(kind, text string) args {
	return notice(kind, args{"content": args{"type": "text", "text": text}})
}

func (a *puppet) say(chunks ...string) {
	for _, text := range chunks {
		a.send(chunk("agent_message_chunk", text))
	}
}

// sync returns once belay has handled all that the agent has sent.
func (a *puppet) sync() { a.request("_sync", args{})() }

func (a *puppet) think(text string) { a.send(chunk("agent_thought_chunk", text)) }

func (a *puppet) plan(status string) {
	a.send(notice("plan", args{"entries": []args{{"content": "the step", "status": status, "priority": "high"}}}))
}

func (a *puppet) stop(reason string) { a.respond(a.prompt, args{"stopReason": reason}) }

func (a *puppet) answer(text string) {
	a.say(text)
	a.stop("end_turn")
}

// yields ends the prompt once belay has cancelled it.
func (a *puppet) yields() {
	a.w.Helper()
	a.expect("session/cancel")
	a.stop("cancelled")
}

func shellCall(id, command string) args {
	return args{"toolCallId": id, "title": "Shell", "kind": "execute", "rawInput": args{"command": command}}
}

func writeCall(id, path, content string) args {
	return args{"toolCallId": id, "title": "Write", "kind": "edit", "content": []args{{"type": "diff", "path": path, "newText": content}}}
}

func options(idsAndKinds ...string) (all []args) {
	for _, each := range idsAndKinds {
		id, kind, _ := strings.Cut(each, ":")
		all = append(all, args{"optionId": id, "name": id, "kind": kind})
	}
	return all
}

// ask announces a call and asks for permission. The answer is the option that was chosen, or "cancelled".
func (a *puppet) ask(call args, offered ...string) pending {
	if len(offered) == 0 {
		offered = []string{"always:allow_always", "never:reject_always", "no:reject_once", "yes:allow_once"}
	}
	a.send(notice("tool_call", call))
	answer := a.request("session/request_permission", args{"toolCall": args{"toolCallId": call["toolCallId"]}, "options": options(offered...)})
	return func() string {
		a.w.Helper()
		var r struct {
			Outcome struct{ Outcome, OptionID string }
		}
		a.w.must(json.Unmarshal([]byte(answer()), &r))
		return strings.TrimPrefix(r.Outcome.Outcome, "selected") + r.Outcome.OptionID
	}
}

func (a *puppet) report(id, status, output string) {
	a.send(notice("tool_call_update", args{"toolCallId": id, "status": status, "rawOutput": output}))
}

// runs asks about a command, which must be allowed, and runs it.
func (a *puppet) runs(id, command string) {
	a.w.Helper()
	a.w.equal("the answer about "+command, a.ask(shellCall(id, command))(), "yes")
	a.report(id, "completed", a.sh(command))
}

func (a *puppet) runsUnasked(id, command string) {
	a.w.Helper()
	a.send(notice("tool_call", shellCall(id, command)))
	a.report(id, "completed", a.sh(command))
}

// parks starts a turn that parks at a call, and returns the approval's ID.
func (w *world) parks(call args) string {
	w.Helper()
	p, a := w.hosted("ask", "the task")
	answer := a.ask(call)
	a.expect("session/cancel")
	w.equal("the answer", answer(), "cancelled")
	a.stop("cancelled")
	p.wait(3)
	w.awaitNoProcesses()
	return w.approval()
}

func (w *world) rawLog() string { return w.belay(0, "log", "--json", "s").stdout }

func (es events) tools() string {
	return es.list("call.finished", func(e event) string { return e.Tool + " " + e.Status })
}

func (es events) answers() string {
	return es.list("turn.finished", func(e event) string { return e.Output })
}
