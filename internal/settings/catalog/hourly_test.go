package catalog

import (
	"testing"

	"github.com/belay/belay/model"
)

func TestACacheWriteForAnHourCostsTwiceTheInput(t *testing.T) {
	e := Entry{Rates: Rates{Input: 4, Output: 20, CacheWrite: 5}}
	if got := *e.Price(model.Usage{CacheWrite: 3_000_000, CacheWrite1h: 2_000_000}).Cost; got != 5+2*8 {
		t.Errorf("got $%v", got)
	}
}
