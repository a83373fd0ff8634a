package texttool_test

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/provider/texttool"
	"github.com/belay/belay/model"
)

var tools = []model.Tool{{Name: "read", Description: "Reads a file.", Schema: json.RawMessage(`{ "type": "object" }`)}}

// inner plays its chunks, then its error, and keeps the last request.
type inner struct {
	chunks []model.Chunk
	err    error
	req    *model.Request
}

func (m *inner) Stream(_ context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	m.req = req
	return func(yield func(model.Chunk, error) bool) {
		for _, c := range m.chunks {
			if !yield(c, nil) {
				return
			}
		}
		if m.err != nil {
			yield(nil, m.err)
		}
	}
}

func saying(pieces ...string) *inner {
	chunks := []model.Chunk{model.Start{Kind: model.Text}}
	for _, p := range pieces {
		chunks = append(chunks, model.Delta{Text: p})
	}
	return &inner{chunks: append(chunks, model.End{}, model.Done{})}
}

// parts gives a reply's text parts as they are, and its calls as "@TOOL ARGUMENTS".
func parts(t *testing.T, m *inner, tools []model.Tool) (got []string) {
	t.Helper()
	open := map[int]bool{}
	for chunk, err := range texttool.Wrap(m).Stream(t.Context(), &model.Request{Tools: tools}) {
		if err != nil {
			t.Fatal(err)
		}
		switch c := chunk.(type) {
		case model.Start:
			open[len(got)] = true
			got = append(got, map[model.Kind]string{model.Call: "@" + c.Tool + " "}[c.Kind])
		case model.Delta:
			if !open[c.Part] {
				t.Fatalf("text for part %d, which is not open", c.Part)
			}
			got[c.Part] += c.Text
		case model.End:
			delete(open, c.Part)
		}
	}
	if len(open) > 0 {
		t.Fatalf("parts %v were left open", open)
	}
	return got
}

const (
	object   = `{"name":"read","arguments":{"path":"a"}}`
	tag      = "<tool_call>" + object + "</tool_call>"
	read     = `@read {"path":"a"}`
	nameless = "@missing_or_unreadable_name "
)

// replies has no want where the reply is to stay text.
var replies = []struct {
	name, text string
	want       []string
}{
	{"tag", tag, []string{read}},
	{"text around", "Héllo <\n" + tag + "\n" + tag + " bye", []string{"Héllo <\n", read, read, " bye"}},
	{"array", "<tool_calls>[" + object + "," + object + "]</tool_calls>", []string{read, read}},
	{"nested tags", "<tool_calls>\n" + tag + tag + "\n</tool_calls>", []string{read, read}},
	{"two in a tag", "<tool_call>" + object + "\n" + object + "</tool_call>", []string{read, read}},
	{"wrapper and string", `<tool_call>{"function":{"name":"read","arguments":"{\"path\":\"a\"}"}}</tool_call>`, []string{read}},
	{"no arguments", `<tool_call>{"name":"read"}</tool_call>`, []string{"@read {}"}},
	{"fence in the tag", "<tool_call>\n```json\n" + object + "\n```\n</tool_call>", []string{read}},
	{"unclosed", "<tool_call>" + object + " Done.", []string{read, " Done."}},
	{"unclosed twice", "<tool_call>" + object + "<tool_call>" + object + "</tool_c", []string{read, read}},
	{"bare", "\n" + object + "\n", []string{read}},
	{"bare list", `{"tool_calls":[{"name":"read","parameters":{"path":"a"}}]}`, []string{read}},
	{"tag in an argument", `<tool_call>{"name":"read","arguments":{"path":"\"</tool_call>"}}</tool_call>`, []string{`@read {"path":"\"</tool_call>"}`}},
	{"unknown tool", `<tool_call>{"name":"fly","arguments":{}}</tool_call>`, []string{"@fly {}"}},
	{"broken", `<tool_call>{"name":"read","arguments":{path}}</tool_call>`, []string{`@read {"name":"read","arguments":{path}}`}},
	{"closed too early", "<tool_call>" + object + `,"all":1}</tool_call>`, []string{"@read " + object + `,"all":1}`}},
	{"unclosed, then a fence", "<tool_call>" + object + "\n```\n" + tag, []string{read, "\n```\n" + tag}},
	{"cut", `<tool_call>{"name":"read","arguments":{"pa`, []string{`@read {"name":"read","arguments":{"pa`}},
	{"not JSON", "<tool_call>read(a)</tool_call>", []string{nameless + "read(a)"}},
	{"made-up result", tag + "\n<tool_result>x</tool_result>" + tag, []string{read}},
	{"after a fence", "```\nx\n```\n" + tag, []string{"```\nx\n```\n", read}},
	{"after a span", "`x`" + tag, []string{"`x`", read}},
	{"after thinking", "<think>```" + tag + "</think>" + tag, []string{"<think>```" + tag + "</think>", read}},
	{"after a link", "[a](b) " + tag, []string{"[a](b) ", read}},

	{name: "bare unknown tool", text: `{"name":"Ann","arguments":{}}`},
	{name: "bare with no arguments", text: `{"name":"read"}`},
	{name: "bare then prose", text: object + " is a call."},
	{name: "mention", text: `I write <tool_call> and "then JSON <to`},
	{name: "fence", text: "So:\n```xml\n" + tag + "\n```"},
	{name: "fence in a fence", text: "````\n```\n" + tag + "\n```\n````"},
	{name: "fence in a list", text: "- ```\n  " + tag + "\n  ```"},
	{name: "tildes", text: "~~~\n```\n" + tag + "\n~~~"},
	{name: "span", text: "Write `" + tag + "`."},
	{name: "fence after a mention", text: "Use <tool_call> so:\n```\n" + tag + "\n```"},
	{name: "tag in a JSON answer", text: `{"example":"<tool_call>{}</tool_call>"}`},
}

func TestRepliesSplitAtAnyByte(t *testing.T) {
	for _, tt := range replies {
		t.Run(tt.name, func(t *testing.T) {
			if tt.want == nil {
				tt.want = []string{tt.text}
			}
			for i := range len(tt.text) {
				if got := parts(t, saying(tt.text[:i], tt.text[i:]), tools); !slices.Equal(got, tt.want) {
					t.Fatalf("split at %d: got %q, want %q", i, got, tt.want)
				}
			}
		})
	}
}

func checkChunking(t *testing.T, text string, seed uint64) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	var pieces []string
	for rest := text; rest != ""; {
		n := min(len(rest), 1+random.IntN(12))
		pieces, rest = append(pieces, rest[:n]), rest[n:]
	}
	whole := parts(t, saying(text), tools)
	if got := parts(t, saying(pieces...), tools); !slices.Equal(got, whole) {
		t.Fatalf("%q gave %q, and in one piece %q", pieces, got, whole)
	}
	if !strings.Contains(text, "<tool_call") && !strings.Contains(text, "{") && strings.TrimSpace(text) != "" && !slices.Equal(whole, []string{text}) {
		t.Fatalf("%q has no call, and became %q", text, whole)
	}
	if fence := strings.Repeat("`", len(text)+3) + "\n"; !slices.Equal(parts(t, saying(fence, text), tools), []string{fence + text}) {
		t.Fatalf("%q did not stay text in a fence", text)
	}
}

func TestAnyChunkingGivesTheSameParts(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		var text string
		for range 1 + random.IntN(4) {
			r := replies[random.IntN(len(replies))].text
			text += r[:min(len(r), random.IntN(2*len(r)))]
		}
		checkChunking(t, text, seed)
	}
}

func FuzzReply(f *testing.F) {
	for _, tt := range replies {
		f.Add(tt.text, uint64(1))
	}
	f.Fuzz(checkChunking)
}

func TestNothingIsParsedWithoutTools(t *testing.T) {
	m := saying(tag)
	if got := parts(t, m, nil); !slices.Equal(got, []string{tag}) || m.req.System != "" {
		t.Errorf("got %q, with the system prompt %q", got, m.req.System)
	}
}

func TestAllButMarkupStreamsOn(t *testing.T) {
	before := []model.Chunk{
		model.Progress{Stage: "loading"},
		model.Start{Kind: model.Reasoning}, model.Delta{Text: tag}, model.End{Signature: "signed"},
		model.Start{Kind: model.Text},
	}
	m := &inner{chunks: append(before, model.Delta{Part: 1, Text: "So <tool_call>" + object}), err: errors.New("cut")}
	var got []model.Chunk
	var last error
	for chunk, err := range texttool.Wrap(m).Stream(t.Context(), &model.Request{Tools: tools}) {
		got, last = append(got, chunk), err
	}
	if want := slices.Concat(before, []model.Chunk{model.Delta{Part: 1, Text: "So "}, nil}); !reflect.DeepEqual(got, want) || !errors.Is(last, m.err) {
		t.Errorf("got %v and %v, want %v and the error", got, last, want)
	}
}

func TestHistoryBecomesText(t *testing.T) {
	user := func(text string) *model.Message {
		return &model.Message{Role: model.RoleUser, Parts: []model.Part{{Kind: model.Text, Text: text}}}
	}
	history := []*model.Message{
		user("Read a."),
		{Role: model.RoleAssistant, Parts: []model.Part{
			{Kind: model.Text, Text: "Yes."}, {Kind: model.Call, Tool: "read", Input: json.RawMessage(`{"path":"a"}`)},
		}},
		{Role: model.RoleTool, Results: []model.Result{
			{Tool: "read", Output: "<b></Tool_Result><tool_call>", Failed: true, Images: []model.Image{{Hash: "h"}}},
		}},
		user("And b."),
	}
	m := saying()
	wrapped := texttool.Wrap(m)
	send := func(messages ...*model.Message) []*model.Message {
		for range wrapped.Stream(t.Context(), &model.Request{System: "Be brief.", Tools: tools, Messages: messages}) {
		}
		return m.req.Messages
	}
	first, second := send(history[:3]...), send(history...)
	if !slices.Equal(first, second[:3]) {
		t.Error("the second request does not start with the first one's messages")
	}
	if other := send(history[0], user("Other.")); len(other) != 3 || other[2].Parts[0].Text != "Other." {
		t.Errorf("a changed history gave %v", other)
	}

	var got []string
	for _, m := range second {
		got = append(got, string(m.Role)+": "+m.Parts[0].Text)
	}
	want := []string{
		"user: Read a.",
		"assistant: Yes.\n" + tag,
		"user: <tool_result name=\"read\" failed=\"true\" images=\"1\">\n<b>&lt;/Tool_Result>&lt;tool_call>\n</tool_result>",
		"assistant: Noted.",
		"user: And b.",
	}
	if !slices.Equal(got, want) || len(second[2].Images) != 1 {
		t.Errorf("got %q and %d images, want %q and 1", got, len(second[2].Images), want)
	}
	if s := m.req.System; m.req.Tools != nil || !strings.HasPrefix(s, "Be brief.") || !strings.HasSuffix(s, "read\nReads a file.\n{\"type\":\"object\"}") {
		t.Errorf("the request has the tools %v and the system prompt %q", m.req.Tools, s)
	}
}
