package catalog

import (
	"cmp"
	"math"
	"slices"

	"github.com/belay/belay/model"
)

// Entry is what is known of a model. A field that is zero is not known.
type Entry struct {
	Model         string `json:"model" toml:"-"`
	ContextWindow int    `json:"context_window,omitempty" toml:"context_window"`

	Rates
	Tiers []Tier `json:"tiers,omitempty" toml:"tiers" doc:"The prices of longer prompts"`

	Free bool `json:"free,omitempty" toml:"-"` // The user has given prices of zero.

	// Regional multiplies the prices at an endpoint that keeps requests in one region.
	Regional float64 `json:"-" toml:"-"`
}

// Rates are in US dollars for a million tokens.
type Rates struct {
	Input      float64 `json:"input,omitempty" toml:"input"`
	Output     float64 `json:"output,omitempty" toml:"output"`
	CacheRead  float64 `json:"cache_read,omitempty" toml:"cache_read"`
	CacheWrite float64 `json:"cache_write,omitempty" toml:"cache_write"`
}

// Tier holds the rates of a whole request whose prompt has more tokens than Above, cached ones included.
type Tier struct {
	Above int `json:"above" toml:"above"`
	Rates
}

// Valid reports whether the numbers could be a model's.
func (e Entry) Valid() bool {
	badTier := func(t Tier) bool { return t.Above <= 0 || !t.valid() || !t.known() }
	return e.ContextWindow >= 0 && e.valid() && e.Regional >= 0 && !slices.ContainsFunc(e.Tiers, badTier)
}

func (r Rates) valid() bool {
	return min(r.Input, r.Output, r.CacheRead, r.CacheWrite) >= 0 && !math.IsInf(r.Input+r.Output+r.CacheRead+r.CacheWrite, 1)
}

func (r Rates) known() bool { return r.Input > 0 && r.Output > 0 }

// under lays a person's entry over an entry from a table. Their own price for input
// or output stands for any length and region, unless they give tiers too.
func (e Entry) under(own Entry) Entry {
	if own.Free {
		return Entry{ContextWindow: cmp.Or(own.ContextWindow, e.ContextWindow), Rates: own.Rates, Free: true}
	}
	if own.Input > 0 || own.Output > 0 {
		e.Tiers, e.Regional = nil, 0
	}
	if own.Tiers != nil {
		e.Tiers = own.Tiers
	}
	e.ContextWindow = cmp.Or(own.ContextWindow, e.ContextWindow)
	e.Rates = Rates{
		Input: cmp.Or(own.Input, e.Input), Output: cmp.Or(own.Output, e.Output),
		CacheRead: cmp.Or(own.CacheRead, e.CacheRead), CacheWrite: cmp.Or(own.CacheWrite, e.CacheWrite),
	}
	return e
}

// InRegion returns the entry with the prices of a regional endpoint.
func (e Entry) InRegion() Entry {
	factor := cmp.Or(e.Regional, 1)
	e.Rates, e.Tiers, e.Regional = e.times(factor), slices.Clone(e.Tiers), 0
	for i, t := range e.Tiers {
		e.Tiers[i].Rates = t.times(factor)
	}
	return e
}

func (r Rates) times(factor float64) Rates {
	return Rates{r.Input * factor, r.Output * factor, r.CacheRead * factor, r.CacheWrite * factor}
}

// CheapWindow is how many tokens a prompt can have before it meets the end of the window or a dearer tier.
func (e Entry) CheapWindow() int {
	const smallest = 100_000 // To stay under a lower tier, a session would compact so often that it cost more.
	window := e.ContextWindow
	for _, t := range e.Tiers {
		if t.Above >= smallest && t.Input > e.Input {
			window = min(cmp.Or(window, t.Above), t.Above)
		}
	}
	return window
}

// Price estimates the cost of one request, if the provider did not report it. With no price,
// or no count of tokens, it stays unknown. Cached tokens with no price cost as input.
func (e Entry) Price(u model.Usage) model.Usage {
	r := e.ratesFor(u.Input + u.CacheRead + u.CacheWrite)
	canEstimate := e.Free || r.known() && u != (model.Usage{})
	if u.Cost != nil || !canEstimate {
		return u
	}
	const hourlyFactor = 2 // A write that is kept for an hour costs this many times what input does.
	cost := float64(u.Input)*r.Input + float64(u.Output)*r.Output +
		float64(u.CacheRead)*cmp.Or(r.CacheRead, r.Input) + float64(u.CacheWrite-u.CacheWrite1h)*cmp.Or(r.CacheWrite, r.Input) +
		float64(u.CacheWrite1h)*hourlyFactor*r.Input
	u.Cost, u.Estimated = new(cost/1e6), true
	return u
}

func (e Entry) ratesFor(prompt int64) Rates {
	reached := Tier{Rates: e.Rates}
	for _, t := range e.Tiers {
		if prompt > int64(t.Above) && t.Above > reached.Above {
			reached = t
		}
	}
	return reached.Rates
}
