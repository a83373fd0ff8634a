package sdk

import (
	"encoding/json"
	"testing"

	"github.com/belay/belay/model"
)

// converse takes a provider through the script.
func converse(t *testing.T, m model.Model, name string, level model.Thinking) (replies []reply) {
	first := say(prompt)
	first.Images = []model.Image{{MediaType: "image/png", Data: []byte(promptImage)}}
	req := &model.Request{System: system, Tools: tools, MaxOutput: maxOutput, Thinking: level, Messages: []*model.Message{first}}
	for range script {
		r := ask(t, m, req)
		replies = append(replies, r)
		said, results := &model.Message{Role: model.RoleAssistant, Model: name}, &model.Message{Role: model.RoleTool}
		for _, p := range r.Parts {
			if p.Kind == model.Call {
				p.Input, p.Text = json.RawMessage(p.Text), ""
				results.Results = append(results.Results, run(p))
			}
			said.Parts = append(said.Parts, p)
		}
		if results.Results == nil {
			results = say(followUp)
		}
		req.Messages = append(req.Messages, said, results)
	}
	return replies
}

func ask(t *testing.T, m model.Model, req *model.Request) (r reply) {
	for chunk, err := range m.Stream(t.Context(), req) {
		check(t, err)
		switch c := chunk.(type) {
		case model.Start:
			r.add(model.Part{Kind: c.Kind, Call: c.Call, Tool: c.Tool})
		case model.Delta:
			r.Parts[c.Part].Text += c.Text
		case model.End:
			r.Parts[c.Part].Opaque, r.Parts[c.Part].Signature = c.Opaque, c.Signature
		case model.Done:
			r.Stop, r.Usage = c.Stop, c.Usage
		}
	}
	return r
}

func say(text string) *model.Message {
	return &model.Message{Role: model.RoleUser, Parts: []model.Part{{Kind: model.Text, Text: text}}}
}

func run(call model.Part) model.Result {
	if call.Tool != readTool {
		return model.Result{Call: call.Call, Tool: call.Tool, Output: failure, Failed: true}
	}
	return model.Result{
		Call: call.Call, Tool: call.Tool, Output: readOutput,
		Images:    []model.Image{{MediaType: "image/jpeg", Data: []byte(resultImage)}},
		Documents: []model.Document{{Image: model.Image{MediaType: "application/pdf", Data: []byte(resultPDF)}}},
	}
}
