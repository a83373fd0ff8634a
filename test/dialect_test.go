package test

import "testing"

func TestCallsInOtherAgentsDialectsRun(t *testing.T) {
	w := newWorld(t,
		calls(
			call{Tool: "Read", Input: `{"file_path":"sub/a.txt","offset":"2","limit":1.0}`},
			call{Tool: "Edit", Input: `"{\"file_path\":\"sub/a.txt\",\"old_string\":\"o\",\"new_string\":\"0\",\"replace_all\":\"true\"}"`},
			call{Tool: "shell", Input: `{"command":["bash","-lc","cat a.txt"],"workdir":"sub","description":"Show it"}`},
			call{Tool: "bash", Input: `{"command":"touch stray; echo ran","workdir":"absent"}`},
			call{Tool: "Bash", Input: `{"command":"true","timeout":120000}`},
		),
		say("done"))
	w.write("sub/a.txt", "one\ntwo\nthree\n")
	w.belay(0, run("auto", "go")...)
	w.has(w.seen(), "tool: 2\ttwo\n", "Edited sub/a.txt in 2 places", "0ne\ntw0\n", "No such file or directory")
	w.lacks(w.seen(), "invalid_tool_arguments", "ran\n")
	w.has(string(w.lastRequest().Body), `{\"command\":\"true\",\"timeout\":120}`)
}

func TestRulesHoldUnderAToolsOtherNames(t *testing.T) {
	w := newWorld(t, calls(call{Tool: "run_shell_command", Input: `{"cmd":"touch made"}`}), say("done"))
	w.configure("deny = [\"bash(touch)\"]\n")
	w.belay(0, run("all", "go")...)
	w.has(w.seen(), "tool_not_allowed")
}

func TestArgumentsOfTheWrongFormGetTheSchema(t *testing.T) {
	w := newWorld(t, calls(call{Tool: "write", Input: `{"path":"a","content":"x","append":true}`}, call{Tool: "read", Input: `{"path":`}), say("done"))
	w.belay(0, run("auto", "go")...)
	w.has(w.seen(), "append", `The schema of write is: {"type":"object"`, `"content"`, "cut off", "The schema of read is:", `"offset"`)
	w.equal("the file", w.read("a"), "")
}

func TestAListOfEditsIsMadeInOrder(t *testing.T) {
	w := newWorld(t,
		calls(
			call{Tool: "MultiEdit", Input: `{"file_path":"a.txt","edits":[{"old_string":"one","new_string":"1"},{"old_string":"1\ntwo","new_string":"1\n2"}]}`},
			call{Tool: "edit", Input: `{"path":"a.txt","edits":[{"oldText":"absent","newText":"x"},{"oldText":"three","newText":"3"}]}`},
			call{Tool: "edit", Input: `{"path":"a.txt","edits":[{"path":"b.txt","oldText":"1","newText":"x"}]}`},
		),
		say("done"))
	w.write("a.txt", "one\ntwo\nthree\n")
	w.belay(0, run("auto", "go")...)
	w.equal("the file", w.read("a.txt"), "1\n2\n3\n")
	w.has(w.seen(), "tool: Edited", "tool: Edited", "tool: old_text is not in a.txt", "tool: Edited", "The schema of edit is")
}
