package display

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/platform/patch"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Subject says in a line what a call is about.
func Subject(input json.RawMessage) string {
	var in struct{ Command, Pattern, Path, URL, Action, ID, Prompt, Question, Input string }
	_ = json.Unmarshal(input, &in) // fields of other types stay empty
	if paths := patch.Paths(in.Input); len(paths) > 0 {
		in.Path = strings.Join(paths, " ")
	}
	subject := strings.TrimSpace(strings.Join([]string{in.Command, in.Pattern, in.Path, in.URL, in.Action, in.ID, in.Prompt, in.Question}, " "))
	// Folded into a space, a line break would make two commands look like one.
	subject = strings.ReplaceAll(subject, "\n", " ↵ ")
	return Line(cmp.Or(subject, string(input)), 120)
}

// Setback words an event that tells of something gone wrong which the turn
// outlives, the same way for every front end. For any other it gives "".
func Setback(body session.Body) string {
	switch b := body.(type) {
	case session.StepRetried:
		return fmt.Sprintf("%s; retry %d in %.1fs", b.Error, b.Attempt, float64(b.WaitMS)/1000)
	case session.ModelSwitched:
		return b.Error + "; going on with " + b.Model
	case session.ReasoningDropped:
		return "the provider refused earlier reasoning, so it is left out: " + b.Reason
	case session.ImagesDropped:
		return "the model refused an image, so images are left out: " + b.Reason
	case session.DocumentsDropped:
		return "a PDF is left out, and the model is told to extract its text: " + b.Reason
	case session.StepNudged:
		return "the model's reply was empty or lost its call, so it is asked to go on"
	case session.CheckpointSkipped:
		return "this turn cannot be undone: " + b.Reason
	case session.SandboxDiverged:
		return "these changes in the sandbox did not come back: " + strings.Join(slices.Concat(b.Refused, b.Large), ", ")
	case session.WorkspacePlaced:
		if len(b.Missing) > 0 {
			return "the session has moved to another node, without " + strings.Join(b.Missing, ", ")
		}
	case session.HookFinished:
		if b.Error != "" {
			return fmt.Sprintf("the hook %q on %s failed: %s", b.Hook, b.On, b.Error)
		} else if b.Block != "" && b.Call == "" { // a call's result tells of its own block
			return fmt.Sprintf("the hook %q on %s blocked: %s", b.Hook, b.On, b.Block)
		}
	}
	return ""
}

// Cost says whether a cost is reported, estimated or unknown.
func Cost(u model.Usage) string {
	switch {
	case u.Cost == nil:
		return "unknown"
	case u.Estimated:
		return fmt.Sprintf("about $%.4f", *u.Cost)
	}
	return fmt.Sprintf("$%.4f", *u.Cost)
}

// Plural counts a noun.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
