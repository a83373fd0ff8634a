package anthropic

import (
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// Changing these texts changes the prefix of every stored session that has them.
const (
	noContent   = "(no content)"
	imagesLabel = "Images from the failed call "
)

// convert makes at most one wire message. The server joins neighbours of the
// same role, which we could not do without changing bytes that were already sent.
func (e *encoder) convert(last model.Role, m *model.Message) ([]message, model.Role) {
	wire := message{Role: model.RoleUser}
	switch m.Role {
	case model.RoleAssistant:
		wire = message{Role: model.RoleAssistant, Content: e.parts(m)}
		if len(wire.Content) == 0 {
			return nil, last
		}
	case model.RoleTool:
		wire.Content = e.results(m.Results)
	default:
		wire.Content = appendImages(e.parts(m), m.Images)
	}
	// A reply that was cut can end in thinking, which a message may not.
	if n := len(wire.Content); n == 0 || wire.Content[n-1].Type == typeThinking || wire.Content[n-1].Type == typeRedacted {
		wire.Content = append(wire.Content, block{Type: typeText, Text: noContent})
	}
	return []message{wire}, wire.Role
}

// sent reports whether a part of m goes to the model with the given name.
// Reasoning is refused without its signature, which a reply that was cut lacks.
func sent(name string, m *model.Message, p model.Part) bool {
	if p.Kind == model.Reasoning {
		return m.Model == name && p.Signature != ""
	}
	return p.Kind == model.Call || p.Kind == model.Text && !blank(p.Text)
}

func (e *encoder) parts(m *model.Message) []block {
	var blocks []block
	for _, p := range m.Parts {
		switch {
		case !sent(e.name, m, p):
		case p.Kind == model.Text:
			blocks = append(blocks, block{Type: typeText, Text: p.Text})
		case p.Kind == model.Call:
			blocks = append(blocks, block{Type: typeCall, ID: e.history.IDs.Assign(p, m.Model == e.name), Name: provider.ToolName(p.Tool), Input: provider.Arguments(p.Input)})
		case p.Opaque == typeRedacted:
			blocks = append(blocks, block{Type: typeRedacted, Data: p.Signature})
		default:
			blocks = append(blocks, block{Type: typeThinking, Thinking: &p.Text, Signature: p.Signature})
		}
	}
	return blocks
}

func (e *encoder) results(results []model.Result) []block {
	var blocks, after []block
	for _, r := range results {
		if blank(r.Output) {
			r.Output = noContent
		}
		b := block{Type: typeResult, CallID: e.history.IDs.Wire(r.Call), Failed: r.Failed, Content: []block{{Type: typeText, Text: r.Output}}}
		attached := appendDocuments(appendImages(nil, r.Images), r.Documents)
		if r.Failed && len(attached) > 0 {
			// A failed result may hold only text, and nothing may come between results.
			after = append(after, block{Type: typeText, Text: imagesLabel + b.CallID + ":"})
			after = append(after, attached...)
		} else {
			b.Content = append(b.Content, attached...)
		}
		blocks = append(blocks, b)
	}
	return append(blocks, after...)
}

func appendImages(blocks []block, images []model.Image) []block {
	for _, image := range images {
		blocks = append(blocks, block{Type: typeImage, Source: source{Type: "base64", MediaType: image.MediaType, Data: image.Data}})
	}
	return blocks
}

func appendDocuments(blocks []block, documents []model.Document) []block {
	for _, d := range documents {
		blocks = append(blocks, block{Type: typeDocument, Source: source{Type: "base64", MediaType: d.MediaType, Data: d.Data}})
	}
	return blocks
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
