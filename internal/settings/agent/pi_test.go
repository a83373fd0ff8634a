package agent

import (
	"strings"
	"testing"
)

// On a busy machine the extension's question overtakes pi's report of the call.
func TestPisQuestionIsEnoughForPolicy(t *testing.T) {
	ask := func(tool string, input object) Call {
		message := string(raw(object{"id": "call_1", "input": input}))
		r := Report{ID: "pi-ui-1", Kind: "other", Title: tool, Input: raw(object{"message": message})}
		Find("pi", nil).Mend(&r)
		return r.Call("/w")
	}
	if c := ask("bash", object{"command": "rm x"}); c.Command != "rm x" {
		t.Errorf("a command is %+v", c)
	}
	if c := ask("read", object{"path": "/w/x"}); !c.ReadOnly || strings.Join(c.Paths, " ") != "x" {
		t.Errorf("a read is %+v", c)
	}
	if c := ask("write", object{"path": "/w/x", "content": "new"}); c.Content == nil || strings.Join(c.Paths, " ") != "x" {
		t.Errorf("a write is %+v", c)
	}
	if c := ask("edit", object{"path": "/w/x", "edits": []object{{"oldText": "a", "newText": "b"}}}); !strings.Contains(c.Diff, "+b") {
		t.Errorf("an edit is %+v", c)
	}
}
