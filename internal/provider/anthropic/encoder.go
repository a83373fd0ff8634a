package anthropic

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// encoder builds request bodies.
type encoder struct {
	name, id     string
	family       family
	cloudVersion string // cloudVersion is empty unless the server is Bedrock or Vertex.
	body         provider.Body[message]
}

// encode returns the pieces of a request's body.
func (e *encoder) encode(req *model.Request) ([][]byte, error) {
	head, history, err := e.body.Encode(req, buildHead, e.convert)
	if err != nil {
		return nil, err
	}
	// The settings are not part of the head, because they depend on the history.
	opening, err := json.Marshal(e.settings(req), provider.Lenient)
	if err != nil {
		return nil, err
	}
	opening[len(opening)-1] = ','
	lastReply := len(history) - e.body.FromLastReply()
	body := appendMarked([][]byte{opening, head[len("{"):]}, history, lastReply)
	return append(body, []byte("]}")), nil
}

func (e *encoder) settings(req *model.Request) any {
	s := e.family.settings(e.name, req)
	if e.cloudVersion != "" {
		return cloudSettings{Version: e.cloudVersion, MaxTokens: s.MaxTokens, Output: s.Output, Stream: e.cloudVersion != bedrockVersion, Thinking: s.Thinking}
	}
	s.Model = e.id
	return s
}

func buildHead(req *model.Request) any {
	var wire prefix
	for _, t := range req.Tools {
		wire.Tools = append(wire.Tools, tool{Name: t.Name, Description: t.Description, Schema: jsontext.Value(t.Schema)})
	}
	// The tools have a breakpoint of their own, since sessions in different
	// projects share them but not the system prompt.
	if n := len(wire.Tools); n > 0 {
		wire.Tools[n-1].Cache = []byte(breakpoint)
	}
	if !provider.Blank(req.System) {
		wire.System = []block{{Type: typeText, Text: req.System, Cache: []byte(breakpoint)}}
	}
	return wire
}

// Changing these texts changes the prefix of every stored session that has them.
const (
	noContent   = "(no content)"
	imagesLabel = "Images from the failed call "
)

// convert makes at most one wire message. The server joins neighbours of the
// same role, which we could not do without changing bytes that were already sent.
func (e *encoder) convert(_ model.Role, m *model.Message) []message {
	wire := message{Role: model.RoleUser}
	switch m.Role {
	case model.RoleAssistant:
		wire = message{Role: model.RoleAssistant, Content: e.parts(m)}
		if len(wire.Content) == 0 {
			return nil
		}
	case model.RoleTool:
		wire.Content = e.results(m.Results)
	default:
		wire.Content = append(e.parts(m), attachments(m.Images, nil)...)
	}
	// A reply that was cut can end in thinking, which a message may not.
	if n := len(wire.Content); n == 0 || wire.Content[n-1].Type == typeThinking || wire.Content[n-1].Type == typeRedacted {
		wire.Content = append(wire.Content, block{Type: typeText, Text: noContent})
	}
	return []message{wire}
}

// sent reports whether a part of m goes to the model with the given name.
// Reasoning is refused without its signature, which a reply that was cut lacks.
func sent(name string, m *model.Message, p model.Part) bool {
	if p.Kind == model.Reasoning {
		return m.Model == name && p.Signature != ""
	}
	return p.Kind == model.Call || p.Kind == model.Text && !provider.Blank(p.Text)
}

func (e *encoder) parts(m *model.Message) []block {
	var blocks []block
	for _, p := range m.Parts {
		switch {
		case !sent(e.name, m, p):
		case p.Kind == model.Text:
			blocks = append(blocks, block{Type: typeText, Text: p.Text})
		case p.Kind == model.Call:
			blocks = append(blocks, block{Type: typeCall, ID: e.body.IDs.Assign(p, m.Model == e.name), Name: provider.ToolName(p.Tool), Input: provider.Arguments(p.Input)})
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
		if provider.Blank(r.Output) {
			r.Output = noContent
		}
		b := block{Type: typeResult, CallID: e.body.IDs.Wire(r.Call), Failed: r.Failed, Content: []block{{Type: typeText, Text: r.Output}}}
		attached := attachments(r.Images, r.Documents)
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

func attachments(images []model.Image, documents []model.Document) (blocks []block) {
	for _, image := range images {
		blocks = append(blocks, block{Type: typeImage, Source: source{Type: "base64", MediaType: image.MediaType, Data: image.Data}})
	}
	for _, d := range documents {
		blocks = append(blocks, block{Type: typeDocument, Source: source{Type: "base64", MediaType: d.MediaType, Data: d.Data}})
	}
	return blocks
}

const (
	breakpoint = `{"type":"ephemeral"}`

	// messageEnd closes a message's last block, its content and itself.
	messageEnd = "}]}"
)

// appendMarked appends encoded messages to body, with two cache breakpoints. The API allows
// four, and the head has the other two. The first is where the last request ended, because the
// server searches only 20 blocks back from a breakpoint, and a step with many calls adds more.
// The second is at the end.
func appendMarked(body [][]byte, history []byte, lastReply int) [][]byte {
	marker, from := []byte(`,"cache_control":`+breakpoint), 0
	for _, end := range []int{lastReply, len(history)} {
		if at := end - len(messageEnd); at > from {
			body = append(body, history[from:at], marker)
			from = at
		}
	}
	return append(body, history[from:])
}
