package local

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

const (
	// grace is the time between SIGTERM and SIGKILL, and from that to giving up.
	grace = 2 * time.Second

	// stopPoll is how often processes that are being stopped are counted.
	stopPoll = 10 * time.Millisecond

	// orphanPoll is how often a helper that cannot adopt orphans counts its
	// descendants, to know them again once their parents have gone.
	orphanPoll = 500 * time.Millisecond
)

// helper spawns, watches and ends commands. It runs in the helper process.
type helper struct {
	wire  *wire
	cfg   setup
	shell []string
	jail  *jail // jail is nil unless commands are confined.

	limiter *limiter
	ready   readiness

	mu       sync.Mutex
	census   *census
	commands map[string]*command // commands holds those that are not yet gone.
	strays   *command            // strays is set on closing, to end the processes that belong to no command.
	poll     *time.Timer
}

// command is the helper's view of one command.
type command struct {
	*family
	began  time.Time
	exited bool
	killAt time.Time       // killAt is zero until the command is asked to stop.
	dying  time.Duration   // dying is how long the command may take to die of SIGKILL, if that is more than the grace.
	asked  map[procID]bool // asked holds the members outside the shell's group that got SIGTERM.
}

func newHelper(w *wire, cfg setup, c *census) *helper {
	h := &helper{wire: w, cfg: cfg, shell: findShell(cfg.Env), census: c, commands: map[string]*command{}}
	h.limiter = newLimiter(h)
	h.poll = time.AfterFunc(orphanPoll, h.watch)
	return h
}

// serve handles requests until belay goes away, and returns when it is safe to
// exit. One goroutine both receives descriptors and spawns, so that no command
// inherits another's before it is marked close-on-exec.
func (h *helper) serve() {
	children := make(chan os.Signal, 1)
	signal.Notify(children, unix.SIGCHLD)
	go func() {
		for range children {
			h.watch()
		}
	}()
	for {
		var req request
		if h.wire.receive(&req) != nil {
			break
		}
		h.handle(req)
	}
	if h.cfg.Isolated {
		return // The kernel kills the rest of the namespace.
	}
	// Commands get no grace now: the session is free, and its next owner may already be at work.
	h.mu.Lock()
	defer h.mu.Unlock()
	h.census.killAll(append(h.families(), h.census.strays))
}

func (h *helper) handle(req request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch req.Op {
	case opStart:
		pid, err := h.spawn(req)
		if err != nil {
			h.tell(reply{ID: req.ID, Err: err.Error()})
			return
		}
		h.commands[req.ID] = &command{family: &family{id: req.ID, shell: pid}, began: time.Now()}
		h.tell(reply{ID: req.ID, Stage: stageStarted, Shell: pid})
		h.limiter.started(h.commands[req.ID])
		h.schedule()
	case opStop:
		if c := h.commands[req.ID]; c != nil {
			h.census.count(h.families())
			c.stop()
			h.schedule()
		}
	case opSocket, opStage:
		h.lend(req)
	case opCount:
		h.limiter.temp.add(req.Path)
	case opClose:
		if h.strays == nil {
			h.strays = &command{family: h.census.strays}
			h.update()
			h.strays.stop()
			for _, c := range h.commands {
				c.stop()
			}
		}
	}
}

// tell ignores a failure: belay has gone, and serve is about to find out.
func (h *helper) tell(r reply) { _ = h.wire.send(r) }

func (h *helper) families() []*family {
	families := make([]*family, 0, len(h.commands))
	for _, c := range h.commands {
		families = append(families, c.family)
	}
	return families
}

func (h *helper) watch() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.update()
}

// update reports what has ended, and kills what has outstayed its grace.
func (h *helper) update() {
	statuses, childless := reap()
	if childless && adoptsOrphans {
		h.census.reset(h.families()) // The usual case does not need the process table.
	} else {
		h.census.count(h.families())
	}
	for id, c := range h.commands {
		if status, ok := statuses[c.shell]; ok && !c.exited {
			c.exited = true
			h.limiter.exiting(c)
			exit := exitOf(status)
			exit.Lingering = len(c.members) > 0 || h.census.straySince(c.began)
			h.tell(reply{ID: id, Stage: stageExited, Exit: exit})
		}
		switch {
		case c.exited && len(c.members) == 0:
			h.tell(reply{ID: id, Stage: stageGone, Exit: sandbox.Exit{Lingering: h.census.straySince(c.began)}})
		case !c.enforce():
			h.tell(reply{ID: id, Err: "the command could not be killed"})
		default:
			continue
		}
		delete(h.commands, id)
		h.limiter.shells.Delete(c.shell)
	}
	if h.strays != nil {
		straysAreOver := len(h.strays.members) == 0 || !h.strays.enforce()
		if straysAreOver && len(h.commands) == 0 {
			h.jail.close()
			syscall.Exit(0)
		}
	}
	h.schedule()
}

// schedule sets the next update, where no SIGCHLD can be counted on for it.
func (h *helper) schedule() {
	stopping := h.strays != nil
	for _, c := range h.commands {
		stopping = stopping || !c.killAt.IsZero()
	}
	switch {
	case stopping:
		h.poll.Reset(stopPoll)
	case !adoptsOrphans && len(h.commands) > 0:
		h.poll.Reset(orphanPoll)
	}
}

// stop asks once, so that a trap's clean-up is not itself cut short.
func (c *command) stop() {
	if c.killAt.IsZero() {
		c.killAt = time.Now().Add(grace)
		c.signal(unix.SIGTERM)
		c.signal(unix.SIGCONT) // A suspended process has to run to act on SIGTERM.
		c.asked = map[procID]bool{}
		for _, p := range c.members {
			c.asked[p.procID] = p.group != c.shell
		}
	}
}

// askLatecomers sends SIGTERM to the processes that were forking or leaving the group as stop
// signalled. It spares any whose parent lives, as they may be its clean-up.
func (c *command) askLatecomers() {
	for _, p := range c.members {
		isParent := func(q proc) bool { return q.pid == p.parent }
		wasMissed := p.group != c.shell && p.pid > 1 && !c.asked[p.procID]
		if wasMissed && !slices.ContainsFunc(c.members, isParent) {
			c.asked[p.procID] = true
			_ = unix.Kill(p.pid, unix.SIGTERM)
		}
	}
}

// enforce kills a command whose grace is over. It reports false once that has
// proved useless, as it does for a process of another user or stuck in a driver.
func (c *command) enforce() bool {
	if c.killAt.IsZero() {
		return true
	}
	if time.Now().Before(c.killAt) {
		c.askLatecomers()
		return true
	}
	c.signal(unix.SIGKILL)
	return time.Since(c.killAt) < max(grace, c.dying)
}

// reap collects the children that have ended, and reports whether none is left.
func reap() (statuses map[int]unix.WaitStatus, childless bool) {
	statuses = map[int]unix.WaitStatus{}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 {
			return statuses, err == unix.ECHILD
		}
		statuses[pid] = status
	}
}

func exitOf(status unix.WaitStatus) sandbox.Exit {
	if !status.Signaled() {
		return sandbox.Exit{Code: status.ExitStatus()}
	}
	name := unix.SignalName(status.Signal())
	if name == "" {
		name = status.Signal().String()
	}
	return sandbox.Exit{Code: 128 + int(status.Signal()), Signal: name}
}
