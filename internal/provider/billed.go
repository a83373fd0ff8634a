package provider

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/model"
)

// Billed is the failure of a request on which the model had begun to work, and
// which therefore counts against budgets.
type Billed struct {
	Err   error
	Usage model.Usage // Usage is what the server reported, which may be nothing.
}

// Error returns the message of the cause.
func (b *Billed) Error() string { return b.Err.Error() }

// Unwrap returns the cause.
func (b *Billed) Unwrap() error { return b.Err }

// Used keeps the usage that the server has reported, in case the reply fails.
func (s *Stream) Used(u model.Usage) { s.used = u }

// bill marks an error as [Billed], unless the server did nothing but refuse.
func (s *Stream) bill(err error) error {
	cutShort := s.streamed && !s.refused
	workedOn := s.begun || cutShort || s.used != (model.Usage{})
	if err == nil || !workedOn {
		return err
	}
	return &Billed{Err: err, Usage: s.used}
}

// Cost gives what a report of usage says that the request cost in all, in
// dollars, or nil if it does not say. Gateways add these fields to any API's report.
func Cost(report jsontext.Value) *float64 {
	var r struct {
		Cost    any `json:"cost"`
		Ticks   any `json:"cost_in_usd_ticks"` // xAI sends this field.
		OwnKey  any `json:"is_byok"`           // OpenRouter sends this field.
		Details any `json:"cost_details"`
	}
	_ = json.Unmarshal(report, &r, Lenient) // Odd usage is no reason to lose a reply.
	if ticks, ok := amount(r.Ticks); ok {
		return new(ticks / 1e10)
	}
	cost, ok := amount(r.Cost)
	if !ok {
		return nil
	}
	if ownKey, _ := r.OwnKey.(bool); !ownKey {
		return &cost
	}
	// With the person's own key the cost is only the gateway's fee, and the model's maker bills the rest.
	details, _ := r.Details.(map[string]any)
	if upstream, ok := amount(details["upstream_inference_cost"]); ok {
		return new(cost + upstream)
	}
	prompt, hasPrompt := amount(details["upstream_inference_prompt_cost"])
	reply, hasReply := amount(details["upstream_inference_completions_cost"])
	if hasPrompt && hasReply {
		return new(cost + prompt + reply)
	}
	return nil
}

func amount(value any) (float64, bool) {
	n, ok := value.(float64)
	return n, ok && n >= 0
}

// ReadCount sets a count of tokens from decoded JSON, unless the value is no count or is so large that a sum could overflow.
func ReadCount(count *int64, value any) {
	n, ok := amount(value)
	if ok && n <= 1<<53 {
		*count = int64(n)
	}
}
