package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/session"
)

// maxSilence is three of the server's keep-alives.
const maxSilence = 45 * time.Second

// watcher is a place in a session's stream, which outlasts a connection.
type watcher struct {
	*client
	id     string
	seq    int64
	outage outage

	// A new connection begins with all of the reply so far. If some has been
	// given already, deltas are dropped until the event that holds the whole.
	midReply, muted bool
}

// Watch yields a session's events after a seq, each once and in order, and the
// deltas between them. It goes on until it has yielded an error.
func (c *client) Watch(ctx context.Context, id string, after int64) iter.Seq2[session.Update, error] {
	return func(yield func(session.Update, error) bool) {
		w := &watcher{client: c, id: id, seq: after}
		for {
			err := w.connect(ctx, func(u session.Update) bool { return yield(u, nil) })
			if err == nil {
				return
			}
			fresh := w.outage.since.IsZero()
			if err := w.outage.wait(ctx, err); err != nil {
				yield(nil, err)
				return
			}
			w.muted = w.midReply
			if fresh && c.opts.Warn != nil {
				c.opts.Warn("the connection to the server was lost; trying again")
			}
		}
	}
}

// connect reads one connection's messages, whose data the server puts on one line. It returns nil only if see has had enough.
func (w *watcher) connect(ctx context.Context, see func(session.Update) bool) error {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	silence := time.AfterFunc(maxSilence, func() { hangUp(errors.New("it has gone silent")) })
	defer silence.Stop()
	response, err := w.send(ctx, http.MethodGet, fmt.Sprint(sessionPath(w.id), "/events?after=", w.seq), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return w.foreign("it sends no events")
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxJSON)
	lines.Split(wholeLines)
	for lines.Scan() {
		silence.Stop() // The time that see takes is not the server's.
		w.outage = outage{}
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			if u, err := w.decode(data); err != nil || w.wants(u) && !see(u) {
				return err
			}
		}
		silence.Reset(maxSilence)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("an event is over the limit of %d MiB", maxJSON>>20)
	}
	return w.unreachable(cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}

// wholeLines leaves out a last line that was cut short.
func wholeLines(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) }

func (w *watcher) decode(data []byte) (session.Update, error) {
	var head struct{ Type string }
	var event session.Event
	var delta session.Delta
	var failure wire.Error
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
	case head.Type == "delta" && json.Unmarshal(data, &delta) == nil:
		return delta, nil
	case head.Type != "" && json.Unmarshal(data, &event) == nil:
		return event, nil
	case head.Type == "" && json.Unmarshal(data, &failure) == nil:
		return nil, &failure
	}
	return nil, w.foreign("an event cannot be read")
}

// wants moves the watcher's place past an update, and reports whether to pass that on.
func (w *watcher) wants(u session.Update) bool {
	if e, ok := u.(session.Event); ok {
		w.seq, w.midReply, w.muted = e.Seq, false, false
	} else {
		w.midReply = true
	}
	return !w.muted
}
