package acp

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/tool"
)

// askGrace is how long a call may be in progress before it counts as unasked. Some agents say that first, and then ask.
const askGrace = 3 * time.Second

// call is one that the agent carries out. It enters the log when the agent asks, or is seen to have begun.
type call struct {
	agent.Report
	ignored bool // belay carries it out, and logs that
	timer   *time.Timer
	*attempt
	*gated
}

// attempt is the gate's side of a call: a run that only waits for the agent's word.
type attempt struct {
	asked, spawned bool

	began chan struct{} // closed once at is set
	at    tool.Call
	shown string // of its output

	ended  chan struct{} // closed once these are set
	once   sync.Once
	text   string
	failed bool
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (c *call) running() bool { return c.gated != nil && closed(c.began) && !closed(c.done) }

func (a *attempt) end(text string, failed bool) {
	a.once.Do(func() {
		a.text, a.failed = text, failed
		close(a.ended)
	})
}

// admit sends a call to the gate as it stands now.
func (g *guest) admit(x *exchange, c *call, asked bool, through way) {
	a, canonical := &attempt{asked: asked, began: make(chan struct{}), ended: make(chan struct{})}, c.Report.Call(g.Sandbox.Dir())
	c.attempt, c.gated = a, g.enter(x, canonical, standIn(canonical, func(ctx context.Context, at tool.Call) (tool.Result, error) {
		a.at = at
		close(a.began)
		select {
		case <-a.ended:
		case <-g.exited: // and not before, or the checkpoint would miss what it writes as it stops
			<-ctx.Done()
			return tool.Result{}, context.Cause(ctx)
		}
		if a.failed {
			return tool.Result{Text: a.text}, errors.New("")
		}
		return tool.Result{Text: a.text}, nil
	}), through)
}

// observe logs a call that the agent has begun without asking. It needs the lock.
func (g *guest) observe(x *exchange, c *call) {
	g.admit(x, c, false, g.t.Observe)
	select {
	case <-c.began:
	case <-c.done:
	}
}

// track finds or adds the call that a report is about. It needs the lock.
func (g *guest) track(x *exchange, r *agent.Report, announces bool) *call {
	if g.Profile.Mend != nil {
		g.Profile.Mend(r)
	}
	c := x.calls[r.ID]
	if c != nil && announces {
		if _, _, ended := c.Result(); ended {
			c = nil // the ID is in use again
		}
	}
	if c == nil {
		c = &call{}
		x.calls[r.ID] = c
	}
	c.Merge(*r)
	c.ignored = c.ignored || g.ours(c)
	return c
}

func (g *guest) ours(c *call) bool {
	var names []string
	for _, t := range g.tools {
		names = append(names, t.Name)
	}
	return c.Ours(names)
}

// report takes a tool_call or its update. It returns when any result is in the log, so that what follows does too.
func (g *guest) report(x *exchange, u agent.Update) {
	if x.over || x.ctx.Err() != nil {
		return
	}
	c := g.track(x, &u.Report, u.Type == "tool_call")
	text, failed, ended := u.Result()
	switch printed := u.Printed(); {
	case c.ignored || c.gated != nil:
	case ended || printed != "":
		g.observe(x, c)
	default:
		g.expect(x, c)
	}
	if c.running() && c.spawned { // belay ran its command, and has all the output
		text = ""
	} else if c.running() {
		c.show(u)
	}
	if ended && c.gated != nil {
		if c.end(strings.TrimPrefix(text, c.shown), failed); !closed(c.began) {
			c.withdraw()
		}
		<-c.done
	}
	if ended {
		c.Report = agent.Report{ID: c.ID, Status: c.Status} // enough to know a repeat
		c.ignored = true
	}
}

// show passes on what an update adds to a running call's output.
func (c *call) show(u agent.Update) {
	printed := u.Printed()
	if rest, all := strings.CutPrefix(u.Shown(), c.shown); all && u.Status == "in_progress" && c.Command != "" {
		printed += rest // it sends all the output so far
	}
	if _, _ = io.WriteString(c.at.Output, printed); len(c.shown) < tool.MaxText*16 {
		c.shown += printed
	}
}

// expect logs a call that is in progress and silent, unless the agent asks about it first.
func (g *guest) expect(x *exchange, c *call) {
	if c.Status != "in_progress" || c.timer != nil {
		return
	} else if len(g.Profile.Asks) == 0 {
		g.observe(x, c)
		return
	}
	c.timer = time.AfterFunc(askGrace, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if c.gated == nil && !c.ignored && !x.over && x.ctx.Err() == nil {
			g.observe(x, c)
		}
	})
}
