//go:build linux

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"time"
)

// script gives the reply to an agent's nth request, counting from 0.
type script func(n int, req *request) reply

type reply struct {
	deltas []string
	call   *call
}

// call is a tool call in neutral form: kind is a key of a profile's tools.
type call struct{ kind, arg string }

func say(text string) reply      { return reply{deltas: []string{text}} }
func use(kind, arg string) reply { return reply{call: &call{kind, arg}} }

// exchange records one accepted request.
type exchange struct {
	arrived     time.Time // arrived is when the request's last byte was read.
	answered    time.Time // answered is when the reply was handed to the socket.
	prefixBreak string
}

// transcript is what the server saw since its script was set.
type transcript struct {
	exchanges []exchange
	last      *request
	errors    []string // errors says why requests were refused.
}

// server is a scripted model on loopback.
type server struct {
	http    *httptest.Server
	profile *profile

	mu     sync.Mutex
	script script
	seen   transcript
	serial int
}

func newServer(p *profile) *server {
	s := &server{profile: p}
	s.http = httptest.NewServer(s)
	return s
}

// play sets the script and starts a new transcript.
func (s *server) play(sc script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script, s.seen = sc, transcript{last: &request{}}
}

func (s *server) transcript() transcript {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.seen
	t.exchanges = slices.Clone(t.exchanges)
	return t
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d := dialects[path.Base(r.URL.Path)]
	if d == nil || r.Method != http.MethodPost {
		refuse(w, http.StatusNotFound, "not_found_error", "no such endpoint")
		return
	}
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(r.Body); err != nil {
		return
	}
	out, err := s.answer(d, body.Bytes(), time.Now())
	if err != nil {
		refuse(w, http.StatusBadRequest, "invalid_request_error", err.Error())
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for piece := range slices.Chunk(out, 32<<10) {
		if _, err := w.Write(piece); err != nil {
			return
		}
	}
	_ = http.NewResponseController(w).Flush() // The agent may have gone.
}

// answer does all of the bench's own work for a request. That work falls between
// an exchange's two timestamps, so it is never charged to the agent.
func (s *server) answer(d *dialect, body []byte, arrived time.Time) (out []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.seen
	defer func() {
		if err != nil {
			t.errors = append(t.errors, err.Error())
		}
	}()
	s.serial++
	r := rendering{id: fmt.Sprintf("%06d", s.serial)}
	req, err := d.parse(body, t.last)
	if err != nil {
		return nil, err
	}
	if len(req.tools) == 0 { // This is a side request, such as for a title.
		r.deltas = []string{"Title"}
		events := d.render(r)
		return append(events.head, events.tail...), nil
	}

	ex := exchange{arrived: arrived}
	if len(t.exchanges) > 0 {
		ex.prefixBreak = req.prefixBreak(t.last)
	}
	t.last = req
	rep := s.script(len(t.exchanges), req)
	r.deltas = rep.deltas
	if rep.call != nil {
		if r.tool, r.args, err = s.profile.pick(*rep.call, req.tools); err != nil {
			return nil, err
		}
	}
	events := d.render(r)
	out = append(events.head, events.tail...)
	ex.answered = time.Now()
	t.exchanges = append(t.exchanges, ex)
	return out, nil
}

// refuse writes an error body that clients of all three APIs understand.
func refuse(w http.ResponseWriter, status int, kind, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"message":%s}}`, kind, quote(message))
}
