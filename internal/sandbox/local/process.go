package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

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

// streams are a command's pipes. Belay reads and writes them directly, not through the helper.
type streams struct {
	ours, theirs []*os.File // ours and theirs are the two ends of each pipe, in the order that the helper takes them.

	outputs []*output
	stdin   *os.File // stdin is nil unless there is input.
	input   io.Reader
}

// output carries stdout, stderr or both to a writer.
type output struct {
	pipe    *os.File
	to      io.Writer
	drained chan struct{} // drained is closed once err is set and the output is complete.
	err     error
}

func newStreams(cmd sandbox.Command) (*streams, error) {
	s := &streams{input: cmd.Input}
	err := s.addOutput(cmp.Or(cmd.Output, io.Discard))
	if err == nil && cmd.Errors != nil {
		err = s.addOutput(cmd.Errors)
	}
	if err == nil && cmd.Input != nil {
		err = s.addInput()
	}
	if err != nil {
		closeFiles(s.ours)
		closeFiles(s.theirs)
		return nil, err
	}
	return s, nil
}

func (s *streams) addOutput(to io.Writer) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	s.ours, s.theirs = append(s.ours, r), append(s.theirs, w)
	s.outputs = append(s.outputs, &output{pipe: r, to: to, drained: make(chan struct{})})
	return nil
}

func (s *streams) addInput() error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	s.ours, s.theirs = append(s.ours, w), append(s.theirs, r)
	s.stdin = w
	return nil
}

// descriptors gives the command's ends.
func (s *streams) descriptors() []int {
	fds := make([]int, len(s.theirs))
	for i, f := range s.theirs {
		fds[i] = int(f.Fd()) // Fd makes that end blocking, as commands expect.
	}
	return fds
}

func closeFiles(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// flow starts the copying. Output is read for no longer than the helper lives.
func (s *streams) flow(life context.Context) {
	for _, o := range s.outputs {
		go o.pump(life)
	}
	if s.stdin != nil {
		go func() {
			defer s.stdin.Close()
			_, _ = io.Copy(s.stdin, s.input) // A command need not read its input.
		}()
	}
}

// finish tells the copying that the shell has exited. It does not block.
func (s *streams) finish() {
	for _, f := range s.ours {
		_ = f.SetDeadline(time.Unix(1, 0))
	}
}

// wait returns when all that the shell wrote has been delivered.
func (s *streams) wait() (err error) {
	for _, o := range s.outputs {
		<-o.drained
		err = errors.Join(err, o.err)
	}
	return err
}

// pump delivers the output up to the shell's exit. It cannot wait for the
// pipe to end, since a child that was left behind may hold it for ever.
func (o *output) pump(life context.Context) {
	defer o.pipe.Close()
	buf := make([]byte, 64<<10)
	deliver := func(from io.Reader) error {
		for {
			n, err := from.Read(buf)
			if n > 0 && o.err == nil {
				if _, err := o.to.Write(buf[:n]); err != nil {
					o.err = fmt.Errorf("deliver the command's output: %w", err)
				}
			}
			if err != nil {
				return err
			}
		}
	}
	if errors.Is(deliver(o.pipe), os.ErrDeadlineExceeded) {
		// The shell has exited, so all that it wrote is in the pipe by now.
		_ = o.pipe.SetReadDeadline(time.Time{})
		_ = deliver(io.LimitReader(o.pipe, unread(o.pipe)))
	}
	close(o.drained)

	// Children that write later would block on a full pipe and die on a closed one.
	stop := context.AfterFunc(life, func() { _ = o.pipe.Close() })
	defer stop()
	_, _ = io.Copy(io.Discard, o.pipe)
}

// unread is the number of bytes that wait in a pipe.
func unread(pipe *os.File) int64 {
	var n int
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), fionread) })
	}
	return int64(n)
}
