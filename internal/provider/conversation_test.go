package provider_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/llamacpp"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

const testKey = "key-of-the-test"

type vendor struct {
	name, id string
	connect  func(provider.Config) model.Model
	dialect  modeltest.Dialect
}

func eachVendor(t *testing.T, test func(*testing.T, vendor)) {
	t.Helper()
	for _, v := range vendors {
		t.Run(v.name, func(t *testing.T) { test(t, v) })
	}
}

// conversation grows a history as belay does, with one model and its mock.
type conversation struct {
	t      *testing.T
	name   string
	model  model.Model
	server *modeltest.Server
	next   atomic.Pointer[modeltest.Reply]
	req    model.Request
	used   map[string]bool // call IDs
}

func (v vendor) start(t *testing.T) *conversation {
	c := &conversation{t: t, name: v.name, used: map[string]bool{}}
	script := func(modeltest.Request) modeltest.Reply { return *c.next.Load() }
	if v.connect == nil {
		c.server = modeltest.NewLlama(t, modeltest.LlamaProps{Slots: 1, Window: 50_000}, script).Server
		v.connect = func(cfg provider.Config) model.Model {
			same := func(m model.Model, _ bool) model.Model { return m }
			m := new(llamacpp.Pool).Existing(llamacpp.Options{Config: cfg, Slots: t.TempDir(), Warn: func(string) {}, Adapt: same})
			t.Cleanup(m.Release)
			return m
		}
	} else {
		c.server = modeltest.NewFor(t, v.dialect, script)
	}
	c.model = v.connect(provider.Config{Name: v.name, ID: v.id, BaseURL: c.server.URL, Key: testKey})
	c.req = model.Request{Session: "s", System: "be brief", Thinking: model.ThinkingLow, Tools: []model.Tool{
		{Name: "list", Description: "Lists."},
		{Name: "read", Description: "Reads.", Schema: json.RawMessage(`{"anyOf":[{"properties":{"path":{"type":"string"}}}]}`)},
	}}
	c.say("hello")
	return c
}

// handOver continues with a new model, the parts having passed through JSON as in the log.
func (c *conversation) handOver(t *testing.T, v vendor) *conversation {
	next := v.start(t)
	next.req.Messages = nil
	for _, m := range c.req.Messages {
		loaded := *m
		loaded.Parts = nil
		if stored, err := json.Marshal(m.Parts); err != nil || json.Unmarshal(stored, &loaded.Parts) != nil {
			t.Fatalf("the parts do not survive JSON: %+v", m.Parts)
		}
		next.req.Messages = append(next.req.Messages, &loaded)
		for _, r := range m.Results {
			next.used[r.Call] = true
		}
	}
	return next
}

func (c *conversation) say(text string) {
	c.req.Messages = append(c.req.Messages, &model.Message{Role: model.RoleUser, Parts: []model.Part{{Kind: model.Text, Text: text}}})
}

// add appends a reply, and then its results or a new prompt.
func (c *conversation) add(parts ...model.Part) {
	results := &model.Message{Role: model.RoleTool}
	for i := range parts {
		if p := &parts[i]; p.Kind == model.Call {
			if p.Call == "" || c.used[p.Call] {
				p.Call = fmt.Sprint("made_", len(c.used))
			}
			c.used[p.Call] = true
			results.Results = append(results.Results, model.Result{Call: p.Call, Tool: p.Tool, Output: p.Tool + " says ok", Failed: p.Text != ""})
		}
	}
	c.req.Messages = append(c.req.Messages, &model.Message{Role: model.RoleAssistant, Model: c.name, Parts: parts})
	if results.Results == nil {
		c.say("go on")
		return
	}
	c.req.Messages = append(c.req.Messages, results)
}

// step has the mock send a reply, and adds what arrives to the history.
func (c *conversation) step(reply modeltest.Reply) (received, modeltest.Request) {
	c.t.Helper()
	got, err := c.ask(c.t.Context(), reply, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	for i := range got.parts {
		if p := &got.parts[i]; p.Kind == model.Call {
			p.Input, p.Text = json.RawMessage(p.Text), ""
		}
	}
	c.add(got.parts...)
	return got, c.sent()
}

func (c *conversation) sent() modeltest.Request {
	all := c.server.Requests()
	return all[len(all)-1]
}

type received struct {
	parts  []model.Part
	done   *model.Done
	chunks int
}

// ask gathers one reply and holds its chunks to the contract. It calls each, if set, after every one.
func (c *conversation) ask(ctx context.Context, reply modeltest.Reply, each func()) (got received, failure error) {
	c.t.Helper()
	c.next.Store(&reply)
	var open []bool
	opened := func(n int) *model.Part {
		if n < 0 || n >= len(open) || !open[n] {
			c.t.Fatalf("a chunk for part %d, which is not open", n)
		}
		return &got.parts[n]
	}
	for chunk, err := range c.model.Stream(ctx, &c.req) {
		if got.done != nil || failure != nil {
			c.t.Fatalf("%#v, %v came after the end", chunk, err)
		}
		got.chunks, failure = got.chunks+1, err
		switch chunk := chunk.(type) {
		case model.Start:
			got.parts, open = append(got.parts, model.Part{Kind: chunk.Kind, Call: chunk.Call, Tool: chunk.Tool}), append(open, true)
		case model.Delta:
			opened(chunk.Part).Text += chunk.Text
		case model.End:
			p := opened(chunk.Part)
			p.Opaque, p.Signature, open[chunk.Part] = chunk.Opaque, chunk.Signature, false
		case model.Done:
			got.done = &chunk
		}
		if each != nil {
			each()
		}
	}
	if failure == nil && (got.done == nil || slices.Contains(open, true)) {
		c.t.Fatalf("the reply ended unfinished: %+v", got)
	}
	return got, failure
}

func (r received) text(kind model.Kind) string {
	var text strings.Builder
	for _, p := range r.parts {
		if p.Kind == kind {
			text.WriteString(p.Text)
		}
	}
	return text.String()
}

func results(r modeltest.Request) (outputs []string) {
	for _, m := range r.Messages {
		if m.Role == "tool" {
			outputs = append(outputs, m.Content)
		}
	}
	return outputs
}

func transcript(r modeltest.Request) string {
	var text strings.Builder
	for _, m := range r.Messages {
		fmt.Fprintf(&text, "%s: %s\n", m.Role, m.Content)
	}
	return text.String()
}
