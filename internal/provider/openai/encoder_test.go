package openai

import (
	"bytes"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// net/http may still be sending one body when the next is made.
func TestEarlierBodiesNeverChange(t *testing.T) {
	user := func(text string) *model.Message {
		return &model.Message{Role: model.RoleUser, Parts: []model.Part{{Kind: model.Text, Text: text}}}
	}
	first := user("first")
	var e encoder
	var bodies [][][]byte
	var sent [][]byte
	for _, req := range []*model.Request{
		{System: "a", Messages: []*model.Message{first, user("second")}},
		{System: "b", Messages: []*model.Message{first, user("other")}},
		{System: "b", Messages: []*model.Message{user("new")}},
	} {
		body, err := e.encode(req)
		if err != nil {
			t.Fatal(err)
		}
		bodies, sent = append(bodies, body), append(sent, bytes.Join(body, nil))
	}
	for i, body := range bodies {
		if now := bytes.Join(body, nil); !bytes.Equal(now, sent[i]) {
			t.Errorf("body %d was\n%s\nand became\n%s", i, sent[i], now)
		}
	}
}

func TestSettingsFollowTheHost(t *testing.T) {
	for url, want := range map[string]string{
		BaseURL:                        `"max_completion_tokens":99,"reasoning_effort":"low",`,
		"https://openrouter.ai/api/v1": `"max_tokens":99,"reasoning":{"effort":"low"},`,
	} {
		e := encoder{dialect: dialectOf(provider.Config{ID: "m", BaseURL: url})}
		body, err := e.encode(&model.Request{MaxOutput: 99, Thinking: model.ThinkingLow})
		if err != nil || !bytes.Contains(body[0], []byte(want)) {
			t.Errorf("%s: got %s, %v, want %s", url, body, err, want)
		}
	}
}

func TestThinkingIsTurnedOffInTheHostsOwnWay(t *testing.T) {
	e := encoder{dialect: dialectOf(provider.Config{ID: "glm-5", BaseURL: "https://api.z.ai/api/paas/v4"})}
	body, err := e.encode(&model.Request{Thinking: model.ThinkingOff})
	if err != nil || !bytes.Contains(body[0], []byte(`"thinking":{"type":"disabled"}`)) || bytes.Contains(body[0], []byte("effort")) {
		t.Errorf("got %s, %v", body, err)
	}
}
