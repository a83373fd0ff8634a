package api

import (
	"reflect"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/spendtest"
)

func TestMetricsCountWhatAFamilySpent(t *testing.T) {
	for seed := range uint64(spendtest.Seeds) {
		family := spendtest.New(seed, time.Unix(0, 0))
		var m Metrics
		for _, e := range family.Events {
			m.Observe(e)
		}
		tokens := func(kind string) int64 { return int64(m.counters[series{"tokens", label("kind", kind)}]) }
		got := []any{tokens("input"), tokens("output"), tokens("cache_read"), tokens("cache_write"), m.counters[series{"cost_dollars", ""}]}
		u := family.Total
		if want := []any{u.Input, u.Output, u.CacheRead, u.CacheWrite, family.Priced}; !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}
