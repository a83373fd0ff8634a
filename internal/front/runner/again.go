package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// turnKey has the text in it, so a new message is never dropped for reusing a turnId.
func turnKey(turnID, text string) string {
	if blank(turnID) || text == "" {
		return ""
	}
	return fmt.Sprintf("turn-%.16x", sha256.Sum256(encode([]string{turnID, text})))
}

// visit is a request that a session is serving.
type visit struct {
	turnKey string
	over    chan struct{}
}

// enter lets one request at a time into a session. A retry waits for the request that it repeats.
func (n *run) enter(ctx context.Context) (leave func(), _ error) {
	for mine := (visit{n.turnKey, make(chan struct{})}); ; {
		found, busy := n.busy.LoadOrStore(n.id, mine)
		if !busy {
			return func() {
				n.busy.Delete(n.id)
				close(mine.over)
			}, nil
		}
		other, _ := found.(visit)
		if n.turnKey == "" || other.turnKey != n.turnKey {
			return nil, session.ErrBusy
		}
		select {
		case <-other.over:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// again answers a retry with how its turn ended, or carries that turn on.
func (n *run) again(ctx context.Context, current state.State) (rest service.Result, _ error) {
	var started session.Event
	for e, err := range n.client.Log(ctx, n.id) {
		if err != nil {
			return rest, err
		}
		if b, ok := e.Body.(session.TurnStarted); ok && b.Key == n.turnKey {
			started = e
		} else if b, ok := e.Body.(session.TurnFinished); ok && started.Seq > 0 {
			n.events.resume(started, state.Turn{})
			n.events.repeat(b.Output)
			rest.TurnFinished = b
			return rest, nil
		}
	}
	if started.Seq == 0 || !n.fits(current.Settings) {
		return rest, errors.New("the turnId has been used by a request with other settings; send a new one")
	}
	n.text = ""
	return n.resume(ctx, started, current)
}
