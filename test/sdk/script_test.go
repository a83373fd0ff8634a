package sdk

import (
	"encoding/base64"
	"encoding/json"

	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

// What both sides put in their requests.
const (
	key       = "key-of-the-test"
	system    = "Be brief."
	prompt    = "What is in <this> picture? ✓"
	followUp  = "Go on."
	maxOutput = 20_000

	// A call of readTool gives readOutput, resultImage and resultPDF. Any other fails.
	readTool    = "read"
	readOutput  = "a picture,\n\"quoted\""
	failure     = "no such folder"
	promptImage = "\x89PNG\xfb\xff"
	resultImage = "\xff\xd8JPEG\xfe"
	resultPDF   = "%PDF-1.7\xfe"
)

var tools = []model.Tool{
	{Name: "list", Description: "Lists.", Schema: json.RawMessage(`{"type":"object","properties":{}}`)},
	{Name: readTool, Description: "Reads.", Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`)},
}

// script is the mock's side of the conversation. Each reply but the last goes back.
var script = []modeltest.Reply{
	{Reasoning: "let me <look> closer", Text: "I will look", Calls: []modeltest.Call{
		{Tool: readTool, Input: `{"path":"a b é.png"}`}, {Tool: "list", Input: `{}`},
	}},
	{Reasoning: "[redacted]", Calls: []modeltest.Call{{Tool: "list", Input: `{}`}}, Cached: 40},
	{Reasoning: "that is all", Text: "It is \"done\",\nat last ✓", Cached: 90},
	{Text: "And then", Finish: "length"},
	{Text: "I would rather", Finish: "content_filter"},
}

// reply is what one side made of a stream.
type reply struct {
	Parts []model.Part // a call's arguments are in Text
	Stop  model.Stop
	Usage model.Usage
}

func (r *reply) add(p model.Part) { r.Parts = append(r.Parts, p) }

func schema(t model.Tool) (fields map[string]any) {
	_ = json.Unmarshal(t.Schema, &fields) // a constant
	return fields
}

func encoded(image string) string { return base64.StdEncoding.EncodeToString([]byte(image)) }
