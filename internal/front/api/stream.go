package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/belay/belay/internal/front/console"
	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/session"
)

// keepAlive is well within the idle timeouts of common proxies.
const keepAlive = 15 * time.Second

// A replay goes in large pieces, since a write for each event costs both sides more than the event does.
const (
	replayPiece = 128 << 10
	replayPause = 2 * time.Millisecond // After this pause, what is held is sent anyway.
)

type eventsRequest struct {
	SessionPath
	After int64 `query:"after" minimum:"0" doc:"A seq"`
	Last  int64 `header:"Last-Event-ID" minimum:"0" doc:"In place of after, as a reconnecting EventSource sends it"`
}

func (s *Server) events(ctx context.Context, in *eventsRequest) (*huma.StreamResponse, error) {
	after := cmp.Or(in.Last, in.After)
	return s.streamFrom(ctx, in.session, after, after, func(u session.Update) any { return u })
}

// frames streams a session's view to the console. A feed needs the whole log, even for a page that has some of it.
func (s *Server) frames(ctx context.Context, in *eventsRequest) (*huma.StreamResponse, error) {
	feed := console.Feed{Subagent: func(id string) iter.Seq2[session.Event, error] { return in.session.SubagentLog(ctx, id) }}
	return s.streamFrom(ctx, in.session, 0, in.After, func(u session.Update) any { return feed.Frame(u) })
}

// streamFrom renders the updates that follow the seq from, and sends those that follow the seq after.
func (s *Server) streamFrom(ctx context.Context, watched admit.Session, from, after int64, render func(session.Update) any) (*huma.StreamResponse, error) {
	if after > 0 && !watched.Has(ctx, after) { // After a restore from a backup the log may be shorter, and the events up to this seq would never be sent.
		return nil, fmt.Errorf("%w after: the log has no event %d; start again from 0", session.ErrInvalid, after)
	}
	return &huma.StreamResponse{Body: func(h huma.Context) {
		r, w := humago.Unwrap(h)
		ctx, stop := context.WithCancel(admit.Hurry(r.Context(), false)) // While the database is away, a stream pauses as turns do.
		defer stop()
		defer context.AfterFunc(s.streams, stop)()
		s.opts.Metrics.streams.Add(1)
		defer s.opts.Metrics.streams.Add(-1)

		out, opened := openStream(w, stop), time.Now()
		defer out.close()
		for update, err := range watched.Watch(ctx, from) {
			switch e, isEvent := update.(session.Event); {
			case err != nil:
				out.send("event: error\n", s.failure(ctx, err), false)
			case isEvent && e.Seq <= after:
				render(e)
			case isEvent:
				out.send(fmt.Sprintf("id: %d\n", e.Seq), render(e), e.Time.Before(opened))
			default:
				out.send("", render(update), false)
			}
			if out.closed() {
				return
			}
		}
	}}, nil
}

// stream writes server-sent events. Its keep-alives come from a timer, so an idle one needs no second goroutine.
type stream struct {
	w    http.ResponseWriter
	lost func() // This is called when a write fails.

	mu    sync.Mutex
	held  bytes.Buffer
	timer *time.Timer
	done  bool
}

func openStream(w http.ResponseWriter, lost func()) *stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx would hold events back.
	s := &stream{w: w, lost: lost}
	s.ping()
	return s
}

func (s *stream) ping() {
	s.write(false, func() error {
		if s.held.Len() == 0 {
			s.held.WriteString(": keep-alive\n\n")
		}
		return nil
	})
}

func (s *stream) send(fields string, data any, replayed bool) {
	s.write(replayed, func() error {
		encoder := json.NewEncoder(&s.held)
		encoder.SetEscapeHTML(false)
		s.held.WriteString(fields + "data: ")
		err := encoder.Encode(data)
		s.held.WriteString("\n")
		return err
	})
}

func (s *stream) write(mayHold bool, message func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done {
		return
	}
	err := message()
	if holds := mayHold && s.held.Len() < replayPiece; err == nil && !holds {
		err = s.flush()
	}
	switch {
	case err != nil:
		s.done = true
		s.lost()
	case s.held.Len() > 0:
		s.timer.Reset(replayPause)
	case s.timer == nil:
		s.timer = time.AfterFunc(keepAlive, s.ping)
	default:
		s.timer.Reset(keepAlive)
	}
}

func (s *stream) flush() error {
	_, err := s.w.Write(s.held.Bytes())
	s.held = bytes.Buffer{} // An idle stream keeps no memory.
	return errors.Join(err, http.NewResponseController(s.w).Flush())
}

func (s *stream) closed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.done
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.done && s.held.Len() > 0 {
		_ = s.flush() // The reader may have gone.
	}
	s.done = true
	if s.timer != nil {
		s.timer.Stop()
	}
}
