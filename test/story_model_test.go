package test

import (
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// replyQueue holds the replies that a story has written and belay has not yet asked for.
type replyQueue struct {
	t       *testing.T
	mu      sync.Mutex
	replies []reply
}

func (q *replyQueue) next(r modeltest.Request) reply {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.replies) == 0 {
		q.t.Errorf("the model was asked once too often, after: %s", r.Messages[len(r.Messages)-1].Raw)
		return reply{Status: 400}
	}
	first := q.replies[0]
	q.replies = q.replies[1:]
	return first
}

func (q *replyQueue) left() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.replies)
}

// add is the command "model", which starts a reply.
func (q *replyQueue) add(ts *testscript.TestScript, args []string) outcome {
	q.mu.Lock()
	q.replies = append(q.replies, reply{})
	q.mu.Unlock()
	return q.extend(ts, args)
}

// extend is the command "and", which adds to the last reply.
func (q *replyQueue) extend(ts *testscript.TestScript, args []string) outcome {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := &q.replies[len(q.replies)-1]
	switch args[0] {
	case "says":
		r.Text = args[1]
	case "recites":
		r.Text = ts.ReadFile(args[1])
	case "thinks":
		r.Reasoning = args[1]
	case "runs":
		r.Calls = append(r.Calls, bash(args[1]))
	case "calls":
		r.Calls = append(r.Calls, call{Tool: args[1], Input: args[2]})
	case "finishes":
		r.Finish = args[1]
	case "fails":
		r.Status, r.Body = number(ts, args[1]), args[2]
	case "hangs":
		r.Fault = modeltest.Hang
	case "disconnects":
		r.Fault = modeltest.Drop
	default:
		ts.Fatalf("a model has no action named %s", args[0])
	}
	return outcome{}
}
