package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/sandbox"
)

const (
	ackEvery = 512 << 10 // ackEvery is a quarter of the relay's window.
	maxLine  = 2 << 20   // maxLine is above what the relay prints.
	maxAhead = 64        // maxAhead bounds the entries that came before an earlier entry.

	// After so long a silence the log is asked for again, since a connection can die unseen.
	maxSilence = 5 * time.Second
	maxOutage  = 20 * time.Second
)

// entry is a piece of the daemon's log of a process.
type entry struct {
	Sequence int64
	Stream   string
	Data     []byte
}

// output reads a command's log. The daemon drops entries for a slow reader and
// may swap those of two streams, so they are taken strictly by their numbers.
type output struct {
	*process
	marker  []byte
	streams map[string]*stream // streams holds those that have yet to end.
	last    int64
	ahead   map[int64]entry
	result  sandbox.Exit
	broken  error
}

// stream undoes the work of one relay.
type stream struct {
	to           io.Writer
	line         []byte
	taken, acked int
}

func newOutput(p *process, cmd sandbox.Command, marker string) *output {
	o := &output{process: p, marker: []byte(marker), ahead: map[int64]entry{}, streams: map[string]*stream{"stdout": {to: cmp.Or(cmd.Output, io.Discard)}}}
	if cmd.Errors != nil {
		o.streams["stderr"] = &stream{to: cmd.Errors}
	}
	return o
}

// follow delivers all output, and returns once each stream has said how the command ended.
func (o *output) follow(ctx context.Context) (sandbox.Exit, error) {
	heard, gone := time.Now(), false
	for {
		before := o.last
		err := o.listen(ctx)
		switch {
		case len(o.streams) == 0 && o.broken == nil:
			return o.result, nil
		case ctx.Err() != nil || o.broken != nil:
			return sandbox.Exit{}, cmp.Or(context.Cause(ctx), o.broken)
		case o.last > before:
			heard = time.Now()
			continue
		case gone && err == nil:
			return sandbox.Exit{}, errors.New("the command was lost: what watched over it in the sandbox has been killed")
		case err == nil:
			gone, err = o.exited(ctx)
		}
		if err == nil {
			heard = time.Now()
		} else if !isTransient(err) || time.Since(heard) > maxOutage {
			return sandbox.Exit{}, err
		}
		retry.Pause(ctx, 50*time.Millisecond)
	}
}

func (o *output) exited(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	var p struct{ Status string }
	err := o.box.api.once(ctx, http.MethodGet, o.route, nil, &p)
	return p.Status == "exited", err
}

// listen reads the log until the command's end, a gap or a silence.
func (o *output) listen(ctx context.Context) error {
	connection, hangUp := context.WithCancel(ctx)
	defer hangUp()
	silence := time.AfterFunc(maxSilence, hangUp)
	defer silence.Stop()
	body, err := o.box.api.open(connection, http.MethodGet, fmt.Sprintf("%s/logs?stream=combined&follow=true&since=%d", o.route, o.last), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := bufio.NewScanner(body); len(o.streams) > 0 && o.broken == nil && lines.Scan(); silence.Reset(maxSilence) {
		var e entry
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); !ok || json.Unmarshal(data, &e) != nil {
			continue // If the line was an entry, the next entry shows the gap.
		}
		silence.Stop()
		if gap := o.take(ctx, e); gap {
			break
		}
	}
	return nil
}

// take delivers the entries that are now in order, and reports whether the new entry shows a gap.
func (o *output) take(ctx context.Context, e entry) (gap bool) {
	if _, known := o.ahead[e.Sequence]; known || e.Sequence <= o.last {
		return false
	}
	o.ahead[e.Sequence] = e
	if len(o.ahead) > maxAhead {
		o.broken = errors.New("the daemon has dropped some of the command's output; leave its maxLogBytesPerProcess at 10 MiB or more")
	}
	for next, ok := o.ahead[o.last+1]; ok && o.broken == nil; next, ok = o.ahead[o.last+1] {
		delete(o.ahead, next.Sequence)
		o.last++
		o.broken = o.deliver(ctx, next)
	}
	return e.Sequence > o.last
}

func (o *output) deliver(ctx context.Context, e entry) error {
	s := o.streams[e.Stream]
	if s == nil {
		return nil
	}
	for piece := range bytes.Lines(e.Data) {
		s.line = append(s.line, piece...)
		if len(s.line) > maxLine {
			return errors.New("the sandbox sent a line that no relay would")
		}
		if !bytes.HasSuffix(piece, []byte("\n")) {
			break
		}
		data, err := base64.StdEncoding.AppendDecode(nil, s.line)
		if err != nil {
			return fmt.Errorf("the command's output is damaged: %w", err)
		}
		s.taken += len(s.line)
		s.line = s.line[:0]
		data, status, ended := bytes.Cut(data, o.marker)
		if len(data) > 0 {
			_, _ = s.to.Write(data) // A writer that has had enough must not stop the command.
		}
		if ended {
			delete(o.streams, e.Stream)
			return o.end(status)
		}
	}
	if s.taken-s.acked < ackEvery {
		return nil
	}
	s.acked = s.taken
	return o.box.api.put(ctx, o.folder+"/"+e.Stream, fmt.Appendln(nil, s.taken))
}

func (o *output) end(status []byte) error {
	_, err := fmt.Sscan(string(status), &o.result.Code, &o.result.Signal, &o.result.Lingering)
	if o.result.Signal == "-" {
		o.result.Signal = ""
	}
	return err
}
