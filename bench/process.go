//go:build linux

package main

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// A sample costs a few milliseconds of CPU, so samples are kept rare.
const sampleEvery = 200 * time.Millisecond

// process is a running agent. Only one runs at a time, so every descendant of
// the bench belongs to it.
type process struct {
	cmd     *exec.Cmd
	started time.Time
	done    chan struct{}

	// These fields are set before done is closed.
	timedOut bool

	mu      sync.Mutex
	peakRSS int64
	output  []byte // output is the end of stdout and stderr.
}

func startProcess(cmd *exec.Cmd, limit time.Duration) (*process, error) {
	// The bench makes its own pipe, so that an orphan that holds the pipe open does not delay Wait.
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	cmd.Stdout, cmd.Stderr = w, w
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	p := &process{cmd: cmd, done: make(chan struct{}), started: time.Now()}
	if err := cmd.Start(); err != nil {
		r.Close()
		return nil, err
	}
	go func() {
		_, _ = io.Copy(p, r)
		r.Close()
	}()
	go func() {
		timer := time.AfterFunc(limit, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait() // The outcome is read from cmd.ProcessState.
		p.timedOut = !timer.Stop()
		close(p.done)
	}()
	go func() {
		for !p.exitsWithin(sampleEvery) {
			p.sample()
		}
	}()
	return p, nil
}

// Write keeps the end of the agent's output, for error messages.
func (p *process) Write(b []byte) (int, error) {
	const keep = 600
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output = append(p.output, b[max(0, len(b)-keep):]...)
	p.output = p.output[max(0, len(p.output)-keep):]
	return len(b), nil
}

func (p *process) lastOutput() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.output)
}

func (p *process) sample() {
	rss := treeRSS()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.peakRSS = max(p.peakRSS, rss)
}

func (p *process) exitsWithin(d time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(d):
		return false
	}
}

// finish waits for the agent, ends whatever the agent left running and returns the peak RSS of all those processes.
func (p *process) finish() int64 {
	<-p.done
	state := p.cmd.ProcessState
	p.mu.Lock()
	defer p.mu.Unlock()
	endDescendants()
	// The kernel starts a child's ru_maxrss at its parent's peak, so it
	// describes the agent only where it is above the bench's own.
	if maxRSS := state.SysUsage().(*syscall.Rusage).Maxrss << 10; maxRSS > memoryOf(os.Getpid()).peak {
		return max(p.peakRSS, maxRSS)
	}
	return p.peakRSS
}
