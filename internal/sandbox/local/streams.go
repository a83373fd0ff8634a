package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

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
