package engine

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Fail gives an error a reason.
func Fail(reason session.Reason, err error) error { return &Failure{Reason: reason, Err: err} }

// Stopped says why the turn has failed, if its last reply was no answer.
func Stopped(s state.State) error {
	switch s.Turn.Stop {
	case model.StopLength:
		return Fail(session.ReasonOutputLimit, errors.New("the reply was cut off by the model's output limit"))
	case model.StopRefusal:
		return Fail(session.ReasonRefusal, errors.New("the model or its content filter refused to go on"))
	}
	return nil
}

// OverBudget is asked only before another request, so an answer is never thrown away.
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

// Accept reports whether the model's last word ends the turn. An answer that
// fails the output schema is sent back once.
func Accept(t Turn, schema *jsonschema.Resolved) (bool, error) {
	if schema == nil {
		return true, nil
	}
	turn := t.State().Turn
	var answer any
	err := json.Unmarshal([]byte(turn.Text), &answer)
	if err == nil {
		err = schema.Validate(answer)
	}
	switch {
	case err == nil:
		return true, nil
	case turn.Rejections > 0:
		return false, Fail(session.ReasonInvalidOutput, fmt.Errorf("the answer does not fit the output schema: %s", Excerpt(err.Error(), maxExcerpt)))
	}
	return false, t.Record(session.AnswerRejected{Error: Excerpt(err.Error(), maxExcerpt)})
}
