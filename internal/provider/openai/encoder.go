package openai

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

const breakpoint = `{"type":"ephemeral"}`

// encoder builds request bodies for Chat Completions.
type encoder struct {
	name, id string
	dialect  dialect
	extra    func(*model.Request) string // extra may be nil.
	body     provider.Body[message]
}

// encode returns the pieces of a request's body.
func (e *encoder) encode(req *model.Request) ([][]byte, error) {
	if e.dialect.noDocuments && provider.HasDocuments(req.Messages) {
		// The request fails as if the server had refused it, so the model is told in the same way.
		return nil, errors.New("the model takes no PDFs")
	}
	head, history, err := e.body.Encode(req, e.buildHead, e.convert)
	return [][]byte{head, history, e.tail(req)}, err
}

// tail closes the body, with the fields that belong to one server.
func (e *encoder) tail(req *model.Request) []byte {
	tail := []byte("]")
	if e.extra != nil {
		tail = append(tail, e.extra(req)...)
	}
	if e.dialect.openRouter && req.Session != "" {
		tail = fmt.Appendf(tail, `,"session_id":%q`, sessionKey(req.Session))
	}
	// For a model that reads no PDFs, OpenRouter would have another company read them, for a fee.
	if e.dialect.openRouter && provider.HasDocuments(req.Messages) {
		tail = append(tail, `,"plugins":[{"id":"file-parser","pdf":{"engine":"native"}}]`...)
	}
	return append(tail, '}')
}

// sessionKey sends a session's requests to the machine that has its cache. It is
// a hash because it may be no longer than 64 characters.
func sessionKey(session string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(session))) }

// concede is a [provider.API.Concede].
func (e *encoder) concede(refusal string) bool {
	if !e.dialect.concede(refusal) {
		return e.body.Concede(refusal)
	}
	e.body.Reset()
	return true
}

func (e *encoder) buildHead(req *model.Request) any {
	wire := request{Model: e.id, Stream: true, StreamOptions: streamOptions{IncludeUsage: !e.dialect.noUsageAsk}}
	if e.dialect.completionCap {
		wire.MaxCompletion = req.MaxOutput
	} else {
		wire.MaxTokens = req.MaxOutput
	}
	switch {
	case e.dialect.openRouter:
		wire.Reasoning.Effort = effort(e.id, req.Thinking)
	case e.dialect.thinkingSwitch && req.Thinking == model.ThinkingOff:
		wire.Thinking = jsontext.Value(`{"type":"disabled"}`)
	default:
		wire.Effort = effort(e.id, req.Thinking)
	}
	for _, t := range req.Tools {
		wire.Tools = append(wire.Tools, tool{Type: "function", Function: function{Name: t.Name, Description: t.Description, Parameters: jsontext.Value(t.Schema)}})
	}
	system := message{Role: "system", Content: req.System}
	if e.dialect.markCache {
		// The request's own mark follows the end of the history, so no message ever changes.
		// The system prompt has a second mark, which outlasts a compaction.
		wire.Cache = jsontext.Value(breakpoint)
		system.Content = []content{{Type: "text", Text: req.System, Cache: jsontext.Value(breakpoint)}}
	}
	if !provider.Blank(req.System) {
		wire.Messages = []message{system}
	}
	return wire
}

// Changing these texts changes the prefix of every stored session that has them.
const (
	bridgeAssistant = "Understood."
	bridgeUser      = "Continue."
	noContent       = "(no content)"
	documentName    = "document.pdf" // The API needs a name, and the result's text has the real name.
	skipSignature   = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
)

// Reasoning arrives in these fields. A reasoning part's Opaque names the field that it came in.
const (
	fieldReasoningContent = "reasoning_content"
	fieldReasoning        = "reasoning"
	fieldDetails          = "reasoning_details"
)

// alternate puts a short message between two that a strict chat template does
// not allow together. Merging them would change bytes that were already sent.
func alternate(last model.Role, messages []message) []message {
	out := make([]message, 0, len(messages))
	for _, m := range messages {
		switch {
		case m.Role == model.RoleUser && (last == model.RoleUser || last == model.RoleTool):
			out = append(out, message{Role: model.RoleAssistant, Content: bridgeAssistant})
		case m.Role == model.RoleAssistant && last == model.RoleAssistant:
			out = append(out, message{Role: model.RoleUser, Content: bridgeUser})
		}
		out = append(out, m)
		last = m.Role
	}
	return out
}

// convert returns the wire messages for m, which follows a message with the role last.
func (e *encoder) convert(last model.Role, m *model.Message) []message {
	var out []message
	switch m.Role {
	case model.RoleAssistant:
		out = []message{e.assistant(m)}
	case model.RoleTool:
		out = e.results(m.Results)
	default:
		out = []message{prompt(m)}
	}
	out = alternate(last, out)
	for i, wire := range out {
		if e.dialect.needReasoning && wire.Role == model.RoleAssistant && wire.Reasoning+wire.ReasoningContent == "" {
			out[i].ReasoningContent = " " // Kimi refuses empty reasoning.
		}
	}
	return out
}

func prompt(m *model.Message) message {
	said := nonBlank(provider.Text(m, "\n\n"))
	if len(m.Images) == 0 {
		return message{Role: model.RoleUser, Content: said}
	}
	return message{Role: model.RoleUser, Content: withImages(said, m.Images)}
}

func withImages(text string, images []model.Image) []content {
	out := []content{{Type: "text", Text: text}}
	for _, image := range images {
		out = append(out, content{Type: "image_url", Image: imageURL{URL: dataURL(image)}})
	}
	return out
}

func dataURL(image model.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func (e *encoder) assistant(m *model.Message) message {
	out := message{Role: model.RoleAssistant}
	own := m.Model == e.name
	var tagged string // Reasoning that came in the content goes back there, as models such as MiniMax need.
	for _, p := range m.Parts {
		switch {
		case p.Kind == model.Call:
			out.Calls = append(out.Calls, e.call(p, own, len(out.Calls) == 0))
		case p.Kind != model.Reasoning || !own:
		case slices.Contains(thinkTags, p.Opaque):
			tagged += p.Opaque + p.Text + closing(p.Opaque) + "\n\n"
		case e.dialect.noReasoning:
		case p.Opaque == fieldDetails:
			if list := jsontext.Value(p.Signature); list.Kind() == '[' && list.IsValid(provider.Lenient) {
				out.Details = list
			}
		case p.Opaque == fieldReasoning:
			out.Reasoning += p.Text
		case p.Opaque == fieldReasoningContent || e.dialect.needReasoning:
			out.ReasoningContent += p.Text
		}
	}
	if said := tagged + provider.Text(m, ""); !provider.Blank(said) || len(out.Calls) == 0 {
		out.Content = nonBlank(said)
	}
	return out
}

func (e *encoder) call(p model.Part, own, first bool) call {
	out := call{ID: e.body.IDs.Assign(p, own), Type: "function"}
	out.Function.Name = provider.ToolName(p.Tool)
	out.Function.Arguments = string(provider.Arguments(p.Input))
	if own {
		out.Extra = provider.NormalObject([]byte(p.Opaque))
	}
	if out.Extra == nil && first && e.dialect.needSignature {
		out.Extra = jsontext.Value(skipSignature)
	}
	return out
}

// results puts images and PDFs in a user message after the results, which can only be text.
func (e *encoder) results(results []model.Result) []message {
	var out []message
	var attached []content
	for _, r := range results {
		id := e.body.IDs.Wire(r.Call)
		out = append(out, message{Role: model.RoleTool, CallID: id, Content: nonBlank(r.Output)})
		source := " from the result of " + provider.ToolName(r.Tool) + " call " + id + ":"
		if len(r.Images) > 0 {
			attached = append(attached, withImages("Images"+source, r.Images)...)
		}
		for _, d := range r.Documents {
			attached = append(attached, content{Type: "text", Text: "The PDF" + source})
			attached = append(attached, content{Type: "file", File: file{Name: documentName, Data: dataURL(d.Image)}})
		}
	}
	if len(attached) > 0 {
		out = append(out, message{Role: model.RoleUser, Content: attached})
	}
	return out
}

func nonBlank(s string) string {
	if provider.Blank(s) {
		return noContent
	}
	return s
}
