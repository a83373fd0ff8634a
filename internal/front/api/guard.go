package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/internal/service/wire"
)

const (
	maxDepth     = 128 // A body may nest arrays and objects this deep.
	readTimeout  = 2 * time.Minute
	writeTimeout = 30 * time.Second // A reader has this long to take each piece of a response.
	writePiece   = 256 << 10
)

// ServeHTTP passes a request through the guards to its route.
func (s *Server) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	w, start := &responseWriter{ResponseWriter: rw}, time.Now()
	_, r.Pattern = s.mux.Handler(r)
	defer func() { s.record(r, w.status, time.Since(start)) }()
	defer w.allowTime() // The last write of net/http needs time too, however long a stream has been quiet.
	defer s.recoverPanic(w, r)

	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store") // A shared cache takes a request with only a cookie to be anyone's.
	access := s.opts.Access
	refusal := access.checkHost(r)
	if refusal == nil {
		refusal = access.checkOrigin(w.Header(), r)
	}
	if refusal == nil {
		refusal = access.checkToken(r)
	}
	if refusal == nil {
		refusal = s.readBody(w, r)
	}
	switch {
	case refusal != nil:
		if r.ContentLength != 0 { // Otherwise net/http would wait for the body before it answers.
			w.Header().Set("Connection", "close")
		}
		refuse(w, r, refusal)
	case isPreflight(r):
		w.WriteHeader(http.StatusNoContent)
	default:
		s.mux.ServeHTTP(w, r.WithContext(admit.Hurry(r.Context(), true)))
	}
}

// readBody replaces a request's body with one that is known to be within the limits.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request) *wire.Error {
	if r.ContentLength == 0 {
		return nil
	}
	tooLarge := wire.Refusal(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d bytes", s.opts.MaxBody))
	if r.ContentLength > s.opts.MaxBody {
		return tooLarge
	}
	if r.Method != http.MethodPost && r.Method != http.MethodDelete { // Otherwise anyone could fill memory through a route that needs no token.
		return wire.Refusal(http.StatusBadRequest, r.Method+" takes no body")
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // A closed connection fails the read too.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, s.opts.MaxBody))
	_ = control.SetReadDeadline(time.Time{})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	} else if err != nil {
		return wire.Refusal(http.StatusBadRequest, "the body cannot be read: "+err.Error())
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if r.URL.Path == importPath {
		return nil
	} else if tooDeep(body) {
		return wire.Refusal(http.StatusBadRequest, fmt.Sprintf("the JSON is nested deeper than the limit of %d", maxDepth))
	}
	r.Header.Set("Content-Type", "application/json") // With -d, curl labels JSON as a form.
	return nil
}

func tooDeep(data []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(data) && depth <= maxDepth; i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > maxDepth
}

// refuse answers in the form of the contract that the path belongs to.
func refuse(w http.ResponseWriter, r *http.Request, e *wire.Error) {
	var body any = e
	if !strings.HasPrefix(r.URL.Path+"/", "/v1/") {
		body = map[string]any{"ok": false, "error": e.Detail}
	}
	if e.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.Status)
	_ = json.NewEncoder(w).Encode(body) // The reader may have gone.
}

// recoverPanic turns a handler's panic into a 500, or cuts the response short if it has begun.
func (s *Server) recoverPanic(w *responseWriter, r *http.Request) {
	cause := recover()
	if cause == nil {
		return
	}
	if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
		s.opts.Log.Error("a handler panicked", "route", r.Pattern, "panic", cause, "stack", string(debug.Stack()))
	}
	if w.status != 0 {
		panic(http.ErrAbortHandler)
	}
	refuse(w, r, wire.Refusal(http.StatusInternalServerError, "internal error; the server's log has more"))
}

func (s *Server) record(r *http.Request, status int, took time.Duration) {
	status = cmp.Or(status, http.StatusOK)
	s.opts.Metrics.request(r.Pattern, status, took)
	level := slog.LevelInfo
	if r.Method == http.MethodGet && status < http.StatusBadRequest { // These are mostly probes and polls.
		level = slog.LevelDebug
	}
	s.opts.Log.Log(r.Context(), level, "request", "method", r.Method, "path", r.URL.Path, "status", status, "took", took, "from", r.RemoteAddr)
}

// responseWriter notes the status, and gives up on a reader that has stopped reading.
type responseWriter struct {
	http.ResponseWriter
	status int
}

func (w *responseWriter) WriteHeader(status int) {
	w.status = status
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *responseWriter) Write(p []byte) (written int, err error) {
	w.status = cmp.Or(w.status, http.StatusOK)
	for n := 0; written < len(p) && err == nil; written += n {
		w.allowTime()
		n, err = w.ResponseWriter.Write(p[written:min(len(p), written+writePiece)])
	}
	return written, err
}

func (w *responseWriter) FlushError() error {
	w.allowTime()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *responseWriter) Flush() { _ = w.FlushError() }

func (w *responseWriter) allowTime() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)) // A closed connection fails the write too.
}

func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
