package openai

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// minOutput is the lowest cap that the Responses API takes.
const minOutput = 16

// itemEncoder builds request bodies for the Responses API.
type itemEncoder struct {
	name      string
	id        string
	keyed     bool // the server takes prompt_cache_key, which a compatible one may refuse
	noSummary bool // it has refused to sum up the reasoning
	plain     bool // It has said that the model does not reason, which a deployment's name need not show.
	head      provider.Head
	history   provider.History[item]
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
		return e.history.Concede(refusal)
	}
	e.head = provider.Head{}
	return true
}

func (e *itemEncoder) encode(req *model.Request) ([][]byte, error) {
	head, err := e.head.Encode(req, e.encodeHead)
	if err != nil {
		return nil, err
	}
	history, err := e.history.Encode(req.Messages, e.convert)
	return [][]byte{head, bytes.TrimPrefix(history, []byte(",")), e.tail(req.Session)}, err
}

// tail closes the body.
func (e *itemEncoder) tail(session string) []byte {
	if !e.keyed || session == "" {
		return []byte("]}")
	}
	return fmt.Appendf(nil, `],"prompt_cache_key":%q}`, sessionKey(session))
}

func (e *itemEncoder) encodeHead(req *model.Request) ([]byte, error) {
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
		schema, err := provider.Schema(t.Schema)
		if err != nil {
			return nil, fmt.Errorf("the schema of tool %s: %w", t.Name, err)
		}
		wire.Tools = append(wire.Tools, itemTool{Type: "function", Name: t.Name, Description: t.Description, Parameters: schema})
	}
	head, err := json.Marshal(wire, provider.Lenient)
	return bytes.TrimSuffix(head, []byte("]}")), err
}

// convert needs no bridges, since the API takes roles in any order.
func (e *itemEncoder) convert(_ model.Role, m *model.Message) ([]item, model.Role) {
	var out []item
	switch m.Role {
	case model.RoleAssistant:
		out = e.assistant(m)
	case model.RoleTool:
		for _, r := range m.Results {
			out = append(out, item{Type: "function_call_output", CallID: e.history.IDs.Wire(r.Call), Output: input(r.Output, r.Images, r.Documents)})
		}
	default:
		out = []item{{Type: "message", Role: "user", Content: input(text(m.Parts, "\n\n"), m.Images, nil)}}
	}
	return out, m.Role
}

// assistant gives messages and calls no item ID. One would tie them to their
// reasoning, which could then never be removed.
func (e *itemEncoder) assistant(m *model.Message) []item {
	var out []item
	own := m.Model == e.name
	for _, p := range m.Parts {
		switch {
		case p.Kind == model.Call:
			out = append(out, item{
				Type: "function_call", CallID: e.history.IDs.Assign(p, own), Name: provider.ToolName(p.Tool),
				Arguments: string(provider.Arguments(p.Input)),
			})
		case p.Kind == model.Text && !blank(p.Text):
			said := item{Type: "message", Role: "assistant", Content: p.Text}
			if own {
				said.Phase = p.Opaque
			}
			out = append(out, said)
		case p.Kind == model.Reasoning && own && p.Signature != "" && p.Opaque != fieldDetails:
			thought := item{Type: "reasoning", ID: p.Opaque, Summary: []itemContent{}, Encrypted: p.Signature}
			if !blank(p.Text) {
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
