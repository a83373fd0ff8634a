package test

import (
	"io"
	"os"
	"strings"
	"testing"
)

func TestStdinThatIsNotAskedForIsSaidFirstAndLeftUnread(t *testing.T) {
	for name, c := range map[string]struct {
		early  string
		closed bool
	}{
		"a quick program":                {"a diff", true},
		"a slow program, or a CI runner": {"", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, hang("thinking"))
			stdin, feed, err := os.Pipe()
			w.must(err)
			defer stdin.Close()
			defer feed.Close()
			_, err = feed.WriteString(c.early)
			w.must(err)
			if c.closed {
				feed.Close()
			}
			p := w.command(run("none", "review")...)
			p.cmd.Stdin = stdin
			p.start()
			w.awaitRequests(1)
			w.await("the warning, while the turn runs", func() bool { return strings.Contains(p.stderr.String(), "stdin was not read") })
			p.kill()
			w.equal("the conversation", w.seen(), "user: review\n")
			feed.Close()
			left, err := io.ReadAll(stdin)
			w.must(err)
			w.equal("what is left for the next program", string(left), c.early)
		})
	}
}

func TestStdinThatCanBringNothingGetsNoWarning(t *testing.T) {
	w := newWorld(t, say("one"), say("two"), say("three"))
	w.write("empty", "")
	ended, feed, err := os.Pipe()
	w.must(err)
	feed.Close()
	empty, err := os.Open(w.path("empty"))
	w.must(err)
	null, err := os.Open(os.DevNull)
	w.must(err)
	for _, stdin := range []*os.File{ended, empty, null} {
		p := w.command(run("none", "review")...)
		p.cmd.Stdin = stdin
		w.lacks(p.start().wait(0).stderr, "stdin")
		stdin.Close()
	}
}
