package runner

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/viewtest"
	"github.com/belay/belay/session"
)

func TestScripts(t *testing.T) {
	viewtest.Run(t, "/run", func(log []session.Update) string {
		events := newRecorder(true)
		events.b, events.servers = true, []serverSpec{{Name: "db"}}
		for _, u := range log {
			events.see(u)
		}
		events.spent()
		var b strings.Builder
		for _, e := range events.emitted {
			b.WriteString(string(encode(e)) + "\n")
		}
		return b.String() + "output: " + events.text.String() + "\nthought: " + events.thought.String()
	})
}
