package gemini

import (
	"cmp"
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
	if err := stream.Each(d.event); err != nil {
		return err
	}
	d.reply.end()
	emit(model.Done{Stop: d.stop, Usage: d.usage.result()})
	return nil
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

// onBlankText is the Opaque of a reasoning part that only keeps the signature
// of a blank text, since a session does not store blank text.
const onBlankText = "text"

// reply gives the wire's parts their starts and ends. Text and reasoning arrive
// in pieces, with a signature on any one of them. A call arrives whole.
type reply struct {
	provider.Reply
	open openPart
}

// openPart is the run of text or reasoning that is arriving, if kind is set.
type openPart struct {
	provider.Part
	kind      model.Kind
	signature string
	said      bool // said means that the text is not blank.
}

func (r *reply) add(p part) {
	if p.Call != nil {
		r.call(p.Call, p.Signature)
		return
	}
	kind, text := model.Text, ""
	if p.Thought {
		kind = model.Reasoning
	}
	if p.Text != nil {
		text = *p.Text
	}
	if text == "" && p.Signature == "" || p.Image != nil {
		return
	}
	// A part has room for one signature.
	if kind != r.open.kind || p.Signature != "" && r.open.signature != "" {
		r.end()
	}
	if !r.open.Open && kind == model.Text && text == "" {
		r.keep(p.Signature)
		return
	}
	r.open.kind = kind
	r.open.signature = cmp.Or(r.open.signature, p.Signature)
	r.open.said = r.open.said || !provider.Blank(text)
	r.Start(&r.open.Part, model.Start{Kind: kind})
	r.Add(&r.open.Part, text)
}

func (r *reply) call(c *call, signature string) {
	r.end()
	input := string(c.Args)
	if input == "" || input == "null" {
		input = "{}"
	}
	r.Whole(provider.Part{Opaque: signature}, model.Start{Kind: model.Call, Call: c.ID, Tool: c.Name}, input)
}

// end closes the open part, if a part is open.
func (r *reply) end() {
	open := r.open
	r.open = openPart{}
	switch {
	case open.kind == model.Reasoning:
		open.Signature = open.signature
	case open.said:
		open.Opaque = open.signature
	}
	r.End(&open.Part)
	if open.kind == model.Text && !open.said {
		r.keep(open.signature)
	}
}

// keep saves a signature that came on blank text.
func (r *reply) keep(signature string) {
	if signature != "" {
		r.Whole(provider.Part{Opaque: onBlankText, Signature: signature}, model.Start{Kind: model.Reasoning}, "")
	}
}
