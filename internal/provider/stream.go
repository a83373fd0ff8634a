package provider

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/belay/belay/model"
)

const (
	// finishLimit is how long to wait for what trails a whole reply, such as usage.
	finishLimit = 2 * time.Second

	// A connection is reused only if its body was read to the end. Drain holds up
	// its caller for drainWait, which is enough for a prompt server, and then
	// carries on in the background until drainLimit.
	drainWait  = 5 * time.Millisecond
	drainLimit = time.Second
	maxDrain   = 64 << 10
)

var errQuiet = errors.New("the server was quiet for too long")

// Stream is a reply that is arriving. It is for one goroutine.
type Stream struct {
	endpoint  endpoint
	silence   time.Duration
	begun     bool
	whole     bool // whole means that the server did not stream.
	streamed  bool // streamed means that an event has arrived.
	refused   bool // refused means that the server has sent an error.
	finishing bool
	used      model.Usage
	body      timedBody
	events    interface{ next() (Event, error) }
	halves    surrogates

	caller  context.Context
	request context.Context // request ends with caller, until detach is called.
	cancel  context.CancelCauseFunc
	detach  func() bool
	closed  bool
}

// Next returns the next event that has data, or io.EOF at the clean end of the
// body. Only the provider can tell whether the reply was whole by then.
func (s *Stream) Next() (Event, error) {
	if err := s.caller.Err(); err != nil {
		return Event{}, err
	}
	event, err := s.events.next()
	s.whole = event.Whole
	if err == nil && !event.Whole {
		s.streamed = true
		event.Data = s.halves.join(event.Data)
	}
	switch {
	case err == nil && event.Name == "error":
		return Event{}, s.Failure(event.Data)
	case err == nil || errors.Is(err, io.EOF):
		return event, err
	case errors.Is(err, errNotEvents):
		return Event{}, s.Errorf(model.Invalid, "%v; check the base URL: %s", err, summarize(event.Data))
	case errors.Is(err, errTooLarge):
		return Event{}, s.Errorf(model.Invalid, "%v", err)
	}
	return Event{}, s.broken("the stream was cut", err)
}

// Each passes each event to handle, until handle fails or calls Close or Drain. If the body
// ends first, Each returns io.EOF or the cause of the break, unless Finishing has been called.
func (s *Stream) Each(handle func(Event) error) error {
	for !s.closed {
		event, err := s.Next()
		if err != nil && s.finishing && isEnd(err) {
			return nil
		}
		if err == nil {
			err = handle(event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isEnd reports whether an error says only that no more is coming, which does no harm to a reply that is whole.
func isEnd(err error) bool {
	failure, classified := errors.AsType[*model.Error](err)
	return errors.Is(err, io.EOF) || classified && failure.Class == model.Unavailable
}

// Begun replaces the FirstByte limit with Silence. Call it on the model's first
// output: headers and empty chunks can come before the prompt has been read.
func (s *Stream) Begun() {
	if !s.begun {
		s.begun = true
		s.body.limit = s.silence
	}
}

// Finishing shortens the limit, for when the reply is whole and nothing that
// may follow is worth a long wait.
func (s *Stream) Finishing() {
	s.begun, s.finishing = true, true
	s.body.limit = min(s.silence, finishLimit)
}

// Failure classifies an error that the server sent inside a successful reply.
func (s *Stream) Failure(data []byte) error {
	s.refused = true
	status := inStream
	if s.whole {
		status = http.StatusOK
	}
	return s.endpoint.refusal(status, nil, data[:min(len(data), maxErrorBody)])
}

// Errorf makes a one-line error that names the endpoint and holds no key.
func (s *Stream) Errorf(class model.Class, format string, args ...any) error {
	return s.endpoint.errorf(class, format, args...)
}

// Drain closes a stream that has reached its end marker, and keeps the
// connection for the next request if the server ends the body soon.
func (s *Stream) Drain() {
	s.closed = true
	s.detach()
	s.body.timer.Reset(drainLimit)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.CopyN(io.Discard, s.body.ReadCloser, maxDrain)
		s.release()
	}()
	select {
	case <-done:
	case <-time.After(drainWait):
	}
}

// Close abandons the reply, which tells the server to stop generating. It does
// nothing after Drain.
func (s *Stream) Close() {
	if !s.closed {
		s.closed = true
		s.detach()
		s.release()
	}
}

func (s *Stream) release() {
	s.body.timer.Stop()
	s.cancel(nil)
	if s.body.ReadCloser != nil {
		_ = s.body.Close()
	}
}

// broken explains a failure of the connection.
func (s *Stream) broken(what string, err error) error {
	if s.caller.Err() != nil {
		return s.caller.Err()
	}
	if errors.Is(context.Cause(s.request), errQuiet) {
		if s.begun {
			return s.Errorf(model.Unavailable, "the stream was silent for %v", s.body.limit)
		}
		return s.Errorf(model.Unavailable, "the reply did not begin within %v", s.body.limit)
	}
	err = withoutURL(err)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return s.Errorf(model.Invalid, "%v", err)
	}
	return s.Errorf(model.Unavailable, "%s: %v", what, err)
}

// timedBody runs the timer only while it waits for the server, so that a slow
// consumer is not taken for a silent stream.
type timedBody struct {
	io.ReadCloser
	timer *time.Timer
	limit time.Duration
}

func (b *timedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.limit)
	defer b.timer.Stop()
	return b.ReadCloser.Read(p)
}
