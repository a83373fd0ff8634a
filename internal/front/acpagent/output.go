package acpagent

import (
	"bytes"
	"io"
	"time"
)

// drainTime is how long an editor that has left may take to read what remains.
const drainTime = 2 * time.Second

// output gives up on an editor that no longer reads, which would keep belay alive for good.
type output struct {
	to        io.Writer
	abandoned <-chan struct{}
}

func (o output) Write(p []byte) (int, error) {
	select {
	case <-o.abandoned:
		return 0, io.ErrClosedPipe
	default:
	}
	written, data := make(chan error, 1), bytes.Clone(p) // The write may outlast this call.
	go func() {
		_, err := o.to.Write(data)
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return 0, err
		}
		return len(p), nil
	case <-o.abandoned:
		return 0, io.ErrClosedPipe
	}
}
