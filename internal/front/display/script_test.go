package display_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/testkit/viewtest"
	"github.com/belay/belay/session"
)

func TestScripts(t *testing.T) {
	show := func(log []session.Update, width int, whole bool) string {
		var b strings.Builder
		transcript := display.Transcript{Screen: &display.Screen{W: &b, Width: width}, Whole: whole}
		for _, u := range log {
			transcript.Show(u)
		}
		return strings.ReplaceAll(b.String(), "\r\x1b[K", " (erased)\n")
	}
	viewtest.Run(t, "belay run, to a pipe", func(log []session.Update) string { return show(log, 0, false) })
	viewtest.Run(t, "belay run, on a terminal", func(log []session.Update) string { return show(log, 80, false) })
	viewtest.Run(t, "belay log", func(log []session.Update) string { return show(viewtest.Events(log), 0, true) })
}
