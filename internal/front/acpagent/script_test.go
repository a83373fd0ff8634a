package acpagent

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/testkit/viewtest"
	"github.com/belay/belay/session"
)

func TestScripts(t *testing.T) {
	show := func(log []session.Update, history bool) string {
		var b strings.Builder
		encoder := json.NewEncoder(&b)
		encoder.SetEscapeHTML(false)
		v := newFeed(&thread{cwd: "/w"})
		v.window = func() int { return 100_000 }
		v.replaced = func(string) string { return "--- c.go\n+++ c.go\n@@ -1 +1 @@\n-before\n+after\n" }
		v.out = func(u acp.SessionUpdate) {
			if err := encoder.Encode(u); err != nil {
				t.Error(err)
			}
		}
		v.history = history
		for _, u := range log {
			// A call's live output is sent by a timer, which would make the order uncertain.
			if d, _ := u.(session.Delta); d.Call == "" {
				v.see(u)
			}
		}
		return b.String()
	}
	viewtest.Run(t, "editor", func(log []session.Update) string { return show(log, false) })
	viewtest.Run(t, "editor, loading the session", func(log []session.Update) string { return show(viewtest.Events(log), true) })
}
