package gemini

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// decoder turns the events of one reply into chunks.
type decoder struct {
	stream *provider.Stream
	reply  reply
	usage  usage
	stop   model.Stop // stop is empty until a finish reason arrives.
}

// decode emits the reply. There is no end marker, and usage can follow the finish
// reason, so it reads to the end of the body.
func decode(stream *provider.Stream, emit func(model.Chunk)) error {
	d := decoder{stream: stream, reply: reply{Reply: provider.Reply{Emit: emit}}}
	defer func() { stream.Used(d.usage.result()) }()
	for {
		event, err := stream.Next()
		switch {
		case err != nil && d.stop != "" && provider.Ended(err):
			d.reply.end()
			emit(model.Done{Stop: d.stop, Usage: d.usage.result()})
			return nil
		case err != nil:
			return stream.Unfinished(err)
		}
		if err := d.event(event); err != nil {
			return err
		}
	}
}

func (d *decoder) event(event provider.Event) error {
	// Errors can come in an array, and so does the whole reply if a proxy drops alt=sse.
	var list []jsontext.Value
	if event.Data[0] != '[' || json.Unmarshal(event.Data, &list, provider.Lenient) != nil {
		return d.chunk(event.Data, event.Whole)
	}
	for _, data := range list {
		if err := d.chunk(data, event.Whole); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) chunk(data []byte, whole bool) error {
	var c chunk
	err := json.Unmarshal(data, &c, provider.Lenient)
	switch {
	case err != nil && d.stop != "": // The stream was cut in the usage, or this is a gateway's own end marker.
		return nil
	case err != nil:
		return d.stream.Errorf(model.Unavailable, "the reply holds a damaged chunk: %v", err)
	}
	d.usage.read(c.Usage)
	switch {
	case c.Error != nil:
		return d.stream.Failure(data)
	case len(c.Candidates) > 0:
		return d.candidate(c.Candidates[0])
	case c.Feedback.Blocked != "":
		d.finish(model.StopRefusal)
	case whole && c.Usage == nil:
		return d.stream.Errorf(model.Invalid, "the reply is not from the Gemini API; check the base URL: %s", data)
	}
	return nil
}

func (d *decoder) candidate(c candidate) error {
	for _, p := range c.Content.Parts {
		d.reply.add(p)
	}
	if d.reply.Started > 0 {
		d.stream.Begun()
	}
	switch c.Finish {
	case "", "FINISH_REASON_UNSPECIFIED":
	case "STOP", "FUNCTION_CALL": // Only compatible servers send FUNCTION_CALL.
		d.finish(model.StopEnd)
	case "MAX_TOKENS", "CONTINUATION": // CONTINUATION is the server's own cap on one request.
		d.finish(model.StopLength)
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION",
		"IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
		d.finish(model.StopRefusal)
	case "PUP_LIMITED_DISABLED":
		return d.stream.Errorf(model.Auth, "the account is limited or disabled under Google's Prohibited Use Policy")
	case "MISSING_THOUGHT_SIGNATURE":
		return d.stream.Errorf(model.BadReasoning, "the model missed a thought signature in the request")
	default:
		// MALFORMED_FUNCTION_CALL and its like are bad luck in sampling, so another try may do.
		return d.stream.Errorf(model.Unavailable, "the server gave up on the reply: %s", strings.TrimSpace(c.Finish+" "+c.Why))
	}
	return nil
}

func (d *decoder) finish(stop model.Stop) {
	d.stop = stop
	d.stream.Finishing()
}

// usage holds running totals. The prompt's count includes what was cached, but
// not the results of the server's own tools, and the answer's leaves out the thoughts.
type usage struct {
	Prompt   int64 `json:"promptTokenCount"`
	Cached   int64 `json:"cachedContentTokenCount"`
	Answer   int64 `json:"candidatesTokenCount"`
	Thoughts int64 `json:"thoughtsTokenCount"`
	ToolUse  int64 `json:"toolUsePromptTokenCount"`
	Total    int64 `json:"totalTokenCount"`
}

// read replaces the counts that report has. Odd usage is no reason to lose a reply.
func (u *usage) read(report jsontext.Value) {
	if next := *u; report.Kind() == '{' && json.Unmarshal(report, &next, provider.Lenient) == nil {
		*u = next
	}
}

func (u *usage) result() model.Usage {
	count := func(n int64) int64 { return min(max(n, 0), 1<<53) } // The cap keeps any sum from overflowing.
	cached := count(u.Cached)
	input := max(count(u.Prompt)-cached, 0) + count(u.ToolUse)
	// Some gateways count the thoughts in the total alone.
	output := max(count(u.Answer)+count(u.Thoughts), count(u.Total)-input-cached)
	return model.Usage{Input: input, CacheRead: cached, Output: output}
}
