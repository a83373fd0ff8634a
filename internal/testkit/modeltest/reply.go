package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Reply is the script's answer to a request. Its reasoning, text and calls
// stream in that order, a word or so at a time. Usage is reported as one input
// token for each four bytes of the request, and one output token a word or call.
type Reply struct {
	Text      string
	Reasoning string
	Calls     []Call // The server gives a unique ID to a call that has none.
	Cached    int    // Cached is how many of the input tokens were read from the cache.

	// Finish is empty for an ordinary end. Every dialect puts "length" and
	// "content_filter" into its own words, and sends anything else as it is.
	Finish string

	// A Status other than 0 makes this an error reply, with Body and no stream.
	Status int
	Header http.Header
	Body   string

	Fault Fault
}

// Fault is a way for a stream to go wrong. It strikes after the reasoning, text
// and calls, in place of the finish reason and the end marker.
type Fault int

// These are the faults.
const (
	Hang Fault = iota + 1 // The server is silent until the client leaves.
	Drop                  // The connection closes in the middle of the body.
	EOF                   // The body ends cleanly.
)

type object = map[string]any

func (r Reply) write(ctx context.Context, w http.ResponseWriter, d Dialect, req Request) {
	maps.Copy(w.Header(), r.Header)
	if r.Status != 0 {
		w.WriteHeader(r.Status)
		_, _ = io.WriteString(w, r.Body)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	r.Calls = slices.Clone(r.Calls)
	for i, c := range r.Calls {
		r.Calls[i].ID = cmp.Or(c.ID, fmt.Sprintf("call_%d_%d", req.N, i))
	}
	content, end := d.render(r, req)
	send(w, content)
	_ = http.NewResponseController(w).Flush()

	switch r.Fault {
	case Hang:
		<-ctx.Done()
		fallthrough
	case Drop:
		panic(http.ErrAbortHandler)
	case EOF:
		return
	}
	send(w, end)
}

// usage returns the tokens to report. prompt includes those that are Cached.
func (r Reply) usage(req Request) (prompt, output int) {
	output = len(words(r.Reasoning)) + len(words(r.Text))
	for _, c := range r.Calls {
		output += 1 + len(words(c.Input))
	}
	return len(req.Body) / 4, output
}

// send ignores a failed write, because clients are free to leave.
func send(w io.Writer, events []event) {
	for _, e := range events {
		if e.name != "" {
			_, _ = fmt.Fprintf(w, "event: %s\n", e.name)
		}
		data, literal := e.data.(string)
		if !literal {
			encoded, _ := json.Marshal(e.data)
			data = string(encoded)
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
	}
}

func words(s string) []string {
	if s == "" {
		return nil
	}
	return strings.SplitAfter(s, " ")
}
