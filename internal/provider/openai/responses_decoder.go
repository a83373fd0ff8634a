package openai

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// itemDecoder turns the events of a response into chunks, one part for each item.
type itemDecoder struct {
	stream *provider.Stream
	reply  provider.Reply
	items  []*openItem
	latest map[int]*openItem // latest is keyed by the index in the output, which some servers use again or leave out.
	usage  usage
	stop   model.Stop
}

type openItem struct {
	provider.Part
	kind, id string // These are the item's type and ID.
	call     string // call is the ID of a call.
	ended    bool
	streamed bool   // streamed means that a delta has been passed on.
	section  int    // section is the section of a summary that is arriving.
	input    []byte // input holds the arguments of a call so far.
}

func decodeItems(stream *provider.Stream, emit func(model.Chunk)) error {
	d := itemDecoder{stream: stream, reply: provider.Reply{Emit: emit}, latest: map[int]*openItem{}, usage: usage{responses: true}, stop: model.StopEnd}
	defer func() { stream.Used(d.usage.result()) }()
	return stream.Each(d.event)
}

// whole handles a server that does not stream.
func (d *itemDecoder) whole(data []byte) error {
	var r response
	if err := json.Unmarshal(data, &r, provider.Lenient); err != nil || present(r.Error) {
		d.usage.read(r.Usage)
		return d.stream.Failure(data)
	}
	if r.Output == nil {
		return d.stream.Errorf(model.Invalid, "the reply is not a response; check the base URL: %s", data)
	}
	return d.finish(&r)
}

func (d *itemDecoder) event(event provider.Event) error {
	switch {
	case string(event.Data) == "[DONE]":
		return io.EOF
	case event.Name == "ping":
		return nil
	case event.Whole:
		return d.whole(event.Data)
	}
	var e itemEvent
	if err := json.Unmarshal(event.Data, &e, provider.Lenient); err != nil {
		return d.stream.Errorf(model.Unavailable, "the reply holds a damaged event: %v", err)
	}
	if e.Type == "error" || present(e.Error) {
		return d.stream.Failure(event.Data)
	}
	switch name := strings.TrimPrefix(e.Type, "response."); name {
	case "output_item.added":
		d.begin(e.Index, &e.Item)
	case "refusal.delta":
		d.stop = model.StopRefusal
		fallthrough
	case "output_text.delta", "function_call_arguments.delta", "reasoning_summary_text.delta", "reasoning_text.delta":
		d.delta(&e)
	case "function_call_arguments.done":
		if it := d.latest[e.Index]; it != nil && it.Open && it.kind == "function_call" {
			d.arguments(it, unquote(e.Whole))
		}
	case "output_item.done":
		d.complete(d.begin(e.Index, &e.Item), &e.Item)
	case "completed", "incomplete", "failed":
		e.Response.Status = cmp.Or(e.Response.Status, name)
		return d.finish(&e.Response)
	}
	return nil
}

// isOver reports whether wire, which has the same type and index, is a different item.
func (it *openItem) isOver(wire *outputItem) bool {
	if it.kind == "function_call" {
		return it.call != "" && wire.CallID != "" && it.call != wire.CallID
	}
	// While an item is open its ID tells nothing, because some gateways make a new ID for each event.
	return it.ended && it.id != wire.ID
}

// begin starts an item's part, unless the part has started or the item is of a kind that belay never asks for.
func (d *itemDecoder) begin(index int, wire *outputItem) *openItem {
	if it := d.latest[index]; it != nil && it.kind == wire.Type && !it.isOver(wire) {
		return it
	}
	it := &openItem{kind: wire.Type, id: wire.ID, call: wire.CallID}
	switch wire.Type {
	case "message":
		d.reply.Start(&it.Part, model.Start{Kind: model.Text})
	case "reasoning":
		d.reply.Start(&it.Part, model.Start{Kind: model.Reasoning})
	case "function_call":
		d.reply.Start(&it.Part, model.Start{Kind: model.Call, Call: wire.CallID, Tool: wire.Name})
	default:
		it.ended = true
	}
	d.items = append(d.items, it)
	d.latest[index] = it
	return it
}

// delta skips text for an item that was never announced, which then arrives whole.
func (d *itemDecoder) delta(e *itemEvent) {
	it, text := d.latest[e.Index], unquote(e.Delta)
	if it == nil || it.ended || text == "" {
		return
	}
	// Hidden reasoning can go on for long after its item opens, or between summaries.
	if !strings.HasPrefix(e.Type, "response.reasoning") {
		d.stream.Begun()
	}
	if it.streamed && e.Section != it.section {
		text = "\n\n" + text
	}
	it.streamed, it.section = true, e.Section
	if it.kind == "function_call" {
		it.input = append(it.input, text...)
	}
	d.reply.Add(&it.Part, text)
}

// complete takes an item as it is in the end. Only now is its encrypted content whole.
func (d *itemDecoder) complete(it *openItem, wire *outputItem) {
	if !it.Open {
		return
	}
	if it.kind == "function_call" {
		d.arguments(it, unquote(wire.Arguments))
	} else if !it.ended && !it.streamed {
		d.reply.Add(&it.Part, d.text(wire))
	}
	if !it.ended {
		it.ended, it.id, it.Opaque = true, wire.ID, wire.Phase
	}
	if wire.Encrypted != "" {
		it.Opaque, it.Signature = wire.ID, wire.Encrypted
	}
	// Some servers send encrypted content or arguments only in the last event, so an item that lacks them stays open.
	isLacking := it.kind == "reasoning" && it.Signature == "" || it.kind == "function_call" && len(it.input) == 0
	if !isLacking {
		d.reply.End(&it.Part)
	}
}

// arguments takes what the server gives as all of a call's arguments. They
// replace deltas that they do not continue, unless those deltas are whole already.
func (d *itemDecoder) arguments(it *openItem, all string) {
	if rest, extends := strings.CutPrefix(all, string(it.input)); extends {
		it.input = append(it.input, rest...)
		d.reply.Add(&it.Part, rest)
		return
	}
	isBroken := provider.NormalObject(it.input) == nil || string(it.input) == "{}"
	if isBroken && len(provider.NormalObject([]byte(all))) > len("{}") {
		it.Final = all
	}
}

func (d *itemDecoder) text(wire *outputItem) string {
	var texts []string
	for _, c := range slices.Concat(wire.Summary, wire.Content) {
		if c.Refusal != "" {
			d.stop = model.StopRefusal
		}
		texts = append(texts, c.Text+c.Refusal)
	}
	return strings.Join(texts, "\n\n")
}

func (d *itemDecoder) finish(r *response) error {
	d.usage.read(r.Usage)
	switch {
	case present(r.Error):
		return d.stream.Failure(r.Error)
	case r.Status == "failed" || r.Status == "cancelled":
		return d.stream.Errorf(model.Unavailable, "the server gave up on the reply: %s", r.Status)
	}
	d.stream.Drain()
	// The output repeats the stream, though its order and IDs may differ. So that
	// no call runs twice, only items of a kind that was never streamed are taken from it.
	streamed := d.items
	for i := range r.Output {
		wire := &r.Output[i]
		isNew := !slices.ContainsFunc(streamed, func(it *openItem) bool { return it.kind == wire.Type })
		comesTooLate := wire.Type == "reasoning" && len(streamed) > 0 // The reasoning would follow what it led to.
		if isNew && !comesTooLate {
			d.complete(d.begin(i, wire), wire)
		}
	}
	for _, it := range d.items {
		same := func(wire outputItem) bool {
			hasSameID := it.id != "" && wire.ID == it.id
			hasSameCall := it.call != "" && wire.CallID == it.call
			return wire.Type == it.kind && (hasSameID || hasSameCall)
		}
		if i := slices.IndexFunc(r.Output, same); i >= 0 {
			d.complete(it, &r.Output[i])
		}
		d.reply.End(&it.Part)
	}
	switch {
	case r.Incomplete.Reason == "content_filter":
		d.stop = model.StopRefusal
	case r.Status == "incomplete":
		d.stop = model.StopLength
	}
	d.reply.Emit(model.Done{Stop: d.stop, Usage: d.usage.result()})
	return nil
}
