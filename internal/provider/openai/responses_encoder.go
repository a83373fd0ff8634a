package openai

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// minOutput is the lowest cap that the Responses API takes.
const minOutput = 16

// itemEncoder builds request bodies for the Responses API.
type itemEncoder struct {
	name, id  string
	keyed     bool // keyed means that the server takes prompt_cache_key, which a compatible server may refuse.
	noSummary bool // noSummary means that the server has refused to sum up the reasoning.
	plain     bool // plain means that the server has said that the model does not reason, which a deployment's name need not show.
	body      provider.Body[item]
}

func newItemEncoder(cfg provider.Config) *itemEncoder {
	keyed := onHost(cmp.Or(cfg.BaseURL, BaseURL), "api.openai.com") || atAzure(cfg.BaseURL)
	return &itemEncoder{name: cfg.Name, id: cfg.ID, keyed: keyed}
}

// concede is a [provider.API.Concede].
func (e *itemEncoder) concede(refusal string) bool {
	switch {
	case !e.noSummary && provider.Mentions(refusal, "reasoning.summary", "reasoning summaries"):
		e.noSummary = true
	case !e.plain && provider.Mentions(refusal, "encrypted content is not supported"):
		e.plain = true
	default:
		return e.body.Concede(refusal)
	}
	e.body.Reset()
	return true
}

func (e *itemEncoder) encode(req *model.Request) ([][]byte, error) {
	head, history, err := e.body.Encode(req, e.buildHead, e.convert)
	tail := []byte("]}")
	if e.keyed && req.Session != "" {
		tail = fmt.Appendf(nil, `],"prompt_cache_key":%q}`, sessionKey(req.Session))
	}
	return [][]byte{head, history, tail}, err
}

func (e *itemEncoder) buildHead(req *model.Request) any {
	wire := itemRequest{Model: e.id, Stream: true, Instructions: req.System}
	if !neverReasons(e.id) && !e.plain {
		wire.Include = []string{"reasoning.encrypted_content"}
	}
	if req.MaxOutput > 0 {
		wire.MaxOutput = max(req.MaxOutput, minOutput)
	}
	wire.Reasoning.Effort = effort(e.id, req.Thinking)
	// Summaries are not the default, because an unverified organisation may be refused them.
	if wire.Reasoning.Effort != "" && req.Thinking != model.ThinkingOff && !e.noSummary {
		wire.Reasoning.Summary = "auto"
	}
	for _, t := range req.Tools {
		wire.Tools = append(wire.Tools, itemTool{Type: "function", Name: t.Name, Description: t.Description, Parameters: jsontext.Value(t.Schema)})
	}
	return wire
}

// convert puts nothing between messages, since the API takes roles in any order.
func (e *itemEncoder) convert(_ model.Role, m *model.Message) (out []item) {
	switch m.Role {
	case model.RoleAssistant:
		return e.assistant(m)
	case model.RoleTool:
		for _, r := range m.Results {
			out = append(out, item{Type: "function_call_output", CallID: e.body.IDs.Wire(r.Call), Output: input(r.Output, r.Images, r.Documents)})
		}
		return out
	}
	return []item{{Type: "message", Role: "user", Content: input(provider.Text(m, "\n\n"), m.Images, nil)}}
}

// assistant gives messages and calls no item ID. An ID would tie them to their
// reasoning, which could then never be removed.
func (e *itemEncoder) assistant(m *model.Message) []item {
	var out []item
	own := m.Model == e.name
	for _, p := range m.Parts {
		switch {
		case p.Kind == model.Call:
			out = append(out, item{
				Type: "function_call", CallID: e.body.IDs.Assign(p, own), Name: provider.ToolName(p.Tool),
				Arguments: string(provider.Arguments(p.Input)),
			})
		case p.Kind == model.Text && !provider.Blank(p.Text):
			said := item{Type: "message", Role: "assistant", Content: p.Text}
			if own {
				said.Phase = p.Opaque
			}
			out = append(out, said)
		case p.Kind == model.Reasoning && own && p.Signature != "" && p.Opaque != fieldDetails:
			thought := item{Type: "reasoning", ID: p.Opaque, Summary: []itemContent{}, Encrypted: p.Signature}
			if !provider.Blank(p.Text) {
				thought.Summary = []itemContent{{Type: "summary_text", Text: p.Text}}
			}
			out = append(out, thought)
		}
	}
	// Reasoning that led to nothing, as in a reply that was cut, is refused.
	for len(out) > 0 && out[len(out)-1].Type == "reasoning" {
		out = out[:len(out)-1]
	}
	return out
}

func input(text string, images []model.Image, documents []model.Document) any {
	if len(images)+len(documents) == 0 {
		return nonBlank(text)
	}
	out := []itemContent{{Type: "input_text", Text: nonBlank(text)}}
	for _, image := range images {
		out = append(out, itemContent{Type: "input_image", Image: dataURL(image), Detail: "auto"})
	}
	for _, d := range documents {
		out = append(out, itemContent{Type: "input_file", FileName: documentName, FileData: dataURL(d.Image)})
	}
	return out
}
