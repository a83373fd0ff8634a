// Package modeltest is a scripted model server for tests. It is as strict as the
// strictest real API of its dialect, so a test that passes against it has also
// shown that every request it made was valid. The package uses none of belay's providers.
package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"testing"
	"unicode/utf8"
)

// Server is a running mock.
type Server struct {
	// URL is the base URL, which ends in the dialect's version, such as /v1.
	URL string

	t       testing.TB
	dialect Dialect
	script  func(Request) Reply

	mu       sync.Mutex
	requests []Request
	issued   map[string]bool // issued holds the IDs that the script has given to calls.
}

// New is NewFor with Chat Completions.
func New(t testing.TB, script func(Request) Reply) *Server {
	t.Helper()
	return NewFor(t, Chat, script)
}

// NewFor starts a server on the loopback interface, until the test ends. It
// answers a valid request with what script returns, and may call script
// concurrently. An invalid request gets a 400 and fails the test.
func NewFor(t testing.TB, d Dialect, script func(Request) Reply) *Server {
	t.Helper()
	s := &Server{t: t, dialect: d, script: script}
	s.start(s.serve)
	return s
}

func (s *Server) start(handler http.HandlerFunc) {
	// Close waits for handlers, so hanging replies are released first.
	ctx, release := context.WithCancel(context.Background())
	srv := httptest.NewUnstartedServer(handler)
	srv.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	srv.Start()
	s.t.Cleanup(func() {
		release()
		srv.Close()
	})
	s.URL = srv.URL + s.dialect.base
}

// Requests returns the requests accepted so far, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if slices.Contains([]string{"GET /props", "GET /api/ps", "POST /api/show"}, r.Method+" "+r.URL.Path) {
		http.NotFound(w, r) // A client may ask for the context window, as it would ask llama-server or Ollama.
		return
	}
	if routed, _ := path.Match(s.dialect.base+s.dialect.path, r.URL.Path); !routed || r.Method != http.MethodPost {
		s.refuse(w, http.StatusNotFound, "no route for "+r.Method+" "+r.URL.Path)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		// The client left or was killed while sending, which tests do on purpose.
		panic(http.ErrAbortHandler)
	}
	if !utf8.Valid(body) {
		s.refuse(w, http.StatusBadRequest, "the body is not UTF-8")
		return
	}
	req, err := s.dialect.parse(r, body)
	if s.dialect.openIDs {
		s.mu.Lock()
		err = cmp.Or(req.checkIDs(s.issued), err)
		s.mu.Unlock()
	}
	if err != nil {
		s.refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	req.Header, req.Body = r.Header.Clone(), body

	s.mu.Lock()
	req.N = len(s.requests)
	s.requests = append(s.requests, req)
	s.mu.Unlock()

	reply := s.script(req)
	s.issue(reply.Calls)
	reply.write(r.Context(), w, s.dialect, req)
}

func (s *Server) issue(calls []Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.issued == nil {
		s.issued = map[string]bool{}
	}
	for _, c := range calls {
		s.issued[c.ID] = c.ID != ""
	}
}

func (s *Server) refuse(w http.ResponseWriter, status int, why string) {
	s.t.Errorf("modeltest: refused a request: %s", why)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"error": object{"type": "invalid_request_error", "message": why}})
}
