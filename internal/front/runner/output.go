package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/model"
)

// event is an event of the contract. Its fields depend on its type.
type event map[string]any

type result struct {
	OK           bool            `json:"ok"`
	Error        string          `json:"error,omitempty"`
	Output       *string         `json:"output,omitempty"`
	Messages     []reply         `json:"messages,omitzero"`
	Events       []event         `json:"events,omitzero"`
	Usage        *usage          `json:"usage,omitempty"`
	StopReason   string          `json:"stopReason,omitempty"`
	Capabilities map[string]bool `json:"capabilities,omitempty"`
	SessionID    string          `json:"sessionId,omitempty"`
	Model        string          `json:"model,omitempty"`
	TraceID      string          `json:"traceId,omitempty"`
}

type reply struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type usage struct {
	Input  int64   `json:"input"`
	Output int64   `json:"output"`
	Total  int64   `json:"total"`
	Cost   float64 `json:"cost"`
}

func (u *usage) add(v model.Usage) {
	u.Input += v.Input + v.CacheRead + v.CacheWrite
	u.Output += v.Output
	u.Total = u.Input + u.Output
	if v.Cost != nil {
		u.Cost += *v.Cost
	}
}

// record is a line of a stream.
type record struct {
	Kind   string  `json:"kind"`
	Event  event   `json:"event,omitempty"`
	Result *result `json:"result,omitempty"`
}

func failure(message string) result { return result{Error: strings.Join(strings.Fields(message), " ")} }

func capabilities(b, stream bool) map[string]bool {
	return map[string]bool{
		"textMessages": true, "images": true, "fileAttachments": false, "mcpTools": true, "toolCalls": true, "reasoning": true,
		"planMode": false, "permissions": b, "usage": true, "sessionLifecycle": b, "streamingDeltas": stream,
	}
}

// encode is for values that were decoded from JSON or are of our own types, and so cannot fail.
func encode(v any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

const (
	// maxLine is the longest line that Agenta's SDK reads from a process.
	maxLine = 64<<10 - 1

	// keepAlive is well within the three minutes of silence that the SDK allows.
	keepAlive = 30 * time.Second
)

// output writes a run in either form: a line for each event, or one result that holds them.
type output struct {
	stream bool
	narrow bool // Lines should fit in maxLine.
	to     io.Writer
	gone   func() // gone is called if a write fails.

	mu     sync.Mutex
	events []event
	opened bool
	closed bool
	quiet  *time.Timer
	err    error
}

// open commits a stream to its status, since the turn has begun.
func (o *output) open() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stream && !o.opened {
		o.put(nil)
	}
}

func (o *output) put(line []byte) {
	o.opened = true
	if o.err != nil {
		return
	}
	_, o.err = o.to.Write(line)
	if w, ok := o.to.(http.ResponseWriter); ok {
		o.err = errors.Join(o.err, http.NewResponseController(w).Flush())
	}
	if o.err != nil {
		o.gone()
	}
}

func (o *output) send(e event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.stream {
		o.events = append(o.events, e)
		return
	}
	o.put(o.line(record{Kind: "event", Event: e}))
	o.quiet.Reset(keepAlive)
}

// start has a stream send a blank line whenever it has been silent for long, until it is closed.
func (o *output) start() *output {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.quiet = time.AfterFunc(keepAlive, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.stream && !o.closed {
			o.put([]byte("\n"))
			o.quiet.Reset(keepAlive)
		}
	})
	return o
}

// stop ends the blank lines, and reports whether anything has been written.
func (o *output) stop() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.quiet.Stop()
	return o.opened
}

// close writes the result, and gives the first error in writing.
func (o *output) close(r result) error {
	o.stop()
	if o.stream {
		if r.OK {
			r.Events = []event{}
		}
		o.put(o.line(record{Kind: "result", Result: &r}))
		return o.err
	}
	if r.OK {
		r.Events = o.events
	}
	o.put(append(encode(r), '\n'))
	return o.err
}

// line gives up, if it must, what a caller can do without: the end of a tool's
// output, and the result's second copy of the answer. The answer and a call's input stay whole.
func (o *output) line(r record) []byte {
	line := encode(r)
	if o.narrow && len(line) >= maxLine && r.Result != nil {
		r.Result.Messages = nil
		if short := encode(r); len(short) < maxLine {
			line = short
		}
	}
	text, _ := r.Event["output"].(string)
	for o.narrow && len(line) >= maxLine && len(text) > 1<<10 {
		text = head(text, min(len(text)*3/4, maxLine))
		r.Event["output"] = text + "\n[cut to fit a line; the model got the whole]"
		line = encode(r)
	}
	return append(line, '\n')
}
