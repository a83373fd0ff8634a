package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/session"
)

// Notice is belay's own remark on an event. The text of its item is a sentence for the terminal and
// the console. A front end does not show a notice whose wording for that front end is empty.
type Notice struct {
	// Warning says that something is wrong, and that the session goes on.
	Warning bool `json:"warning,omitempty"`

	// Detail is a longer text that a reader may unfold.
	Detail string `json:"detail,omitempty"`

	// Line is the wording in plain output, and Editor is the wording in an editor.
	Line   string `json:"-"`
	Editor string `json:"-"`

	// Passing says that the notice only explains why streamed text broke off.
	Passing bool `json:"-"`

	// Undo says that the notice tells of an undo or a redo, which a front end may have reported itself.
	Undo bool `json:"undo,omitempty"`
}

// notices words an event for the front ends. To show a new event, add a case that gives a [warning], which all show,
// or a [note], which editors show only if the case also sets Editor. The other fields change one front end's wording.
func notices(e session.Event) []notice {
	var n notice
	switch b := e.Body.(type) {
	case session.InstructionsLoaded:
		return warnings(b.Warnings)
	case session.Warned:
		n = warning(b.Message).onScreen(b.Message)
	case session.CheckpointSkipped:
		n = warning("this turn cannot be undone: " + b.Reason)
	case session.HookFinished:
		n = hookNotice(b)

	case session.StepRetried:
		n = restart(fmt.Sprintf("%s; retry %d in %.1fs", b.Error, b.Attempt, float64(b.WaitMS)/1000))
	case session.ModelSwitched:
		n = restart(b.Error + "; going on with " + b.Model)
	case session.ImagesDropped:
		n = setback("the model refused an image, so images are left out: " + b.Reason).warnEditor()
	case session.DocumentsDropped:
		n = setback("a PDF is left out, and the model is told to extract its text: " + b.Reason).warnEditor()
	case session.ReasoningDropped:
		n = setback("the provider refused earlier reasoning, so it is left out: " + b.Reason)
	case session.StepNudged:
		n = setback("the model's reply was empty or lost its call, so it is asked to go on")
	case session.AnswerRejected:
		n = setback("the answer does not fit the output schema, so it is asked for again: " + b.Error).
			onScreen("The answer does not fit the output schema: " + b.Error)
	case session.SandboxDiverged:
		n = setback("these changes in the sandbox did not come back: " + strings.Join(slices.Concat(b.Refused, b.Large), ", "))
	case session.WorkspacePlaced:
		if len(b.Missing) > 0 {
			n = setback("the session has moved to another node, without " + strings.Join(b.Missing, ", "))
		}

	case session.Configured:
		n.Line = fmt.Sprintf("session %s · %s · approve %s · sandbox %s · %s", e.Session, strings.Trim(b.Agent+" "+b.Model, " "), b.Approve, b.Sandbox, b.Dir)
	case session.InputDropped:
		n.Line = fmt.Sprintf("%s withdrawn, by %s", Plural(len(b.Inputs), "queued input"), b.By)
	case session.TurnParked:
		n.Line = "parked"
	case session.TurnResumed:
		n.Line = "resumed"
		if b.Crashed {
			n = note("resumed after a crash")
		}
	case session.CheckpointTaken:
		if b.Label != "" {
			n.Line = fmt.Sprintf("checkpoint %q", b.Label)
		}
	case session.Imported:
		n.Line = "imported · " + b.Settings.Dir
		n.text = "Imported from another machine."
	case session.Forked:
		n = note(fmt.Sprintf("forked from %s after turn %d", b.From, b.Turn))
		n.Line += " · " + b.Dir
	case session.BackgroundEnded:
		n = note("background commands ended with the last run")
	case session.GrantRevoked:
		n = note(b.Approval + ": grant revoked, by " + b.By).onScreen("A grant was revoked by " + b.By + ".")
	case session.SandboxOpened:
		n = note("opening " + b.ID + " in sandbox " + b.Sandbox).onScreen("Opening sandbox " + b.Sandbox + ".")
	case session.CompactionRequested:
		n.text = "The conversation will be summarised before the model is next asked."
	case session.ContextCompacted:
		n.text = fmt.Sprintf("Compacted the context from about %s tokens to %s.", Count(b.TokensBefore), Count(b.TokensAfter))
		n.Line = fmt.Sprintf("context compacted (%s): about %d tokens to %d", b.Reason, b.TokensBefore, b.TokensAfter)
		n.Editor, n.Detail = "The context was compacted.", b.Summary
	case session.UndoFinished:
		n.Line, n.Undo = cmp.Or(b.Note, "An undo was cut short, and then reversed."), true
		if b.Note != "" {
			n.text = "The model is told: " + b.Note
		}
	}
	if n == (notice{}) {
		return nil
	}
	return []notice{n}
}

type notice struct {
	Notice
	text string
}

// note words something that has happened, given a clause with no capital and no full stop. Editors show no notes.
func note(clause string) notice {
	return notice{Notice{Line: clause}, capitalized(clause) + "."}
}

// warning words something that a person should know to be wrong. Every front end shows it.
func warning(clause string) notice {
	n := setback(clause).warnEditor()
	n.Line = "warning: " + clause
	return n
}

// setback words something that went wrong and that belay has dealt with. Editors show no setbacks.
func setback(clause string) notice {
	return notice{Notice{Warning: true, Line: clause}, capitalized(clause)}
}

// restart words the reason why a reply begins again.
func restart(why string) notice {
	return notice{Notice{Warning: true, Line: why, Editor: why, Passing: true}, why}
}

func (n notice) onScreen(text string) notice {
	n.text = text
	return n
}

func (n notice) warnEditor() notice {
	n.Editor = "Warning: " + n.Line
	return n
}

// warnings gives a notice for each message. An editor gets them all in the first.
func warnings(messages []string) (list []notice) {
	for i, message := range messages {
		n := warning(message).onScreen(message)
		n.Editor = ""
		if i == 0 {
			n.Editor = "Warning: " + strings.Join(messages, "; ")
		}
		list = append(list, n)
	}
	return list
}

func hookNotice(b session.HookFinished) (n notice) {
	hook := fmt.Sprintf("the hook %q on %s", b.Hook, b.On)
	switch {
	case b.Error != "":
		n = warning(hook + " failed: " + b.Error)
	case b.Block != "" && b.Call == "": // A blocked call's result tells of the block.
		n = setback(hook + " blocked: " + b.Block)
	default:
		return n
	}
	n.Editor = "Warning: " + hook + " says: " + cmp.Or(b.Error, b.Block)
	return n
}

// Plural counts a noun.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Count gives a number in about three digits.
func Count(n int64) string {
	short := func(v float64, unit string) string { return strings.TrimSuffix(fmt.Sprintf("%.1f", v), ".0") + unit }
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 100_000:
		return short(float64(n)/1e3, "k")
	case n < 1_000_000:
		return fmt.Sprint(n/1000, "k")
	}
	return short(float64(n)/1e6, "M")
}

func capitalized(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
