package gemini

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// usage holds running totals. The prompt's count includes what was cached, but
// not the results of the server's own tools, and the answer's leaves out the thoughts.
type usage struct {
	Prompt   int64 `json:"promptTokenCount"`
	Cached   int64 `json:"cachedContentTokenCount"`
	Answer   int64 `json:"candidatesTokenCount"`
	Thoughts int64 `json:"thoughtsTokenCount"`
	ToolUse  int64 `json:"toolUsePromptTokenCount"`
	Total    int64 `json:"totalTokenCount"`
}

// read replaces the counts that report has. Odd usage is no reason to lose a reply.
func (u *usage) read(report jsontext.Value) {
	if next := *u; report.Kind() == '{' && json.Unmarshal(report, &next, provider.Lenient) == nil {
		*u = next
	}
}

func (u *usage) result() model.Usage {
	count := func(n int64) int64 { return min(max(n, 0), 1<<53) } // so that no sum overflows
	cached := count(u.Cached)
	input := max(count(u.Prompt)-cached, 0) + count(u.ToolUse)
	// Some gateways count the thoughts in the total alone.
	output := max(count(u.Answer)+count(u.Thoughts), count(u.Total)-input-cached)
	return model.Usage{Input: input, CacheRead: cached, Output: output}
}
