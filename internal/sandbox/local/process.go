package local

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/sandbox"
)

// process is belay's view of one command.
type process struct {
	link    *link
	id      string
	call    string
	streams *streams

	access  sandbox.Access
	mounts  []mount // mounts is nil unless the command is confined and was given paths of its own.
	refused func(sandbox.Refusal)

	// checkLeft, if it is set, makes harmless what the command has left in repositories.
	checkLeft func()

	next  stage // next is the awaited stage. Only advance uses it.
	shell int

	spawned chan struct{} // spawned is closed once shell is set, or never will be.
	started chan error
	exited  chan struct{} // exited is closed once exit and err are set.
	done    chan struct{} // done is closed once the shell's children have ended, or are waited for no longer.
	gone    chan struct{}

	linger   time.Duration
	stopping atomic.Bool
	strays   bool // strays says, once the command is gone, that processes are left which belong to no known command and may be its own.

	exit sandbox.Exit
	err  error
}

func newProcess(l *link, id string, cmd sandbox.Command, s *streams) *process {
	return &process{
		link: l, id: id, call: cmd.Call, streams: s,
		access: cmd.Access, refused: cmd.Refused, linger: cmd.Linger,
		spawned: make(chan struct{}),
		started: make(chan error, 1),
		exited:  make(chan struct{}),
		done:    make(chan struct{}),
		gone:    make(chan struct{}),
	}
}

// Refuse tells whoever started the command of something that it was kept from doing.
func (p *process) Refuse(r sandbox.Refusal) {
	if p.refused != nil {
		p.refused(r)
	}
}

// currentMounts gives the plan that a confined command is held to now.
func (p *process) currentMounts() []mount {
	if p.mounts != nil {
		return p.mounts
	}
	return p.link.usualMounts()
}

// Wait implements [sandbox.Process].
func (p *process) Wait() (sandbox.Exit, error) {
	<-p.done
	if p.checkLeft != nil {
		p.checkLeft()
	}
	return p.exit, errors.Join(p.err, p.streams.wait())
}

// Stop implements [sandbox.Process]. It works after the shell has exited too.
func (p *process) Stop() {
	p.stopping.Store(true)
	_ = p.link.ask(request{Op: opStop, ID: p.id}, p.gone)
	p.closeNetwork()
}

// HidesProcesses implements [sandbox.Apart].
func (p *process) HidesProcesses() bool { return p.link.cfg.Isolated }

// HidesUsers implements [sandbox.Apart]. Only root has namespaces without one for users.
func (p *process) HidesUsers() bool { return p.link.cfg.Isolated && os.Geteuid() != 0 }

// awaitChildren gives the children that the shell has left their time to end. If they are being stopped, it waits until they are gone.
func (p *process) awaitChildren() {
	defer p.finish()
	select {
	case <-p.gone:
	case <-time.After(p.linger):
		if !p.stopping.Load() {
			return
		}
		<-p.gone
	}
	p.exit.Lingering = p.strays
}

func (p *process) finish() {
	p.streams.finish()
	close(p.done)
}

// advance takes in a reply, and reports whether it was the last.
// A failure ends every stage that is left.
func (p *process) advance(r reply) bool {
	if r.Refusal != nil {
		p.Refuse(*r.Refusal)
		return false
	}
	var err error
	if r.Err != "" {
		err, r.Stage = errors.New(r.Err), stageGone
	}
	for ; p.next <= r.Stage; p.next++ {
		switch p.next {
		case stageStarted:
			p.shell = r.Shell
			close(p.spawned)
			p.started <- err
		case stageExited:
			p.exit, p.err = r.Exit, err
			close(p.exited)
			if p.exit.Lingering && p.linger > 0 {
				go p.awaitChildren()
			} else {
				p.finish()
			}
		case stageGone:
			p.strays = r.Exit.Lingering
			close(p.gone)
		}
	}
	return r.Stage == stageGone
}
