package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/sandbox"
)

// patience is how long a helper has to stop a command before it counts as stuck.
const patience = 3 * grace

var errNotSent = errors.New("the process helper has died")

// link is belay's connection to one helper.
type link struct {
	box    *Sandbox
	cfg    setup
	wire   *wire
	helper *os.Process
	broker *broker // broker is nil unless commands' sockets are trapped.
	ready  readiness

	// life ends once the helper and its commands have.
	life context.Context

	gateway  gateway
	forwards forwards
	networks sync.Map // networks holds, by process, the function that closes what was opened for it.

	mu        sync.Mutex
	processes map[string]*process    // processes holds those that are not yet gone. It is nil once the helper has died.
	loans     map[string]chan<- loan // loans holds the descriptors that were asked for and have yet to come.
	origins   map[int]*process       // origins holds, by session ID, the commands that writes were found to come from.
	usual     []mount                // usual is the latest plan for commands that have no paths of their own.
}

func (s *Sandbox) newLink(w *wire, helper *os.Process, cfg setup) *link {
	l := &link{
		box: s, cfg: cfg, wire: w, helper: helper,
		processes: map[string]*process{},
		loans:     map[string]chan<- loan{},
		origins:   map[int]*process{},
		forwards:  forwards{byPort: map[int]*forward{}},
	}
	l.broker = newBroker(l, cfg)
	return l
}

// run begins the link's life, once the helper is ready.
func (l *link) run() {
	life, end := context.WithCancel(context.Background())
	l.life = life
	go func() {
		defer end()
		l.listen()
		l.cleanUp()
	}()
}

// receive gives the helper's next reply, and serves the listeners that come before it.
func (l *link) receive() (reply, error) {
	for {
		var r reply
		if err := l.wire.receive(&r); err != nil || r.Listener == noListener {
			return r, err
		}
		if err := l.takeListener(r.Listener); err != nil {
			return reply{}, err
		}
	}
}

// usualMounts gives the latest plan for commands that have no paths of their own.
func (l *link) usualMounts() []mount {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.usual
}

func (l *link) isBroken() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.processes == nil
}

// listen hands replies to their processes until the helper ends. It never
// blocks on one, so a slow reader of one command's output holds up no other.
func (l *link) listen() {
	for {
		r, err := l.receive()
		if err != nil {
			return
		}
		if r.Stage >= stageExited {
			l.box.made.confirm()
		}
		l.mu.Lock()
		if p := l.processes[r.ID]; p != nil && p.advance(r) {
			delete(l.processes, r.ID)
		}
		if asker := l.loans[r.ID]; asker != nil {
			delete(l.loans, r.ID)
			asker <- l.takeLoan(r)
		}
		l.mu.Unlock()
	}
}

// cleanUp reaps the helper, and ends and fails the commands that it left.
func (l *link) cleanUp() {
	l.mu.Lock()
	left := l.processes
	l.processes = nil
	l.mu.Unlock()

	_ = l.wire.conn.Close()
	_ = l.helper.Kill()
	how := "died"
	if state, err := l.helper.Wait(); err == nil {
		how = fmt.Sprintf("died (%s)", state)
	}
	if !l.cfg.Isolated && len(left) > 0 {
		var families []*family
		for _, p := range left {
			families = append(families, &family{id: p.id, shell: p.shell})
		}
		sweep(families)
	}
	l.broker.Close()
	l.box.made.confirm()
	if l.ready.Temp != "" { // The helper has removed the folder, unless the helper was killed.
		removeTree(l.ready.Temp)
	}
	for _, p := range left {
		p.advance(reply{Err: "the process helper " + how + " and took the command with it; the command may have partly run"})
	}
}

func (l *link) start(ctx context.Context, req request, cmd sandbox.Command) (*process, error) {
	s, err := newStreams(cmd)
	if err != nil {
		return nil, err
	}
	p := newProcess(l, rand.Text(), cmd, s)
	req.Errors, req.Input = cmd.Errors != nil, cmd.Input != nil
	req.Unlisted = cmd.Unlisted
	err = l.submit(p, req, s.descriptors())
	closeFiles(s.theirs)
	if err == nil {
		select {
		case err = <-p.started:
		case <-ctx.Done():
			err = ctx.Err()
			go p.Stop()
		}
	}
	if err != nil {
		closeFiles(s.ours)
		return nil, err
	}
	s.flow(l.life)
	return p, nil
}

func (l *link) submit(p *process, req request, fds []int) error {
	l.mu.Lock()
	if l.processes == nil {
		l.mu.Unlock()
		return errNotSent
	}
	l.processes[p.id] = p
	if req.Wide {
		p.mounts = req.Mounts
	} else {
		l.usual = req.Mounts
	}
	clear(l.origins) // The new shell may get the ID of a session that has ended.
	l.mu.Unlock()

	req.Op, req.ID = opStart, p.id
	if err := l.wire.send(req, fds...); err != nil {
		// Half a message may have gone out, so this wire is of no more use.
		_ = l.wire.conn.Close()
		<-l.life.Done()
		return fmt.Errorf("%w: %w", errNotSent, err)
	}
	return nil
}

// ask sends a request to end something, and waits for it to be done. A helper
// that does not manage is killed, which ends all of its commands.
func (l *link) ask(req request, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	default:
	}
	stuck := awake.AfterFunc(patience, func() { _ = l.helper.Kill() })
	defer stuck.Stop()
	late, cancel := awake.WithTimeoutCause(context.Background(), 2*patience, errors.New("some processes could not be killed"))
	defer cancel()
	_ = l.wire.send(req) // Sending fails only if the helper has died, which ends the wait too.
	select {
	case <-done:
		return nil
	case <-late.Done():
		return context.Cause(late)
	}
}

func (l *link) close() error { return l.ask(request{Op: opClose}, l.life.Done()) }
