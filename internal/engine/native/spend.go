package native

import (
	"errors"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// attempt is one request, with the state that it was made from and the bytes that were streamed of its reply.
type attempt struct {
	choice   Choice
	req      *model.Request
	state    state.State
	streamed int
}

// recordBilled counts a request that failed after the model had begun to work on it.
func (l *Loop) recordBilled(t engine.Log, a attempt, failure error) error {
	billed, ok := errors.AsType[*provider.Billed](failure)
	if !ok {
		return nil
	}
	usage, guessed := l.complete(a, billed.Usage)
	return t.Record(session.UsageRecorded{For: "attempt", Model: a.choice.Name, Usage: usage, Guessed: guessed})
}

// complete fills the gaps in a report of usage with guesses, and prices the result.
// Most providers give their counts only at the end of a reply.
func (l *Loop) complete(a attempt, reported model.Usage) (u model.Usage, guessed bool) {
	u = reported
	if promptTokens(u) == 0 {
		u.Input, u.CacheRead = l.guessPrompt(a)
	}
	if u.Output*2*mostBytesPerToken < int64(a.streamed) {
		u.Output = int64(a.streamed/bytesPerToken + 1)
	}
	guessed = u != reported
	u = a.choice.Price(u)

	// A provider that reports its costs may have no listed prices, and one unknown cost would make every total unknown.
	sofar := a.state.Usage
	if tokens := promptTokens(sofar) + sofar.Output; u.Cost == nil && sofar.Cost != nil && tokens > 0 {
		u.Cost, u.Estimated = new(*sofar.Cost*float64(promptTokens(u)+u.Output)/float64(tokens)), true
	}
	return u, guessed
}

// guessPrompt guesses a request's input tokens. It assumes that the tokens which were last counted are cached, if the provider has cached anything.
func (l *Loop) guessPrompt(a attempt) (input, cached int64) {
	s := a.state
	if continues := a.req.Messages[0] == s.Messages[0]; !continues { // The request asks for the summary of a transcript.
		return l.tokens(a.req.Messages...), 0
	}
	if s.Usage.CacheRead+s.Usage.CacheWrite > 0 {
		cached = s.Measured.Tokens
	}
	return l.size(s) - cached, cached
}

func promptTokens(u model.Usage) int64 { return u.Input + u.CacheRead + u.CacheWrite }

// withoutBill unwraps a billed error, so that a program gets the error that its own model returned.
func withoutBill(err error) error {
	if billed, ok := errors.AsType[*provider.Billed](err); ok {
		return billed.Err
	}
	return err
}
