package gemini

import (
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// encoder builds request bodies.
type encoder struct {
	name   string
	family family
	body   provider.Body[content]
}

// encode returns the pieces of a request's body.
func (e *encoder) encode(req *model.Request) ([][]byte, error) {
	head, history, err := e.body.Encode(req, e.buildHead, e.convert)
	return [][]byte{head, history, []byte("]}")}, err
}

func (e *encoder) buildHead(req *model.Request) any {
	wire := head{Generation: e.family.generation(req)}
	if !provider.Blank(req.System) {
		wire.System = &content{Parts: []part{textPart(req.System)}}
	}
	var functions []function
	for _, t := range req.Tools {
		functions = append(functions, function{Name: t.Name, Description: t.Description, Parameters: jsontext.Value(t.Schema)})
	}
	if len(functions) > 0 {
		wire.Tools = []toolset{{Functions: functions}}
	}
	return wire
}

// Changing these texts changes the prefix of every stored session that has them.
const (
	bridgeUser    = "Continue."
	noContent     = "(no content)"
	noGIF         = "(A GIF image is left out, because this model cannot read that format.)"
	skipSignature = "skip_thought_signature_validator"
)

// convert returns the contents for m, which follows a message with the role last. The
// API takes the user twice in a row, but no call straight after the model.
func (e *encoder) convert(last model.Role, m *model.Message) []content {
	switch {
	case m.Role == model.RoleTool:
		return e.results(m.Results)
	case m.Role != model.RoleAssistant:
		return []content{user(m)}
	case last == model.RoleAssistant:
		return []content{{Role: roleUser, Parts: []part{textPart(bridgeUser)}}, e.assistant(m)}
	}
	return []content{e.assistant(m)}
}

func user(m *model.Message) content {
	var parts []part
	for _, p := range m.Parts {
		if p.Kind == model.Text && !provider.Blank(p.Text) {
			parts = append(parts, textPart(p.Text))
		}
	}
	images, gif := imageParts(m.Images)
	parts = append(parts, images...)
	if gif {
		parts = append(parts, textPart(noGIF))
	}
	if len(parts) == 0 {
		parts = append(parts, textPart(noContent))
	}
	return content{Role: roleUser, Parts: parts}
}

func (e *encoder) assistant(m *model.Message) content {
	own := m.Model != "" && m.Model == e.name
	signature := func(s string) string {
		// The same name may once have stood for another API, with other opaque data.
		if !own || strings.ContainsAny(s, `{" `) {
			return ""
		}
		return s
	}
	var parts []part
	var said, called bool
	for _, p := range m.Parts {
		switch {
		case p.Kind == model.Call:
			out := part{Call: e.call(p, own), Signature: signature(p.Opaque)}
			// Only the first call of a step must be signed. The API checks just the current
			// turn, but leaving the value out later would change bytes that were sent.
			if out.Signature == "" && !called {
				out.Signature = skipSignature
			}
			parts = append(parts, out)
			called = true
		case p.Kind == model.Text && !provider.Blank(p.Text):
			parts = append(parts, part{Text: &p.Text, Signature: signature(p.Opaque)})
			said = true
		case p.Kind == model.Reasoning && own && p.Text+p.Signature != "":
			parts = append(parts, part{Text: &p.Text, Thought: p.Opaque != onBlankText, Signature: signature(p.Signature)})
		}
	}
	if !said && !called {
		parts = append(parts, textPart(noContent))
	}
	return content{Role: roleModel, Parts: parts}
}

func (e *encoder) call(p model.Part, own bool) *call {
	out := &call{Name: toolName(p.Tool), Args: provider.Arguments(p.Input)}
	// Without IDs, results are matched to calls by their order.
	if !e.family.old() {
		out.ID = e.body.IDs.Assign(p, own)
	}
	return out
}

// results returns one content with a part for each call and no other, as the API
// demands. A model that takes no images inside a result gets them in a second content.
func (e *encoder) results(results []model.Result) []content {
	var parts, after []part
	for _, r := range results {
		out := &result{ID: e.body.IDs.Wire(r.Call), Name: toolName(r.Tool)}
		images, gif := imageParts(r.Images)
		label := "Images"
		for _, d := range r.Documents {
			label = "Files"
			images = append(images, inline(d.Image))
		}
		output := r.Output
		if gif {
			output += "\n" + noGIF
		}
		if r.Failed {
			out.Response.Error = output
		} else {
			out.Response.Output = output
		}
		if !e.family.old() {
			out.Images = images
		} else if len(images) > 0 {
			after = append(append(after, textPart(label+" from the result of "+out.Name+":")), images...)
		}
		parts = append(parts, part{Result: out})
	}
	if len(after) == 0 {
		return []content{{Role: roleUser, Parts: parts}}
	}
	return []content{{Role: roleUser, Parts: parts}, {Role: roleUser, Parts: after}}
}

// imageParts leaves out GIFs, which would get the whole request refused, and
// reports whether there were any.
func imageParts(images []model.Image) (parts []part, gif bool) {
	for _, image := range images {
		if image.MediaType == "image/gif" {
			gif = true
			continue
		}
		parts = append(parts, inline(image))
	}
	return parts, gif
}

func inline(file model.Image) part {
	return part{Image: &blob{MediaType: file.MediaType, Data: base64.StdEncoding.EncodeToString(file.Data)}}
}

func textPart(text string) part { return part{Text: &text} }

// toolName adds this API's rule that a name starts with a letter or an underscore.
func toolName(name string) string {
	name = provider.ToolName(name)
	if strings.ContainsAny(name[:1], "0123456789-") {
		return "_" + name
	}
	return name
}
