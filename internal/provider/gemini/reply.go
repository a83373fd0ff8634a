package gemini

import (
	"cmp"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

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
	default:
		defer r.keep(open.signature)
	}
	r.End(&open.Part)
}

// keep saves a signature that came on blank text.
func (r *reply) keep(signature string) {
	if signature != "" {
		r.Whole(provider.Part{Opaque: onBlankText, Signature: signature}, model.Start{Kind: model.Reasoning}, "")
	}
}
