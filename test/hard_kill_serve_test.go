//go:build hard && linux

package test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// serve has a server take the session to the end of a turn, and kills it on the way while there are kills left.
func (s *inspectedSession) serve(log events, prompt string) {
	requests, effects := len(s.model.Requests()), s.effects()
	s.env["BELAY_TOKEN"] = apiToken
	p := s.start("serve", "--listen", "127.0.0.1:0", "--dir", s.dir, "--approve", s.approve)
	c := &killedServerCaller{inspectedSession: s, server: p, log: log, random: rand.New(rand.NewPCG(s.random.Uint64(), 0)), unsure: map[string]string{}}
	c.steers = s.kills > 0 && prompt == "" && s.random.IntN(3) == 0
	var done atomic.Bool
	go func() { defer done.Store(true); c.work(prompt) }()

	moment, delay := func() bool { return false }, s.random.Int64N(int64(3*time.Millisecond))
	if lines := 1 + s.random.Int64N(30); s.kills > 0 {
		switch s.random.IntN(6) {
		case 0:
			moment = func() bool { return len(s.model.Requests()) > requests }
		case 1, 2:
			moment = func() bool { return s.effects() != effects }
		case 3: // while it starts up and recovers
			moment, delay = func() bool { return true }, delay*20
		default:
			moment = func() bool { return c.lines.Load() >= lines }
		}
	}
	stuck := !eventually(func() bool { return done.Load() || moment() })
	time.Sleep(time.Duration(delay))
	if !done.Load() {
		s.kills--
	}
	p.kill()
	s.await("the caller to give up", done.Load)
	s.Logf("serve, with the prompt %q, after %d events: %d lines", prompt, len(log), c.lines.Load())
	if r := p.wait(killed); stuck || strings.Contains(r.stderr, "ERROR") {
		s.Errorf("the server is stuck (%v) or reports an error:\n%s", stuck, r.stderr)
	}
	s.awaitNoProcesses()
	c.adoptUnacknowledged()
}

// killedServerCaller uses a server that may die at any moment.
type killedServerCaller struct {
	*inspectedSession
	server *process
	url    string
	log    events // log is the log from before the server started.
	random *rand.Rand
	steers bool
	lines  atomic.Int64

	// What was sent and not acknowledged may have been taken or not.
	unsure      map[string]string
	unsureInput string
}

func (c *killedServerCaller) work(prompt string) {
	eventually(func() bool { return c.server.exited() || strings.Contains(c.server.stdout.String(), "\n") })
	if c.url = strings.TrimSpace(strings.TrimPrefix(c.server.stdout.String(), "Listening on ")); c.url == "" {
		return
	}
	if len(c.log) == 0 && !c.post("sessions", args{"id": "s", "dir": c.dir}, 201) {
		return
	}
	if prompt != "" {
		if !c.post("sessions/s/prompts", args{"text": prompt}, 202) {
			return
		}
	} else if c.fronts == "both" && !c.post("sessions/s/resume", nil, 200, 409) { // A server resumes its own turns unasked.
		return
	}
	if c.steers {
		c.unsureInput = fmt.Sprintf("input-%d.", len(c.inputs))
		if !c.post("sessions/s/prompts", args{"text": c.unsureInput, "delivery": []string{"next_turn", "next_step"}[c.random.IntN(2)]}, 202) {
			return
		}
		c.inputs, c.unsureInput = append(c.inputs, c.unsureInput), ""
	}
	if stream := c.send("GET", "sessions/s/events", nil); stream != nil {
		defer stream.Body.Close()
		c.follow(bufio.NewReader(stream.Body))
	}
}

func (c *killedServerCaller) follow(stream *bufio.Reader) {
	for {
		line, err := stream.ReadString('\n')
		if err != nil {
			return
		}
		data, ok := strings.CutPrefix(line, "data: ")
		if !ok {
			continue
		}
		var e event
		if err := json.Unmarshal([]byte(data), &e); err != nil {
			c.Errorf("%v: %s", err, data)
		}
		if e.Seq > len(c.log) {
			c.shown = append(c.shown, data)
		}
		if e.Seq == 0 || e.Seq > len(c.log) {
			c.lines.Add(1)
		}
		switch {
		case e.Type == "turn.finished" && e.Seq > len(c.log):
			return
		case e.Type == "approval.requested" && !slices.ContainsFunc(c.log.of("approval.resolved"), func(r event) bool { return r.Approval == e.Approval }):
			decision := []string{"allow", "deny"}[c.random.IntN(6)/5]
			if c.unsure[e.Approval] = decision; !c.post("approvals/"+e.Approval, args{"decision": decision}, 200) {
				return
			}
			c.answers[e.Approval] = decision
		}
	}
}

// send gives nil if the server has died.
func (c *killedServerCaller) send(method, path string, body args) *http.Response {
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // Plain values always encode.
	}
	r, err := http.NewRequest(method, c.url+"/v1/"+path, bytes.NewReader(data))
	if err != nil {
		c.Error(err)
		return nil
	}
	r.Header.Set("Authorization", "Bearer "+apiToken)
	response, _ := http.DefaultClient.Do(r)
	return response
}

func (c *killedServerCaller) post(path string, body args, statuses ...int) bool {
	response := c.send("POST", path, body)
	if response == nil {
		return false
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); bytes.Contains(text, []byte("already answered: cancelled, by belay")) {
		return false // A third crash has ended the turn, so the answer is too late.
	} else if !slices.Contains(statuses, response.StatusCode) {
		c.Errorf("%s: got %d, want %v: %s", path, response.StatusCode, statuses, text)
		return false
	}
	return true
}

// adoptUnacknowledged counts as acknowledged whatever belay logged without acknowledging it.
func (c *killedServerCaller) adoptUnacknowledged() {
	if len(c.unsure) == 0 && c.unsureInput == "" {
		return
	}
	text := c.belay(0, "log", "--json", "s").stdout
	if c.unsureInput != "" && strings.Contains(text, c.unsureInput) {
		c.inputs = append(c.inputs, c.unsureInput)
	}
	for _, e := range events(decodeLines[event](c.world, text)).of("approval.resolved") {
		if decision, sent := c.unsure[e.Approval]; sent && e.Decision != "cancelled" {
			c.answers[e.Approval] = decision
		}
	}
}
