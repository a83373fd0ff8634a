package openai

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// This tests the encoder alone, since no mock can be at OpenAI's host.
func TestResponsesCacheKey(t *testing.T) {
	key := func(base, session string) string {
		body, err := newItemEncoder(provider.Config{ID: "gpt-5", BaseURL: base}).encode(&model.Request{Session: session})
		var sent struct {
			Key string `json:"prompt_cache_key"`
		}
		if err != nil || json.Unmarshal(bytes.Join(body, nil), &sent) != nil {
			t.Fatalf("%s, %v", body, err)
		}
		return sent.Key
	}
	long := strings.Repeat(`"`, 100)
	if a := key("", long); len(a) != 64 || a != key("https://eu.api.openai.com/v1", long) || a == key("", long+"b") {
		t.Errorf("the key %q is not one of 64 characters for each session", a)
	}
	if key("https://acme.cognitiveservices.azure.com/openai/v1", "a") == "" {
		t.Error("sent no key to Azure")
	}
	if got := key("", "") + key("https://gateway.test/api.openai.com", "a") + key("https://api.openai.com.test", "a"); got != "" {
		t.Errorf("sent %q without a session or to another server", got)
	}
}
