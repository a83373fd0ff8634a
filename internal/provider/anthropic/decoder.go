package anthropic

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// decoder turns the events of one reply into chunks.
type decoder struct {
	stream *provider.Stream
	reply  reply
	event  event // event is reused, to save allocations.
	usage  model.Usage
	stop   string
}

// decode emits the reply. A stop reason makes a reply whole, since some gateways leave out the message_stop that follows.
func decode(stream *provider.Stream, emit func(model.Chunk)) error {
	d := decoder{stream: stream, reply: reply{Reply: provider.Reply{Emit: emit}}}
	defer func() { stream.Used(d.usage) }()
	err := stream.Each(d.handle)
	if err == nil || errors.Is(err, io.EOF) && d.stop != "" {
		return d.done()
	}
	return err
}

func (d *decoder) handle(next provider.Event) error {
	if d.stop != "" && string(next.Data) == "[DONE]" {
		return io.EOF
	}
	if next.Name == "ping" {
		return nil
	}
	e := &d.event
	*e = event{}
	err := json.Unmarshal(next.Data, e, provider.Lenient)
	e.Type = cmp.Or(e.Type, next.Name)
	switch {
	case err != nil && (!next.Whole || !jsontext.Value(next.Data).IsValid(provider.Lenient)):
		return d.stream.Errorf(model.Unavailable, "the reply holds a damaged event: %v", err)
	case e.Type == "error", e.Error.Kind() == '{', e.Error.Kind() == '"', e.Message.Kind() == '"':
		return d.stream.Failure(next.Data)
	case next.Whole && (err != nil || e.Type != "message"):
		return d.stream.Errorf(model.Invalid, "the reply is not a message; check the base URL: %s", next.Data)
	case next.Whole:
		d.whole()
		return nil
	}
	return d.apply()
}

// apply ignores events of other types, because the API may add them at any time.
func (d *decoder) apply() error {
	switch e := &d.event; e.Type {
	case "message_start":
		var opening event
		_ = json.Unmarshal(e.Message, &opening, provider.Lenient) // The opening matters only for its usage.
		readUsage(&d.usage, opening.Usage)
	case "content_block_start":
		d.reply.start(e.Index, e.Block)
	case "content_block_delta":
		// A block's start is too early for this, since hidden thinking can be long and silent after it.
		d.stream.Begun()
		if !d.reply.delta(e.Index, e.Delta) {
			return d.stream.Errorf(model.Unavailable, "the reply adds to block %d, which is not open", e.Index)
		}
	case "content_block_stop":
		d.reply.stop(e.Index)
	case "message_delta":
		d.stop = cmp.Or(e.Delta.Stop, d.stop)
		readUsage(&d.usage, e.Usage)
	case "message_stop":
		d.stream.Drain()
	}
	return nil
}

// whole emits the reply of a server that did not stream.
func (d *decoder) whole() {
	for i, b := range d.event.Content {
		d.reply.start(i, b)
		d.reply.stop(i)
	}
	d.stop = d.event.Stop
	readUsage(&d.usage, d.event.Usage)
	d.stream.Close()
}

func (d *decoder) done() error {
	done := model.Done{Stop: model.StopEnd, Usage: d.usage, ForCalls: d.stop == "tool_use"}
	switch d.stop {
	case "max_tokens":
		done.Stop = model.StopLength
	case "refusal", "sensitive": // Only compatible servers send "sensitive".
		done.Stop = model.StopRefusal
	case "pause_turn", "compaction":
		// The answer is unfinished. The results of calls would resume it. Without calls, only
		// a request that ends with the reply would, and belay never makes such a request.
		if !d.reply.calls {
			done.Stop = model.StopLength
		}
	case "schema_enforcement_failed", "server_timeout":
		// The reply is not to be used, and its calls must not run.
		return d.stream.Errorf(model.Unavailable, "the server gave up on the reply: %s", d.stop)
	case "model_context_window_exceeded":
		// Unlike a reply that hit its own limit, this reply needs room to go on.
		return d.stream.Errorf(model.Overflow, "the context window filled up during the reply")
	}
	d.reply.finish(done)
	return nil
}

// readUsage replaces the counts that a report has, since each is a running total.
// It skips what it does not understand, because odd usage is no reason to lose a reply.
func readUsage(u *model.Usage, report jsontext.Value) {
	var fields map[string]any
	_ = json.Unmarshal(report, &fields, provider.Lenient)
	earlier := *u
	readCounts(u, fields)
	// Some gateways fill the prompt's counts with zeros in every report but the first.
	if u.Input+u.CacheRead+u.CacheWrite == 0 {
		u.Input, u.CacheRead, u.CacheWrite = earlier.Input, earlier.CacheRead, earlier.CacheWrite
	}

	// The totals leave out some of the requests that the server made by itself, such as for a summary.
	var all model.Usage
	iterations, _ := fields["iterations"].([]any)
	for _, iteration := range iterations {
		var one model.Usage
		counts, _ := iteration.(map[string]any)
		readCounts(&one, counts)
		all = all.Plus(one)
	}
	u.Input, u.Output = max(u.Input, all.Input), max(u.Output, all.Output)
	u.CacheRead, u.CacheWrite = max(u.CacheRead, all.CacheRead), max(u.CacheWrite, all.CacheWrite)
	u.CacheWrite1h = min(max(u.CacheWrite1h, all.CacheWrite1h), u.CacheWrite)

	if cost := provider.Cost(report); cost != nil {
		u.Cost = cost
	}
}

func readCounts(u *model.Usage, fields map[string]any) {
	lifetimes, _ := fields["cache_creation"].(map[string]any)
	provider.ReadCount(&u.Input, fields["input_tokens"])
	provider.ReadCount(&u.Output, fields["output_tokens"])
	provider.ReadCount(&u.CacheRead, fields["cache_read_input_tokens"])
	provider.ReadCount(&u.CacheWrite, fields["cache_creation_input_tokens"])
	provider.ReadCount(&u.CacheWrite1h, lifetimes["ephemeral_1h_input_tokens"])
}

// reply turns blocks into parts. The two are numbered differently, because a
// block of a type that we do not know makes no part.
type reply struct {
	provider.Reply
	parts   []*part
	skipped []int // skipped lists the blocks that made no part.
	calls   bool  // calls means that some part is a call.
}

type part struct {
	provider.Part
	block int
	kind  model.Kind
	input string // input holds the arguments that a call began with, which deltas replace.
}

func (r *reply) start(index int, b content) {
	p := &part{block: index}
	switch b.Type {
	case typeText:
		p.kind = model.Text
	case typeThinking:
		p.kind, p.Signature = model.Reasoning, b.Signature
	case typeRedacted:
		// Like a signature, the data is a sealed copy of the reasoning.
		p.kind, p.Signature, p.Opaque = model.Reasoning, b.Data, typeRedacted
	case typeCall:
		p.kind = model.Call
		r.calls = true
		if len(b.Input) > len("{}") && b.Input.Kind() == '{' {
			p.input = string(b.Input)
		}
	default:
		r.skipped = append(r.skipped, index)
		return
	}
	r.parts = append(r.parts, p)
	r.Start(&p.Part, model.Start{Kind: p.kind, Call: b.ID, Tool: b.Name})
	r.Add(&p.Part, cmp.Or(b.Text, b.Thinking))
}

// find returns the open part of a block, or nil.
func (r *reply) find(index int) *part {
	for _, p := range slices.Backward(r.parts) {
		if p.block == index && p.Open {
			return p
		}
	}
	return nil
}

// delta adds to a block, and reports whether that block has started.
func (r *reply) delta(index int, d content) bool {
	p := r.find(index)
	switch {
	case p == nil:
		return slices.Contains(r.skipped, index)
	case p.kind == model.Text:
		r.Add(&p.Part, d.Text)
	case p.kind == model.Call:
		r.Add(&p.Part, d.JSON)
	default:
		p.Signature += d.Signature
		r.Add(&p.Part, d.Thinking)
	}
	return true
}

func (r *reply) stop(index int) {
	p := r.find(index)
	if p == nil {
		return
	}
	if !p.Filled {
		r.Add(&p.Part, p.input)
	}
	// Only the stop reason tells a call that has no arguments from a call that was cut before them.
	if p.Filled || p.kind != model.Call {
		r.End(&p.Part)
	}
}

func (r *reply) finish(done model.Done) {
	for _, p := range r.parts {
		if p.kind == model.Call && !p.Filled && done.Stop == model.StopEnd {
			r.Add(&p.Part, cmp.Or(p.input, "{}"))
		}
		r.End(&p.Part)
	}
	r.Emit(done)
}
