package dialect_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/delegate"
	"github.com/belay/belay/internal/tool/dialect"
	"github.com/belay/belay/internal/tool/files"
	"github.com/belay/belay/internal/tool/plan"
	"github.com/belay/belay/internal/tool/shell"
	"github.com/belay/belay/model"
)

func tools() []tool.Tool {
	own := slices.Concat(files.Tools(), shell.ConfinedTools(), []tool.Tool{files.PatchTool(), plan.Tool(), delegate.Task()})
	for i := range own {
		own[i].Builtin = true
	}
	foreign := func(name, schema string) tool.Tool {
		return tool.Tool{Tool: model.Tool{Name: name, Schema: json.RawMessage(schema)}}
	}
	return append(own,
		foreign("mcp__db__get_row", `{"type":"object","properties":{"id":{"type":"integer"},"key":{"type":"string"},"timeout":{"type":"number"},
			"either":{"type":["string","integer"]},"page":{"anyOf":[{"type":"integer"},{"type":"null"}]},"any":true,
			"where":{"type":"object","properties":{"live":{"type":"boolean"}}}}}`),
		foreign("mcp__git__open_issue", `{"type":"object","properties":{"name":{"type":"string"},"body":{"type":"string"}},"additionalProperties":false}`),
		foreign("mcp__fs__list_directory", `{"type":"object"}`),
	)
}

func TestACallWithOneMeaningIsRewritten(t *testing.T) {
	for _, c := range [][4]string{
		{"read", `{"path":"a","offset":"7","limit":5.0}`, "read", `{"path":"a","offset":7,"limit":5}`},
		{"Read", `{"file_path":"a"}`, "read", `{"path":"a"}`},
		{"functions.read<|channel|>commentary", `{"filePath":"a","path":"a"}`, "read", `{"path":"a"}`},
		{"read_file", `{"target_file":"a","start_line":"3","end_line":4,"explanation":"x"}`, "read", `{"path":"a","offset":3,"limit":2}`},
		{"str_replace_editor", `{"command":"view","path":"a","view_range":[2,-1]}`, "read", `{"path":"a","offset":2}`},
		{"read", `"{\"path\":\"a\"}"`, "read", `{"path":"a"}`},
		{"read", `{"arguments":"{\"path\":\"a\"}"}`, "read", `{"path":"a"}`},
		{"read", "```json\n{\"path\":\"a\",}\n```", "read", `{"path":"a"}`},
		{"read", `{}{"path":"a"}`, "read", `{"path":"a"}`},
		{"read", `[{"path":2024}]`, "read", `{"path":"2024"}`},
		{"write_file", "{\"path\":\"a\",\"contents\":\"<\\\"x\n\ty\\\\\"}", "write", `{"path":"a","content":"<\"x\u000a\u0009y\\"}`},
		{"Edit", `{"file_path":"a","old_string":"b","new_string":"c","replace_all":"true"}`, "edit", `{"path":"a","old_text":"b","new_text":"c","replace_all":true}`},
		{"Grep", `{"pattern":"x","-i":true,"-n":true,"-A":3,"-B":1,"output_mode":"content","include":"*.go"}`, "grep", `{"pattern":"x","ignore_case":true,"glob":"*.go","context":3}`},
		{"Bash", `{"command":"ls","description":"List","timeout":120000}`, "bash", `{"command":"ls","timeout":120}`},
		{"bash", `{"command":"ls","timeout":"5000","hosts":"pypi.org","host_ports":"[\"80\"]"}`, "bash", `{"command":"ls","timeout":5,"hosts":["pypi.org"],"host_ports":[80]}`},
		{"shell", `{"command":["bash","-lc","ls | wc"],"workdir":"it's","timeout_ms":1500}`, "bash", `{"command":"cd './it'\\''s' || exit\nls | wc","timeout":1.5}`},
		{"bash", `{"command":["echo","a; b"]}`, "bash", `{"command":"'echo' 'a; b'"}`},
		{"exec_command", `{"cmd":"ls","workdir":".","run_in_background":"False"}`, "bash", `{"command":"ls","background":false}`},
		{"bash", `{"command":"ls","timeout":"2m","dangerouslyDisableSandbox":false,"sandbox_permissions":"use_default"}`, "bash", `{"command":"ls","timeout":120}`},
		{"read", `{"path":"a","limit":-1}`, "read", `{"path":"a"}`},
		{"update_plan", `{"plan":[{"content":"a","status":"pending","reason":"x"}]}`, "update_plan", `{"plan":[{"step":"a","status":"pending"}]}`},
		{"KillShell", `{"shell_id":"job-1"}`, "job", `{"id":"job-1","action":"stop"}`},
		{"TodoWrite", `{"todos":[{"content":"a","status":"In Progress","activeForm":"A"}]}`, "update_plan", `{"plan":[{"step":"a","status":"in_progress"}]}`},
		{"Task", `{"description":"d","prompt":"p","subagent_type":"Explore"}`, "task", `{"prompt":"p","read_only":true}`},
		{"get_row", `{"ID":"1311768467463790321","key":1311768467463790321,"page":"2","where":"{\"live\":\"true\"}"}`,
			"mcp__db__get_row", `{"id":1311768467463790321,"key":"1311768467463790321","page":2,"where":{"live":true}}`},
		{"apply_patch", "*** Begin Patch\n*** End Patch", "apply_patch", `{"input":"*** Begin Patch\n*** End Patch"}`},
		{"bash", `{"command":"apply_patch <<'EOF'\n*** Begin Patch\n*** End Patch\nEOF\n"}`, "apply_patch", `{"input":"*** Begin Patch\n*** End Patch"}`},
		{"shell", `{"command":["apply_patch","*** Begin Patch\n*** End Patch"]}`, "apply_patch", `{"input":"*** Begin Patch\n*** End Patch"}`},
	} {
		got := new(dialect.Translator).Translate(dialect.Call{Tool: c[0], Arguments: c[1]}, tools())
		if want := (dialect.Call{Tool: c[2], Arguments: c[3]}); got != want {
			t.Errorf("%s %s\n got %v\nwant %v", c[0], c[1], got, want)
		}
	}
}

func TestACallThatIsRightOrUnclearStaysAsItCame(t *testing.T) {
	for _, c := range [][2]string{
		{"read", `{ "path": "a",  "offset": 7, "limit": null }`},
		{"read", `{"path":"a","offset":7.5}`},
		{"read", `{"path":"a","file_path":"b"}`},
		{"read", `{"path":"a"}{"path":"b"}`},
		{"write", `{"path":"a","content":"cut off`},
		{"write", `{"path":"a","content":"whole"`},
		{"write", `{"path":"a","content":{"b":1}}`},
		{"write", `{"path":"a","content":"x","append":true}`},
		{"edit", `{"path":"a","old_text":"b","new_text":"c","dry_run":true}`},
		{"grep", `{"pattern":"x","output_mode":"count"}`},
		{"bash", `{"command":"sleep 1","timeout":3000}`},
		{"bash", `{"command":"sleep 1","timeout":7200}`},
		{"bash", `{"command":"ls","hosts":"a.org,b.org"}`},
		{"bash", `{"command":"apply_patch <<EOF\n*** Begin Patch\n*** End Patch\nEOF\nmake"}`},
		{"str_replace_editor", `{"command":"insert","path":"a"}`},
		{"list_directory", `{"path":"a"}`},
		{"bash", `{"command":"ls","dangerouslyDisableSandbox":true}`},
		{"update_plan", `{"plan": [ {"step": "a", "status": "pending"} ], "explanation": "x"}`},
		{"mcp__git__open_issue", `{"name":"a","description":"The whole report."}`},
		{"mcp__db__get_row", `{"id":1311768467463790321,"timeout":120000,"either":"7","any":"7","description":"kept"}`},
	} {
		sent := dialect.Call{Tool: c[0], Arguments: c[1]}
		if got := new(dialect.Translator).Translate(sent, tools()); got != sent {
			t.Errorf("%v became %v", sent, got)
		}
	}
}

func FuzzTranslateGivesValidJSONOrWhatItGot(f *testing.F) {
	f.Add("Edit", `{"file_path":"a","edits":[{"old":1}]}`)
	f.Add("shell", `"{\"command\":[\"ls\"],\"cwd\":\"~\"}"`)
	all := tools()
	f.Fuzz(func(t *testing.T, name, arguments string) {
		got := new(dialect.Translator).Translate(dialect.Call{Tool: name, Arguments: arguments}, all)
		if got.Arguments != arguments && !json.Valid([]byte(got.Arguments)) {
			t.Errorf("%q became %q", arguments, got.Arguments)
		}
	})
}
