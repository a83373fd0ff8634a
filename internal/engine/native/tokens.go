package native

import (
	"errors"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// These are guesses, for what no provider has counted yet. Code is denser than prose, and
// it is safer to guess high.
const (
	bytesPerToken = 3
	imageTokens   = 1500
	messageTokens = 8 // A chat template adds marks around each message.
)

// mostBytesPerToken is more than any real text has.
const mostBytesPerToken = 6

// size estimates the next request's tokens, from the last count that a provider gave.
func (l *Loop) size(s state.State) int64 {
	if m := s.Measured; m.Tokens > 0 {
		return m.Tokens + l.tokens(s.Messages[m.Messages:]...)
	}
	return l.headTokens(s) + l.extra + l.tokens(s.Messages...)
}

// textBytes counts the text that a server must read of a request. Servers may leave out earlier reasoning.
func textBytes(s state.State) int64 {
	n := len(s.System)
	for _, m := range s.Messages {
		for _, p := range m.Parts {
			if p.Kind != model.Reasoning {
				n += len(p.Text) + len(p.Input)
			}
		}
		for _, r := range m.Results {
			n += len(r.Output)
		}
	}
	return int64(n)
}

// headTokens guesses the tokens of the system prompt and the tools.
func (l *Loop) headTokens(s state.State) int64 {
	n := len(s.System)
	for _, t := range l.tools {
		n += len(t.Name) + len(t.Description) + len(t.Schema)
	}
	return int64(n / bytesPerToken)
}

// calibration says how far the guesses fall short of one model's counts, as they do
// by three times for digits. Without calibration every compaction would keep too much.
type calibration struct {
	model   string
	counted state.Measurement
	denser  float64 // Messages have more tokens than the guess by this fraction.
	extra   int64   // The system prompt, tools and template have this many more tokens than the guess.
}

// calibrate goes by the difference between two counts, which the messages between them explain.
func (l *Loop) calibrate(s state.State) {
	if l.model != s.Turn.Model {
		l.calibration = calibration{model: s.Turn.Model}
	}
	from, to := l.counted, s.Measured
	if from.Tokens == 0 || to.Tokens == 0 || to.Messages < from.Messages {
		l.counted = to
	} else if guessed := guess(s.Messages[from.Messages:to.Messages]...); guessed >= 256 {
		l.denser = min(max(float64(to.Tokens-from.Tokens)/float64(guessed)-1, 0), bytesPerToken)
		l.counted = to
	}
	if to.Tokens > 0 && to.Messages <= 2 {
		l.extra = min(max(to.Tokens-l.headTokens(s)-l.tokens(s.Messages[:to.Messages]...), 0), l.headTokens(s))
	}
}

func (l *Loop) tokens(messages ...*model.Message) int64 {
	return int64(float64(guess(messages...)) * (1 + l.denser))
}

// bytes says how many bytes of the session's text make a number of tokens.
func (l *Loop) bytes(tokens int64) int { return int(float64(tokens*bytesPerToken) / (1 + l.denser)) }

func guess(messages ...*model.Message) int64 {
	var bytes, images int
	for _, m := range messages {
		images += len(m.Images)
		for _, p := range m.Parts {
			bytes += len(p.Text) + len(p.Tool) + len(p.Input)
		}
		for _, r := range m.Results {
			bytes += len(r.Output)
			images += len(r.Images)
		}
	}
	documents, _ := documentSize(messages...)
	return int64(bytes/bytesPerToken+images*imageTokens+len(messages)*messageTokens) + documents
}

// window is a context window, in tokens.
type window int64

func (l *Loop) window(s state.State) window {
	choice, _ := l.current(s)
	return window(choice.Window)
}

// reserve is the room that is left for a reply, or a summary and the request for it.
func (w window) reserve() int64 { return min(16384, int64(w)/4) }

// keep is how much of the latest work a compaction leaves as it is.
func (w window) keep() int64 { return min(20000, int64(w)/4) }

// cut returns the index of the oldest step from which on the messages fit in a
// number of tokens, or their length if not even the last step does.
func (l *Loop) cut(messages []*model.Message, keep int64) int {
	at := len(messages)
	for i := len(messages) - 1; i > 0; i-- {
		keep -= l.tokens(messages[i])
		if keep < 0 {
			break
		}
		if messages[i].Role == model.RoleAssistant {
			at = i
		}
	}
	return at
}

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
