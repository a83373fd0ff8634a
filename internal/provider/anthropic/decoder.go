package anthropic

import (
	"cmp"
	"errors"
	"io"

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
	for {
		next, err := stream.Next()
		switch {
		case d.stop != "" && (errors.Is(err, io.EOF) || string(next.Data) == "[DONE]"):
			return d.done()
		case err != nil:
			return stream.Unfinished(err)
		case next.Name == "ping":
			continue
		}
		if err := d.parse(next); err != nil {
			return err
		}
		switch {
		case next.Whole:
			return d.whole()
		case d.event.Type == "message_stop":
			d.stream.Drain()
			return d.done()
		}
		if err := d.apply(); err != nil {
			return err
		}
	}
}

func (d *decoder) parse(next provider.Event) error {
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
	}
	return nil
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
	}
	return nil
}

// whole emits the reply of a server that did not stream.
func (d *decoder) whole() error {
	for i, b := range d.event.Content {
		d.reply.start(i, b)
		d.reply.stop(i)
	}
	d.stop = d.event.Stop
	readUsage(&d.usage, d.event.Usage)
	return d.done()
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
	read := func(count *int64, value any) {
		if n, ok := provider.Count(value); ok {
			*count = n
		}
	}
	lifetimes, _ := fields["cache_creation"].(map[string]any)
	read(&u.Input, fields["input_tokens"])
	read(&u.Output, fields["output_tokens"])
	read(&u.CacheRead, fields["cache_read_input_tokens"])
	read(&u.CacheWrite, fields["cache_creation_input_tokens"])
	read(&u.CacheWrite1h, lifetimes["ephemeral_1h_input_tokens"])
}
