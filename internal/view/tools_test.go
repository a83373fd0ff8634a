package view

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/delegate"
	"github.com/belay/belay/internal/tool/files"
	"github.com/belay/belay/internal/tool/shell"
	"github.com/belay/belay/internal/tool/web"
)

func TestDeclarationsNameArgumentsThatTheirToolsHave(t *testing.T) {
	for _, builtin := range slices.Concat(files.Tools(), shell.Tools()[:1], []tool.Tool{files.PatchTool(), delegate.Task(), web.Tool(nil)}) {
		var schema struct{ Properties map[string]any }
		d := declarationOf(builtin.Name)
		if err := json.Unmarshal(builtin.Schema, &schema); err != nil || d.kind == "" {
			t.Fatalf("%s has the kind %q, and its schema gives %v", builtin.Name, d.kind, err)
		}
		for _, name := range []string{d.subject, d.path, d.line, d.content, d.oldText, d.newText, d.patch} {
			if name != "" && schema.Properties[name] == nil {
				t.Errorf("%s has no argument %q", builtin.Name, name)
			}
		}
	}
}

func TestACallWithAnyInputHasABoundedSubject(t *testing.T) {
	long := `{"command":"` + strings.Repeat("é", 5000) + `"}`
	for _, declared := range append(slices.Clone(tools), declaration{tool: "other"}) {
		for _, input := range []string{`null`, `[1]`, `{`, `{"path":7,"offset":"x","input":{},"plan":3}`, long} {
			subject := Describe(declared.tool, json.RawMessage(input)).Subject
			if subject == "" || len(subject) > maxSubject {
				t.Errorf("%s with %.40s: the subject has %d bytes", declared.tool, input, len(subject))
			}
		}
	}
}
