package belay

import (
	"testing"

	"github.com/belay/belay/internal/settings"
)

// The fields of Options have their own names and types, so only this test ties them to the table.
func TestOptionsReachEverySetting(t *testing.T) {
	list := []string{"x"}
	l := Options{
		Dir: "x", Model: "x", BaseURL: "x", Fallback: list, Thinking: "x", MaxOutputTokens: 1, ContextWindow: 1, TextToolCalls: true, LlamaArgs: list,
		Budget: Budget{1, 1, 1, 1}, Compaction: Compaction{Off: true}, Approve: "x", Sandbox: "x", Allow: list, Ask: list, Deny: list,
		ApprovalTimeout: 1, Agent: "x", AskUser: true, Skills: list, NoCheckpoints: true,
	}.settings()
	for _, s := range settings.Table {
		if s.Key != "" && s.Lifetime != settings.Turn && !l.Has(s) {
			t.Errorf("no field of Options sets %s", s.Key)
		}
	}
}
