package runner

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/belay/belay/model"
)

// event is an event of the contract. Its fields depend on its type.
type event map[string]any

type result struct {
	OK           bool            `json:"ok"`
	Error        string          `json:"error,omitempty"`
	Output       *string         `json:"output,omitempty"`
	Messages     []reply         `json:"messages,omitzero"`
	Events       []event         `json:"events,omitzero"`
	Usage        *usage          `json:"usage,omitempty"`
	StopReason   string          `json:"stopReason,omitempty"`
	Capabilities map[string]bool `json:"capabilities,omitempty"`
	SessionID    string          `json:"sessionId,omitempty"`
	Model        string          `json:"model,omitempty"`
	TraceID      string          `json:"traceId,omitempty"`
}

type reply struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type usage struct {
	Input  int64   `json:"input"`
	Output int64   `json:"output"`
	Total  int64   `json:"total"`
	Cost   float64 `json:"cost"`
}

func (u *usage) add(v model.Usage) {
	u.Input += v.Input + v.CacheRead + v.CacheWrite
	u.Output += v.Output
	u.Total = u.Input + u.Output
	if v.Cost != nil {
		u.Cost += *v.Cost
	}
}

// record is a line of a stream.
type record struct {
	Kind   string  `json:"kind"`
	Event  event   `json:"event,omitempty"`
	Result *result `json:"result,omitempty"`
}

func failure(message string) result { return result{Error: strings.Join(strings.Fields(message), " ")} }

func capabilities(b, stream bool) map[string]bool {
	return map[string]bool{
		"textMessages": true, "images": true, "fileAttachments": false, "mcpTools": true, "toolCalls": true, "reasoning": true,
		"planMode": false, "permissions": b, "usage": true, "sessionLifecycle": b, "streamingDeltas": stream,
	}
}

// encode is for values that were decoded from JSON or are of our own types, and so cannot fail.
func encode(v any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}
