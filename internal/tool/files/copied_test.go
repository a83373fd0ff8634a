package files_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/tool"
)

func TestOutputThatWasCutIsNotWrittenAsAFile(t *testing.T) {
	output := tool.NewBuffer(8 << 10)
	_, err := output.Write([]byte(strings.Repeat("a row of data\n", 5000)))
	must(t, err)
	w := newWorkspace(t, nil)
	w.fails("write", args{"path": "copy.txt", "content": output.String()}, "the middle of some long output")
	w.ok("write", args{"path": "notes.md", "content": "It prints:\n[... 5 bytes omitted ...]\n"})
}

func TestSettingsUnderANameLikeADocumentsAreWritten(t *testing.T) {
	w := newWorkspace(t, nil)
	w.ok("write", args{"path": "docs/.pages", "content": "title: Guide\n"})
	w.ok("write", args{"path": "app.pkl", "content": "port = 80\n"})
}
