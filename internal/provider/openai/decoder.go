package openai

import (
	"bytes"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// decoder turns the events of one reply into chunks.
type decoder struct {
	stream   *provider.Stream
	reply    reply
	chunk    chunk // chunk is reused, to save allocations.
	envelope envelope
	usage    usage
	think    thinkSplitter

	finished bool // finished means that a finish reason has arrived.
	forCalls bool // forCalls means that the reply finished so that calls could run.
	stop     model.Stop
	failure  error // failure is the error that the finish reason stands for. It waits for the usage that follows.
}

// decodeChat emits the reply. Either a finish reason or the end marker makes a reply
// whole, but usage comes between the two.
func decodeChat(stream *provider.Stream, emit func(model.Chunk)) error {
	d := decoder{stream: stream, reply: reply{Reply: provider.Reply{Emit: emit}}, stop: model.StopEnd}
	defer func() { stream.Used(d.usage.result()) }()
	if err := stream.Each(d.event); err != nil {
		return err
	}
	if d.failure != nil {
		return d.failure
	}
	d.think.flush(&d.reply)
	d.reply.finish(model.Done{Stop: d.stop, Usage: d.usage.result(), ForCalls: d.forCalls})
	return nil
}

func (d *decoder) event(event provider.Event) error {
	switch {
	case event.Name == "ping":
		return nil
	case string(event.Data) == "[DONE]":
		d.stream.Drain()
		return nil
	case event.Whole:
		d.stream.Close()
	}
	event.Data = d.envelope.strip(event.Data)
	c := &d.chunk
	*c = chunk{Choices: c.Choices[:0]}
	err := json.Unmarshal(event.Data, c, provider.Lenient)
	d.usage.read(c.Timings)
	d.usage.read(c.Groq.Usage)
	d.usage.read(c.Usage) // A chunk with an error may have usage too.
	isError := err == nil && (present(c.Error) || len(c.Choices) == 0 && present(c.Message))
	isList := err != nil && event.Data[0] == '[' && jsontext.Value(event.Data).IsValid(provider.Lenient)
	switch {
	case err == nil && present(c.Groq.Error):
		return d.stream.Failure(c.Groq.Error)
	case isError, isList: // Gemini wraps errors in a list.
		return d.stream.Failure(event.Data)
	case err != nil && d.finished: // The stream was cut in the usage.
		return nil
	case err != nil:
		return d.stream.Errorf(model.Unavailable, "the reply holds a damaged chunk: %v", err)
	case event.Whole && len(c.Choices) == 0:
		return d.stream.Errorf(model.Invalid, "the reply is not a chat completion; check the base URL: %s", event.Data)
	}
	if present(c.Progress) {
		d.progress(c.Progress)
	}
	if len(c.Choices) == 0 {
		return nil
	}
	// Some servers repeat a streamed reply in whole messages.
	isStreamed := d.reply.begun() || d.think != (thinkSplitter{})
	// Only one choice is asked for, so several are pieces of it. Copilot gives text and calls a choice each.
	for i := range c.Choices {
		if err := d.choice(&c.Choices[i], isStreamed); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) progress(report jsontext.Value) {
	var p struct {
		Processed int64 `json:"processed"` // Processed includes the cached tokens.
		Total     int64 `json:"total"`
	}
	if json.Unmarshal(report, &p, provider.Lenient) == nil && !d.reply.begun() {
		d.reply.Emit(model.Progress{Stage: "reading the prompt", Done: p.Processed, Total: p.Total})
	}
}

func (d *decoder) choice(c *choice, isStreamed bool) error {
	d.usage.read(c.Usage)
	if present(c.Error) {
		return d.stream.Failure(c.Error)
	}
	d.delta(&c.Delta)
	if c.Whole != nil && !isStreamed && c.Delta.isEmpty() {
		for i := range c.Whole.Calls {
			c.Whole.Calls[i].Index = new(len(d.reply.calls) + i)
		}
		d.delta(c.Whole)
	}
	if d.reply.begun() {
		d.stream.Begun()
	}
	// OpenRouter passes some of Gemini's failures off as an ordinary stop.
	native := strings.ToLower(unquote(c.Native))
	if strings.HasPrefix(native, "malformed_") && len(d.reply.calls) == 0 {
		d.finish(native)
	} else {
		d.finish(c.Finish)
	}
	return nil
}

func (d *delta) isEmpty() bool {
	hasReasoning := present(d.ReasoningContent) || present(d.Reasoning) || present(d.ReasoningText)
	return !hasReasoning && !present(d.Content) && d.Refusal == "" && len(d.Calls) == 0
}

func (d *decoder) delta(delta *delta) {
	// A server that fills both fields puts the same text in each.
	switch {
	case present(delta.ReasoningContent):
		d.reply.reason(fieldReasoningContent, unquote(delta.ReasoningContent))
	case present(delta.Reasoning):
		d.reply.reason(fieldReasoning, unquote(delta.Reasoning))
	default:
		d.reply.reason("", unquote(delta.ReasoningText))
	}
	d.reply.details.add(delta.Details)
	d.content(delta.Content)
	if delta.Refusal != "" {
		d.stop = model.StopRefusal
		d.reply.say(delta.Refusal)
	}
	for _, c := range delta.Calls {
		d.think.flush(&d.reply)
		d.reply.call(c)
	}
}

func (d *decoder) content(content jsontext.Value) {
	if content.Kind() != '[' {
		d.think.add(&d.reply, unquote(content))
		return
	}
	for _, b := range blocks(content) {
		// Thoughts in blocks have no field to go back in, so they are never sent back.
		d.reply.reason("", unquote(b.Thinking))
		for _, thought := range blocks(b.Thinking) {
			d.reply.reason("", thought.Text)
		}
		d.think.add(&d.reply, b.Text)
	}
}

// blocks returns as much of a list of blocks as makes sense.
func blocks(list jsontext.Value) (out []block) {
	_ = json.Unmarshal(list, &out, provider.Lenient)
	return out
}

func (d *decoder) finish(reason string) {
	switch reason = strings.ToLower(reason); {
	case reason == "" || reason == "null":
		return
	case reason == "tool_calls" || reason == "function_call" || reason == "tool_use":
		d.forCalls = true
	case reason == "length" || reason == "max_tokens" || reason == "model_length":
		d.stop = model.StopLength
	case provider.Mentions(reason, "content_filter", "refusal", "safety", "sensitive", "recitation", "prohibited_content", "guardrail"):
		d.stop = model.StopRefusal
	case reason == "model_context_window_exceeded":
		d.failure = d.stream.Errorf(model.Overflow, "the context window filled up during the reply")
	case provider.Mentions(reason, "error", "malformed_", "abort", "insufficient_system_resource"):
		d.failure = d.stream.Errorf(model.Unavailable, "the server gave up on the reply: %s", reason)
	}
	d.finished = true
	d.stream.Finishing()
}

// envelope is the text that opens each chunk of a reply alike: its ID, model and
// so on, up to the choices. It is most of a chunk, and we use none of it.
type envelope []byte

// strip returns the same JSON object without the envelope. It overwrites data.
func (e *envelope) strip(data []byte) []byte {
	if len(*e) == 0 || !bytes.HasPrefix(data, *e) {
		e.learn(data)
		return data
	}
	data = data[len(*e)-1:]
	data[0] = '{' // The brace replaces the envelope's last comma.
	return data
}

func (e *envelope) learn(data []byte) {
	before, _, found := bytes.Cut(data, []byte(`,"choices":`))
	if !found {
		return
	}
	// If the opening parses once it is closed, the cut is between top-level fields.
	opening := append(bytes.Clone(before), '}')
	var c chunk
	if json.Unmarshal(opening, &c, provider.Lenient) == nil && reflect.ValueOf(c).IsZero() {
		*e = append(opening[:len(before)], ',')
	}
}
