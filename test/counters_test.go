package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

func TestEveryCounterHasCutRepliesAndSummaries(t *testing.T) {
	cut := reply{Text: strings.Repeat("word ", 100), Fault: modeltest.Drop}
	w := newWorld(t, cut, say("One."), say("A summary."), say("Two."))
	s := w.serveAPI("all")
	s.create(args{})
	follower := s.follow("")
	s.prompt("first")
	follower.until("turn.finished")
	s.do(204, "POST /v1/sessions/s/compact", nil)
	s.prompt("second")
	follower.until("turn.finished")
	log := w.log("s")
	w.equal("cut replies and summaries", len(log.of("usage.recorded"))+len(log.of("context.compacted")), 2)

	var total model.Usage
	for _, row := range pages[struct{ Usage model.Usage }](s, "/v1/usage") {
		total = total.Plus(row.Usage)
	}
	w.equal("the session's output", int64(w.sessionUsage("s").Output), total.Output)
	w.has(s.do(200, "GET /metrics", nil),
		fmt.Sprintf("{kind=\"input\"} %d\n", total.Input), fmt.Sprintf("{kind=\"output\"} %d\n", total.Output))
}
