package test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"

	"github.com/google/jsonschema-go/jsonschema"
)

const apiToken = "dummy-token-for-the-api"

// apiServer is a running belay serve, and a caller of it.
type apiServer struct {
	*process
	url string
}

// serveAPI starts a server on a free port, with the workspace as its root.
func (w *world) serveAPI(approve string, flags ...string) *apiServer {
	w.Helper()
	if _, chosen := w.env["BELAY_TOKEN"]; !chosen {
		w.env["BELAY_TOKEN"] = apiToken
	}
	p := w.start(append([]string{"serve", "--listen", "127.0.0.1:0", "--model", "openai/test", "--dir", w.dir, "--approve", approve}, flags...)...)
	return &apiServer{p, strings.TrimSpace(strings.TrimPrefix(p.shows("\n").stdout.String(), "Listening on "))}
}

// open sends a request such as "GET /health". A body that is no string goes as JSON, and headers come in pairs.
func (s *apiServer) open(route string, body any, headers ...string) *http.Response {
	s.w.Helper()
	text, ok := body.(string)
	if !ok && body != nil {
		data, err := json.Marshal(body)
		s.w.must(err)
		text = string(data)
	}
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequest(method, s.url+path, strings.NewReader(text))
	s.w.must(err)
	r.Header.Set("Authorization", "Bearer "+apiToken)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	response, err := (&http.Client{Timeout: patience}).Do(r)
	s.w.must(err)
	s.w.Cleanup(func() { response.Body.Close() })
	return response
}

// do requires the status, and gives the body.
func (s *apiServer) do(status int, route string, body any, headers ...string) string {
	s.w.Helper()
	response := s.open(route, body, headers...)
	data, err := io.ReadAll(response.Body)
	s.w.must(err)
	if response.StatusCode != status {
		s.w.Fatalf("%s: got %d, want %d: %.2000s\nstderr: %s", route, response.StatusCode, status, data, &s.stderr)
	}
	return string(data)
}

// create makes the session "s" in the workspace.
func (s *apiServer) create(settings args) {
	s.w.Helper()
	settings["id"], settings["dir"] = "s", s.w.dir
	s.do(201, "POST /v1/sessions", settings)
}

func (s *apiServer) prompt(text string, headers ...string) string {
	s.w.Helper()
	return s.do(202, "POST /v1/sessions/s/prompts", args{"text": text}, headers...)
}

func (s *apiServer) terminate() {
	s.w.Helper()
	s.w.must(s.cmd.Process.Signal(syscall.SIGTERM))
}

// fits checks an answer against a schema in the server's OpenAPI file.
func (s *apiServer) fits(name, answer string) {
	s.w.Helper()
	var spec struct {
		Components struct{ Schemas map[string]*jsonschema.Schema }
	}
	var value any
	s.w.must(json.Unmarshal([]byte(strings.ReplaceAll(s.do(200, "GET /openapi.json", nil), "#/components/schemas/", "#/$defs/")), &spec))
	s.w.must(json.Unmarshal([]byte(answer), &value))
	schema, err := (&jsonschema.Schema{Ref: "#/$defs/" + name, Defs: spec.Components.Schemas}).Resolve(nil)
	s.w.must(err)
	s.w.must(schema.Validate(value))
}

type apiPage[T any] struct {
	Items []T
	Next  string
}

// pages gives all the items of a list.
func pages[T any](s *apiServer, path string) (items []T) {
	s.w.Helper()
	for after := ""; ; {
		page := decodeLines[apiPage[T]](s.w, s.do(200, "GET "+path+after, nil))[0]
		if items = append(items, page.Items...); page.Next == "" {
			return items
		}
		after = "&after=" + page.Next
	}
}

// follower reads the stream of the session "s".
type follower struct {
	w      *world
	lines  *bufio.Scanner
	body   io.Closer
	events events
}

func (s *apiServer) follow(query string, headers ...string) *follower {
	s.w.Helper()
	response := s.open("GET /v1/sessions/s/events"+query, nil, headers...)
	s.w.equal("the stream's type", response.Header.Get("Content-Type"), "text/event-stream")
	f := &follower{w: s.w, lines: bufio.NewScanner(response.Body), body: response.Body}
	f.lines.Buffer(nil, 1<<20)
	return f
}

// next gives an event or a delta, or false at the stream's end.
func (f *follower) next() (e event, ok bool) {
	f.w.Helper()
	for id := "0"; f.lines.Scan(); {
		switch field, value, _ := strings.Cut(f.lines.Text(), ": "); field {
		case "id":
			id = value
		case "data":
			f.w.must(json.Unmarshal([]byte(value), &struct {
				*event
				Status json.RawMessage // In an error, the status is a number.
			}{event: &e}))
			if f.w.equal("the id of "+e.Type, id, fmt.Sprint(e.Seq)); e.Seq > 0 {
				f.events = append(f.events, e)
			}
			return e, true
		}
	}
	return e, false
}

func (f *follower) until(typ string) event {
	f.w.Helper()
	for {
		if e, ok := f.next(); !ok {
			f.w.Fatalf("the stream ended before %s (%v): %+v", typ, f.lines.Err(), f.events)
		} else if e.Type == typ {
			return e
		}
	}
}

// text reads deltas until they add up to at least as much as want.
func (f *follower) text(want string) {
	f.w.Helper()
	got := ""
	for len(got) < len(want) {
		got += f.until("delta").Text
	}
	f.w.equal("the text so far", got, want)
}

// ends reads the rest, which must end cleanly.
func (f *follower) ends() {
	f.w.Helper()
	for ok := true; ok; _, ok = f.next() {
	}
	f.w.must(f.lines.Err())
}
