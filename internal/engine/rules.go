package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Steer comes between steps, and delivers the queued steering if the turn can still answer it. Otherwise the steering
// stays queued and becomes the next turn. Steer returns an error if the last reply has failed the turn.
func Steer(t Log) error {
	switch stop := t.State().Turn.Stop; {
	case stop == model.StopLength:
		return Fail(session.ReasonOutputLimit, errors.New("the reply was cut off by the model's output limit"))
	case stop == model.StopRefusal:
		return Fail(session.ReasonRefusal, errors.New("the model or its content filter refused to go on"))
	case OverBudget(t.Budget()) != nil:
		return nil // The turn may have its answer already, so [Answered] decides how it ends.
	}
	return t.Record(session.InputDelivered{})
}

// Answered reports whether the turn has its answer. If not, it returns an error unless there may be another request.
// An answer that does not fit the output schema is sent back once.
func Answered(t Log, schema *jsonschema.Resolved) (bool, error) {
	if turn := t.State().Turn; turn.Stop == model.StopEnd {
		err := validate(schema, turn.Text)
		if err == nil {
			return true, nil
		}
		problem := Excerpt(err.Error(), maxExcerpt)
		if turn.Rejections > 0 {
			return false, Fail(session.ReasonInvalidOutput, fmt.Errorf("the answer does not fit the output schema: %s", problem))
		}
		if err := t.Record(session.AnswerRejected{Error: problem}); err != nil {
			return false, err
		}
	}
	return false, OverBudget(t.Budget())
}

func validate(schema *jsonschema.Resolved, text string) error {
	if schema == nil {
		return nil
	}
	var answer any
	if err := json.Unmarshal([]byte(text), &answer); err != nil {
		return err
	}
	return schema.Validate(answer)
}

// OverBudget fails a turn that has reached one of its limits. It is heeded only before another request, so an answer is never thrown away.
func OverBudget(s state.State) error {
	limits, u := s.Settings, s.Turn.Usage
	switch used := u.Input + u.CacheRead + u.CacheWrite + u.Output; {
	case limits.MaxSteps > 0 && s.Turn.Steps+s.Turn.TaskSteps >= limits.MaxSteps:
		return Fail(session.ReasonMaxSteps, fmt.Errorf("the turn has taken its %d steps", limits.MaxSteps))
	case limits.MaxTokens > 0 && used >= limits.MaxTokens:
		return Fail(session.ReasonMaxTokens, fmt.Errorf("the turn has used %d tokens of its %d", used, limits.MaxTokens))
	case limits.MaxTokens > 0 && used == 0 && len(s.Turn.Work) > 0:
		return Fail(session.ReasonMaxTokens, errors.New("the turn has a token limit, and the provider does not count tokens"))
	case limits.MaxCost > 0 && u.Cost != nil && *u.Cost >= limits.MaxCost:
		return Fail(session.ReasonMaxCost, fmt.Errorf("the turn has cost $%.4f of its $%g", *u.Cost, limits.MaxCost))
	case limits.MaxCost > 0 && u.Cost == nil && (used > 0 || len(s.Turn.Work) > 0):
		return Fail(session.ReasonMaxCost, errors.New("the turn has a cost limit, and its cost is not known: give the model's prices in config.toml"))
	}
	return nil
}

const (
	maxRepeats = 5 // This leaves room to poll something a few times.
	maxCycle   = 3 // The longest cycle that is noticed has this many steps.
)

// Looping fails a turn whose work ends in a short cycle of steps that has
// made the same calls, with the same results, maxRepeats times.
func Looping(s state.State) error {
	work := s.Turn.Work
	for cycle := 1; cycle <= maxCycle && cycle*maxRepeats <= len(work); cycle++ {
		tail := work[len(work)-cycle*maxRepeats:]
		if slices.Equal(tail[cycle:], tail[:len(tail)-cycle]) {
			return Fail(session.ReasonLoop, fmt.Errorf("the model repeated the same calls %d times with the same results", maxRepeats))
		}
	}
	return nil
}

// maxExcerpt is how many bytes are kept of each argument list and result in a transcript, and of an error.
const maxExcerpt = 2000

// Transcript gives messages as text, with each call and result cut short.
func Transcript(messages []*model.Message) string {
	var b strings.Builder
	for _, m := range messages {
		for _, p := range m.Parts {
			switch p.Kind {
			case model.Text:
				fmt.Fprintf(&b, "%s: %s\n", m.Role, p.Text)
			case model.Call:
				fmt.Fprintf(&b, "call of %s: %s\n", p.Tool, Excerpt(string(p.Input), maxExcerpt))
			}
		}
		for _, r := range m.Results {
			fmt.Fprintf(&b, "result of %s: %s\n", r.Tool, Excerpt(r.Output, maxExcerpt))
		}
	}
	return b.String()
}

// Excerpt keeps both ends of a text that is over a size.
func Excerpt(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size/2]+"\n[...]\n"+text[len(text)-size/2:], "")
}
