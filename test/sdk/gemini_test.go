package sdk

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	"google.golang.org/genai"

	"github.com/belay/belay/internal/provider/gemini"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

func TestGemini(t *testing.T) {
	generate := api{dialect: modeltest.Gemini, connect: gemini.New, normalise: func(body object) {
		drop(body["systemInstruction"], "role", "user") // the SDK gives every content a role, which is ignored here
		contents, _ := body["contents"].([]any)
		for _, c := range contents {
			parts, _ := c.(object)["parts"].([]any)
			for _, p := range parts {
				drop(p.(object)["functionCall"], "args", object{}) // the SDK leaves out empty arguments
			}
		}
	}}
	for _, c := range []struct {
		id       string
		level    model.Thinking
		thinking genai.ThinkingConfig
		old      bool // it takes no call IDs, and no images in results
	}{
		{"gemini-3.1-pro-preview", "", genai.ThinkingConfig{IncludeThoughts: true}, false},
		{"gemini-3.1-pro-preview", model.ThinkingMedium, genai.ThinkingConfig{IncludeThoughts: true, ThinkingLevel: genai.ThinkingLevelMedium}, false},
		{"gemini-3.6-flash", model.ThinkingOff, genai.ThinkingConfig{ThinkingLevel: genai.ThinkingLevelMinimal}, false},
		{"gemini-2.5-pro", model.ThinkingLow, genai.ThinkingConfig{IncludeThoughts: true, ThinkingBudget: new(int32(1024))}, true},
		{"gemini-2.5-flash", model.ThinkingOff, genai.ThinkingConfig{ThinkingBudget: new(int32(0))}, true},
	} {
		generate.compare(t, c.id, c.level, func(t *testing.T, host string) func() reply { return geminiSteps(t, host, c.id, c.thinking, c.old) })
	}
}

func geminiSteps(t *testing.T, host, id string, thinking genai.ThinkingConfig, old bool) func() reply {
	// The default is v1, which lacks the aliases and some previews.
	server := genai.HTTPOptions{BaseURL: host, APIVersion: "v1beta"}
	client, err := genai.NewClient(t.Context(), &genai.ClientConfig{APIKey: key, Backend: genai.BackendGeminiAPI, HTTPOptions: server})
	check(t, err)
	functions := &genai.Tool{}
	for _, tool := range tools {
		functions.FunctionDeclarations = append(functions.FunctionDeclarations,
			&genai.FunctionDeclaration{Name: tool.Name, Description: tool.Description, ParametersJsonSchema: schema(tool)})
	}
	config := &genai.GenerateContentConfig{
		SystemInstruction: fromUser(genai.NewPartFromText(system)), Tools: []*genai.Tool{functions},
		MaxOutputTokens: maxOutput, ThinkingConfig: &thinking,
	}
	contents := []*genai.Content{fromUser(genai.NewPartFromText(prompt), genai.NewPartFromBytes([]byte(promptImage), "image/png"))}
	return func() reply {
		var last *genai.GenerateContentResponse
		said := &genai.Content{Role: genai.RoleModel}
		for chunk, err := range client.Models.GenerateContentStream(t.Context(), id, contents, config) {
			check(t, err)
			for _, p := range chunk.Candidates[0].Content.Parts {
				said.Parts = join(said.Parts, p)
			}
			last = chunk
		}
		r := geminiReply(t, said, last)
		contents = append(append(contents, said), geminiAnswer(said, old)...)
		return r
	}
}

func fromUser(parts ...*genai.Part) *genai.Content {
	return genai.NewContentFromParts(parts, genai.RoleUser)
}

// join puts the pieces of a text together, since the SDK has no accumulator.
func join(parts []*genai.Part, p *genai.Part) []*genai.Part {
	if p.FunctionCall == nil && p.Text == "" && p.ThoughtSignature == nil {
		return parts
	}
	if n := len(parts); n > 0 && p.FunctionCall == nil {
		if last := parts[n-1]; last.FunctionCall == nil && last.Thought == p.Thought && last.ThoughtSignature == nil {
			last.Text, last.ThoughtSignature = last.Text+p.Text, p.ThoughtSignature
			return parts
		}
	}
	return append(parts, p)
}

func geminiAnswer(said *genai.Content, old bool) []*genai.Content {
	var results []*genai.Part
	var after []*genai.Content
	for _, p := range said.Parts {
		call := p.FunctionCall
		if call == nil {
			continue
		}
		if old {
			call.ID = ""
		}
		result := &genai.FunctionResponse{ID: call.ID, Name: call.Name, Response: object{"output": readOutput}}
		switch {
		case call.Name != readTool:
			result.Response = object{"error": failure}
		case old:
			after = append(after, fromUser(genai.NewPartFromText("Files from the result of read:"),
				genai.NewPartFromBytes([]byte(resultImage), "image/jpeg"), genai.NewPartFromBytes([]byte(resultPDF), "application/pdf")))
		default:
			result.Parts = []*genai.FunctionResponsePart{
				genai.NewFunctionResponsePartFromBytes([]byte(resultImage), "image/jpeg"),
				genai.NewFunctionResponsePartFromBytes([]byte(resultPDF), "application/pdf"),
			}
		}
		results = append(results, &genai.Part{FunctionResponse: result})
	}
	if results == nil {
		results = append(results, genai.NewPartFromText(followUp))
	}
	return append([]*genai.Content{fromUser(results...)}, after...)
}

func geminiReply(t *testing.T, said *genai.Content, last *genai.GenerateContentResponse) reply {
	u := last.UsageMetadata
	r := reply{
		Usage: model.Usage{
			Input: int64(u.PromptTokenCount - u.CachedContentTokenCount), CacheRead: int64(u.CachedContentTokenCount),
			Output: int64(u.TotalTokenCount - u.PromptTokenCount),
		},
		Stop: map[genai.FinishReason]model.Stop{
			genai.FinishReasonStop: model.StopEnd, genai.FinishReasonMaxTokens: model.StopLength, genai.FinishReasonSafety: model.StopRefusal,
		}[last.Candidates[0].FinishReason],
	}
	for _, p := range said.Parts {
		switch signature := base64.StdEncoding.EncodeToString(p.ThoughtSignature); {
		case p.FunctionCall != nil:
			args, err := json.Marshal(p.FunctionCall.Args)
			check(t, err)
			r.add(model.Part{Kind: model.Call, Call: p.FunctionCall.ID, Tool: p.FunctionCall.Name, Text: string(args), Opaque: signature})
		case p.Thought:
			r.add(model.Part{Kind: model.Reasoning, Text: p.Text, Signature: signature})
		default:
			r.add(model.Part{Kind: model.Text, Text: p.Text, Opaque: signature})
		}
	}
	return r
}
