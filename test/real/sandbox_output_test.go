//go:build real

package real_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestRemoteCallsFindLongOutputInThisTurnAndTheNext(t *testing.T) {
	f := newDaemonFar(t)
	// onFile makes a call with the file that the first result names. A step runs with the lock held.
	onFile := func(call func(file string) step) step {
		return func() modeltest.Call {
			var file string
			for _, m := range f.last.Messages {
				if m.Role == "tool" && file == "" {
					file = regexp.MustCompile(`/\S+\.txt`).FindString(m.Content)
				}
			}
			return call(file)()
		}
	}
	command := onFile(func(file string) step { return shell("sed -n 54321p " + file) })
	search := onFile(func(file string) step { return calling("grep", map[string]any{"pattern": "^54321$", "path": file}) })
	read := onFile(func(file string) step {
		return calling("read", map[string]any{"path": file, "offset": 54321, "limit": 1})
	})
	outputs := f.turn(shell("seq 100000"), search, command)[1:]
	outputs = append(outputs, f.turn(command, read)...)
	outputs = append(outputs, f.turn(read)...)
	for i, output := range outputs {
		if !strings.Contains(output, "54321") {
			t.Errorf("call %d gave %q", i, output)
		}
	}
}
