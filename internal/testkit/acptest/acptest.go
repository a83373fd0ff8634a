// Package acptest checks the messages of an ACP connection against the protocol's
// JSON Schema. The schema's root accepts almost anything, so each message is held
// to the one definition that its method names.
package acptest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
)

// Side is the end of a connection that sent a message.
type Side string

// These are the two sides of a connection.
const (
	Agent  Side = "agent"
	Client Side = "client"
)

func (s Side) other() Side {
	if s == Agent {
		return Client
	}
	return Agent
}

// Checker follows one connection. It is safe for concurrent use.
type Checker struct {
	schemas []*schema

	mu   sync.Mutex
	open map[request]string // open holds the method of each request that has no response yet.
}

type request struct {
	from Side
	id   string
}

// New returns a checker for the given schema files, or else for the Go SDK's stable and unstable
// schemas. A message must fit every schema that defines its method, and at least one must define it.
func New(t testing.TB, files ...string) *Checker {
	t.Helper()
	load := sdkSchemas
	if len(files) > 0 {
		load = func() ([]*schema, error) { return loadSchemas(files...) }
	}
	schemas, err := load()
	if err != nil {
		t.Fatal(err)
	}
	return &Checker{schemas: schemas, open: map[request]string{}}
}

// Check validates one line. A checker must see both directions, since a response's schema depends on its request.
func (c *Checker) Check(line []byte, from Side) error {
	if err := c.check(line, from); err != nil {
		return fmt.Errorf("the %s sent %.1000s: %w", from, bytes.TrimSpace(line), err)
	}
	return nil
}

func (c *Checker) check(line []byte, from Side) error {
	var m struct {
		JSONRPC, Method           string
		ID, Params, Result, Error json.RawMessage
	}
	if err := json.Unmarshal(line, &m); err != nil {
		return err
	}
	switch {
	case m.JSONRPC != "2.0":
		return errors.New("it is not JSON-RPC 2.0")
	case m.Method != "" && m.ID == nil:
		return c.validate(message{m.Method, "Notification", from}, m.Params)
	case m.Method != "":
		c.swap(request{from, string(m.ID)}, m.Method)
		return c.validate(message{m.Method, "Request", from}, m.Params)
	}
	switch method := c.swap(request{from.other(), string(m.ID)}, ""); {
	case method == "":
		return errors.New("it answers no open request")
	case (m.Result == nil) == (m.Error == nil):
		return errors.New("a response has either a result or an error")
	case m.Error != nil:
		return c.schemas[0].validate("Error", m.Error)
	default:
		return c.validate(message{method, "Response", from}, m.Result)
	}
}

func (c *Checker) swap(r request, method string) (was string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	was, c.open[r] = c.open[r], method
	return was
}

func (c *Checker) validate(m message, body json.RawMessage) error {
	known := strings.HasPrefix(m.method, "_") // An extension may say anything.
	for _, s := range c.schemas {
		if name, ok := s.names[m]; ok {
			if err := s.validate(name, body); err != nil {
				return err
			}
			known = true
		}
	}
	if !known {
		return fmt.Errorf("the schema has no such %s from that side", strings.ToLower(m.kind))
	}
	return nil
}

// Tap returns a writer that checks a copy of what one side sends, and passes each error to report.
// The caller must write to the tap before the other side can read the same bytes.
func (c *Checker) Tap(from Side, report func(error)) io.Writer {
	return &tap{see: func(line []byte) {
		if err := c.Check(line, from); err != nil {
			report(err)
		}
	}}
}

type tap struct {
	see     func(line []byte)
	partial []byte
}

func (t *tap) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if t.partial = append(t.partial, piece...); bytes.HasSuffix(piece, []byte("\n")) {
			t.see(t.partial)
			t.partial = nil
		}
	}
	return len(p), nil
}
