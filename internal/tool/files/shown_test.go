package files_test

import (
	"encoding/json"
	"testing"

	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/session"
)

// The tools' rows in package view read their reports, so a change to the wording must keep these diffs.
func TestAChangeIsShownAtItsPlaceInTheFile(t *testing.T) {
	for _, tt := range []struct {
		tool string
		in   args
		want string
	}{
		{"edit", args{"path": "f", "old_text": "c", "new_text": "d"}, "@@ -4 +4 @@\n-c\n+d\n"},
		{"edit", args{"path": "f", "old_text": "b", "new_text": "d", "replace_all": true}, "@@ -2 +2 @@\n-b\n+d\n"},
		{"write", args{"path": "new", "content": "d"}, "@@ -0,0 +1 @@\n+d\n"},
	} {
		output := newWorkspace(t, tree{"f": "a\nb\nb\nc\n"}).ok(tt.tool, tt.in)
		input, err := json.Marshal(tt.in)
		must(t, err)
		call := view.Call{Tool: tt.tool, Display: view.Describe(tt.tool, input), Result: &session.CallFinished{Output: output}}
		equal(t, call.Diff(), tt.want)
	}
}
