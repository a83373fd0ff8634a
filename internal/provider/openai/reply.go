package openai

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// reply gives the wire's unframed deltas their starts and ends. Reasoning ends
// when anything else arrives. Text and calls stay open to the last, because
// servers interleave them.
type reply struct {
	provider.Reply
	text, reasoning provider.Part
	calls           []*openCall
	details         details
}

func (r *reply) begun() bool { return r.Started > 0 || len(r.calls) > 0 }

func (r *reply) reason(field, text string) {
	if text != "" {
		if r.reasoning.Opaque != field { // Reasoning goes back in the field that it came in.
			r.End(&r.reasoning)
		}
		r.Start(&r.reasoning, model.Start{Kind: model.Reasoning})
		r.reasoning.Opaque = field
		r.Add(&r.reasoning, text)
	}
}

func (r *reply) say(text string) {
	if text != "" {
		r.End(&r.reasoning)
		r.Start(&r.text, model.Start{Kind: model.Text})
		r.Add(&r.text, text)
	}
}

func (r *reply) finish(done model.Done) {
	r.End(&r.reasoning)
	r.End(&r.text)
	for _, c := range r.calls {
		r.startCall(c)
		// Some servers send nothing for a tool without parameters.
		if len(c.input) == 0 && done.Stop == model.StopEnd {
			r.Add(&c.Part, "{}")
		}
		c.Final = c.restored()
		r.End(&c.Part)
	}
	// The details get a part of their own, since they can arrive after the reasoning has ended.
	if list := r.details.signed(); list != "" {
		r.Whole(provider.Part{Opaque: fieldDetails, Signature: list}, model.Start{Kind: model.Reasoning}, "")
	}
	r.Emit(done)
}

// details gathers OpenRouter's reasoning_details, which carry the signatures of
// the model behind it. A block streams in fragments but must go back whole.
type details []*detail

type detail struct {
	fields map[string]jsontext.Value
	text   []byte
}

// textField names the field that streams, which an encrypted block lacks.
func textField(fields map[string]jsontext.Value) string {
	switch unquote(fields["type"]) {
	case "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	}
	return ""
}

func (d *details) add(list jsontext.Value) {
	if list.Kind() != '[' {
		return
	}
	var fragments []map[string]jsontext.Value
	_ = json.Unmarshal(list, &fragments, provider.Lenient) // Odd details are no reason to lose a reply.
	for _, fragment := range fragments {
		if len(fragment) == 0 {
			continue
		}
		if len(*d) == 0 || !(*d)[len(*d)-1].continuedBy(fragment) {
			*d = append(*d, &detail{fields: fragment})
		}
		last := (*d)[len(*d)-1]
		last.text = append(last.text, unquote(fragment[textField(fragment)])...)
		for name, value := range fragment {
			if present(value) {
				last.fields[name] = value
			}
		}
	}
}

// continuedBy takes a signature to close a block, since blocks may share an index.
func (d *detail) continuedBy(fragment map[string]jsontext.Value) bool {
	field := textField(fragment)
	return field != "" && field == textField(d.fields) && !present(d.fields["signature"]) &&
		string(fragment["index"]) == string(d.fields["index"])
}

// signed returns the list as JSON if any block is signed or encrypted. Otherwise
// the list only repeats the reasoning, and would be stored with no secrets masked.
func (d *details) signed() string {
	if !slices.ContainsFunc(*d, func(b *detail) bool { return present(b.fields["signature"]) || present(b.fields["data"]) }) {
		return ""
	}
	var list []map[string]jsontext.Value
	for _, b := range *d {
		if field := textField(b.fields); field != "" {
			b.fields[field], _ = jsontext.AppendQuote(nil, b.text)
		}
		list = append(list, b.fields)
	}
	encoded, _ := json.Marshal(list, provider.Lenient, json.Deterministic(true))
	return string(encoded)
}
