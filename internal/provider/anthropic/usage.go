package anthropic

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// readUsage replaces the counts that a report has, since each is a running
// total. It skips what it does not understand: odd usage is no reason to lose a
// reply.
func readUsage(u *model.Usage, report jsontext.Value) {
	var fields map[string]any
	_ = json.Unmarshal(report, &fields, provider.Lenient)
	earlier := *u
	readCounts(u, fields)
	// Some gateways fill the prompt's counts with zeros in every report but the first.
	if u.Input+u.CacheRead+u.CacheWrite == 0 {
		u.Input, u.CacheRead, u.CacheWrite = earlier.Input, earlier.CacheRead, earlier.CacheWrite
	}

	// The totals leave out some of the requests that the server made by itself, such as for a summary.
	var all model.Usage
	iterations, _ := fields["iterations"].([]any)
	for _, iteration := range iterations {
		var one model.Usage
		counts, _ := iteration.(map[string]any)
		readCounts(&one, counts)
		all = all.Plus(one)
	}
	u.Input, u.Output = max(u.Input, all.Input), max(u.Output, all.Output)
	u.CacheRead, u.CacheWrite = max(u.CacheRead, all.CacheRead), max(u.CacheWrite, all.CacheWrite)
	u.CacheWrite1h = min(max(u.CacheWrite1h, all.CacheWrite1h), u.CacheWrite)

	if cost := provider.Cost(report); cost != nil {
		u.Cost = cost
	}
}

func readCounts(u *model.Usage, fields map[string]any) {
	read := func(count *int64, value any) {
		if n, ok := provider.Count(value); ok {
			*count = n
		}
	}
	lifetimes, _ := fields["cache_creation"].(map[string]any)
	read(&u.Input, fields["input_tokens"])
	read(&u.Output, fields["output_tokens"])
	read(&u.CacheRead, fields["cache_read_input_tokens"])
	read(&u.CacheWrite, fields["cache_creation_input_tokens"])
	read(&u.CacheWrite1h, lifetimes["ephemeral_1h_input_tokens"])
}
